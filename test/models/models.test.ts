import { readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { MAX_PENDING_CALLS } from "../../src/models/admission.js";
import type { Embedder } from "../../src/models/embedder.js";
import { DEFAULT_MODEL, Models } from "../../src/models/models.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { startHub } from "./mock-hub.js";
import { scratchFolder } from "./scratch-folder.js";
import { dot } from "./similarity.js";

function open(modelFolder: string): { models: Models; embedder: Embedder } {
  const models = new Models({ cacheFolder: join(modelFolder, "unused"), modelFolder, threads: 1 });
  onTestFinished(() => models.close());
  return { models, embedder: models.embedder(DEFAULT_MODEL) };
}

async function openTiny(): Promise<{ models: Models; embedder: Embedder }> {
  return open(await writeTinyModel(await scratchFolder()));
}

describe("models by name", () => {
  it("gives the same embedder for the same name, and lists the known names for another", async () => {
    const { models, embedder } = open(await scratchFolder());
    expect(embedder).toMatchObject({ model: "all-MiniLM-L6-v2", dimension: 384 });
    expect(models.embedder(DEFAULT_MODEL)).toBe(embedder);
    expect(() => models.embedder("gpt")).toThrow(
      expect.objectContaining({ code: "invalid", message: expect.stringMatching(/"gpt".*"all-MiniLM-L6-v2"/) }),
    );
  });

  it.each([0, 1.5, NaN])("refuses to run on %s threads", (threads) => {
    expect(() => new Models({ cacheFolder: "unused", threads })).toThrow("whole number");
  });
});

describe("embedding", () => {
  it("gives unit vectors that are close for texts that share words", async () => {
    const { embedder } = await openTiny();
    const texts = ["database ran out of connections", "No connections left in the DATABASE", "printer jam", ""];
    const { vectors, truncated } = await embedder.embed(texts, "passage");
    expect(truncated).toBe(0);
    expect(vectors.map((vector) => vector.length)).toEqual([384, 384, 384, 384]);
    for (const vector of vectors) expect(dot(vector, vector)).toBeCloseTo(1, 5);
    expect(dot(vectors[0]!, vectors[1]!)).toBeGreaterThan(0.5);
    expect(dot(vectors[0]!, vectors[2]!)).toBeLessThan(0.2);
  });

  it("gives each text of a mixed batch the vector that it has alone, in the order given", async () => {
    const { embedder } = await openTiny();
    const texts = Array.from({ length: 80 }, (_, i) => `${i} ${"cat ".repeat((i * 37) % 300)}`);
    const { vectors } = await embedder.embed(texts, "passage");
    for (const [i, text] of texts.entries()) {
      expect((await embedder.embed([text], "query")).vectors).toEqual([vectors[i]]);
    }
  });

  it("reads 254 tokens between the special ones, and counts the texts that have more", async () => {
    const { embedder } = await openTiny();
    const fits = `${"cat ".repeat(253)}dog`;
    const texts = [fits, `${fits} fox`, fits + " fox".repeat(5_000_000), `${"cat ".repeat(253)}hen`];
    const { vectors, truncated } = await embedder.embed(texts, "passage");
    expect(truncated).toBe(2);
    expect(vectors[1]).toEqual(vectors[0]);
    expect(vectors[2]).toEqual(vectors[0]);
    expect(vectors[3]).not.toEqual(vectors[0]);
  });

  it("stops looking for words in megabytes of blanks, and counts that text as cut", async () => {
    const { embedder } = await openTiny();
    const { vectors, truncated } = await embedder.embed(["cat", `cat${" ".repeat(5_000_000)}dog`], "passage");
    expect(truncated).toBe(1);
    expect(vectors[1]).toEqual(vectors[0]);
  });
});

describe("concurrent calls", () => {
  const bulk = Array.from({ length: 400 }, () => "cat ".repeat(250));

  it.each(["query", "passage"] as const)("finish a short %s before a bulk job that came first", async (purpose) => {
    const { embedder } = await openTiny();
    const finished: string[] = [];
    await Promise.all([
      embedder.embed(bulk, "passage").then(() => finished.push("bulk")),
      embedder.embed(["dog"], purpose).then(() => finished.push("short")),
    ]);
    expect(finished).toEqual(["short", "bulk"]);
  });

  it("are refused past the queue's bound, without passages crowding out queries", async () => {
    const { embedder } = await openTiny();
    const accepted = Array.from({ length: MAX_PENDING_CALLS }, () => embedder.embed(["cat"], "passage"));
    await expect(embedder.embed(["cat"], "passage")).rejects.toMatchObject({ code: "unavailable" });
    expect((await embedder.embed(["cat"], "query")).vectors).toHaveLength(1);
    await Promise.all(accepted);
    expect((await embedder.embed(["cat"], "passage")).vectors).toHaveLength(1);
  });

  it("finish if accepted before close, and are refused after it", async () => {
    const { models, embedder } = await openTiny();
    const accepted = embedder.embed(bulk, "passage");
    const closed = models.close();
    await expect(embedder.embed(["cat"], "query")).rejects.toThrow("shutting down");
    await closed;
    expect((await accepted).vectors).toHaveLength(bulk.length);
  });
});

describe("a local model folder", () => {
  it.each(["", "all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"])(
    'serves files from its subfolder "%s" without the hub or the cache',
    async (subfolder) => {
      const [modelFolder, cacheFolder] = [await scratchFolder(), await scratchFolder()];
      await writeTinyModel(join(modelFolder, subfolder));
      const hub = await startHub((response) => response.end());
      const models = new Models({ cacheFolder, modelFolder, hubEndpoint: hub.endpoint });
      onTestFinished(() => models.close());
      expect((await models.embedder(DEFAULT_MODEL).embed(["cat"], "query")).vectors).toHaveLength(1);
      expect(hub.requests).toEqual([]);
      expect(await readdir(cacheFolder)).toEqual([]);
    },
  );

  it("names the file that it lacks", async () => {
    const folder = await writeTinyModel(await scratchFolder());
    await rm(join(folder, "onnx/model.onnx"));
    await expect(open(folder).embedder.embed(["cat"], "query")).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringContaining(`"${folder}" lacks onnx/model.onnx;`),
    });
  });

  it.each(["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"])(
    "names a damaged %s, and works once it is replaced",
    async (file) => {
      const folder = await writeTinyModel(await scratchFolder());
      await writeFile(join(folder, file), "damaged");
      const { embedder } = open(folder);
      await expect(embedder.embed(["cat"], "query")).rejects.toMatchObject({
        code: "corrupt",
        message: expect.stringContaining(`"${join(folder, file)}"`),
      });
      await writeTinyModel(folder);
      expect((await embedder.embed(["cat"], "query")).vectors).toHaveLength(1);
    },
  );

  it("refuses a model of another width", async () => {
    const { embedder } = open(await writeTinyModel(await scratchFolder(), 128));
    await expect(embedder.embed(["cat"], "query")).rejects.toThrow("[1, 3, 128] where float32 [1, 3, 384] is needed");
  });
});
