import { cp, mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { DEFAULT_MODEL, DEFAULT_RERANKER, Models } from "../../src/models/models.js";
import { tinyRerankScore, writeTinyModel } from "../support/tiny-model.js";
import { scratchFolder } from "./scratch-folder.js";

async function openTiny() {
  const folder = await writeTinyModel(await scratchFolder());
  const models = new Models({ cacheFolder: join(folder, "unused"), modelFolder: folder, threads: 1 });
  onTestFinished(() => models.close());
  return { folder, subfolder: join(folder, DEFAULT_RERANKER), models, reranker: models.reranker() };
}

const relevant = (times: number): string => "relevant ".repeat(times);
const invalid = (message: string): unknown =>
  expect.objectContaining({ code: "invalid", message: expect.stringContaining(message) });
const unavailable = (message: string): unknown =>
  expect.objectContaining({ code: "unavailable", message: expect.stringContaining(message) });

describe("rerankers by name", () => {
  it("are the same for the same name, and the known ones are listed for another", async () => {
    const { models, reranker } = await openTiny();
    expect(reranker.model).toBe("ms-marco-MiniLM-L6-v2");
    expect(models.reranker(DEFAULT_RERANKER)).toBe(reranker);
    expect(() => models.reranker("gpt")).toThrow(invalid('"gpt"; the known rerankers are "ms-marco-MiniLM-L6-v2"'));
  });

  it("cannot stand in for embedding models, nor those for them", async () => {
    const { models } = await openTiny();
    expect(() => models.reranker(DEFAULT_MODEL)).toThrow(invalid("is an embedding model, not a reranker"));
    expect(() => models.embedder(DEFAULT_RERANKER)).toThrow(invalid("is a reranker, not an embedding model"));
  });
});

describe("reranking", () => {
  it("scores passages of any length in the order given", async () => {
    const { reranker } = await openTiny();
    const counts = Array.from({ length: 80 }, (_, i) => (i * 7) % 11);
    const passages = counts.map((count, i) => "cat ".repeat((i * 37) % 300) + relevant(count));
    expect(await reranker.rerank("dog", passages)).toEqual({
      scores: counts.map((count) => tinyRerankScore(count)),
      truncated: 0,
    });
  });

  it("tells the query from the passage, even when one is empty", async () => {
    const { reranker } = await openTiny();
    const { scores } = await reranker.rerank(relevant(3), [relevant(1), ""]);
    expect(scores).toEqual([tinyRerankScore(1, 3), tinyRerankScore(0, 3)]);
    expect((await reranker.rerank("", [relevant(1), ""])).scores).toEqual([tinyRerankScore(1), 0.5]);
  });

  it("keeps scores apart that single precision would round to 1", async () => {
    const { reranker } = await openTiny();
    const { scores } = await reranker.rerank("dog", [relevant(400), relevant(401)]);
    expect(scores.map(Math.fround)).toEqual([1, 1]);
    expect(scores[0]).toBeLessThan(scores[1]!);
  });

  it("cuts a long passage to what the query leaves of 509 tokens, and counts it", async () => {
    const { reranker } = await openTiny();
    const passages = [1, 2, 3, 2_000_000].map((count) => "cat ".repeat(505) + relevant(count));
    expect(await reranker.rerank("two words", passages)).toEqual({
      scores: [1, 2, 2, 2].map((count) => tinyRerankScore(count)),
      truncated: 2,
    });
  });

  it("cuts a huge query for a short passage, and both when both are long", async () => {
    const { reranker } = await openTiny();
    expect(await reranker.rerank(relevant(2_000_000), [relevant(100), relevant(400)])).toEqual({
      scores: [tinyRerankScore(100, 409), tinyRerankScore(254, 255)],
      truncated: 2,
    });
  });

  it("stops looking for words in megabytes of blanks, and counts those pairs as cut", async () => {
    const { reranker } = await openTiny();
    const blanks = `${" ".repeat(5_000_000)}relevant`;
    expect(await reranker.rerank("dog", ["cat", blanks])).toEqual({ scores: [0.5, 0.5], truncated: 1 });
    expect(await reranker.rerank(blanks, ["cat", "hen"])).toEqual({ scores: [0.5, 0.5], truncated: 2 });
  });

  it("finishes a short call before a long one that came first", async () => {
    const { reranker } = await openTiny();
    const finished: string[] = [];
    await Promise.all([
      reranker.rerank("dog", Array(50).fill(relevant(400))).then(() => finished.push("long")),
      reranker.rerank("dog", ["cat"]).then(() => finished.push("short")),
    ]);
    expect(finished).toEqual(["short", "long"]);
  });

  it("finishes if accepted before close, and is refused after it", async () => {
    const { models, reranker } = await openTiny();
    const accepted = reranker.rerank("dog", ["cat"]);
    await models.close();
    expect((await accepted).scores).toEqual([0.5]);
    await expect(reranker.rerank("dog", ["cat"])).rejects.toThrow("shutting down");
  });
});

describe("a reranker in a local model folder", () => {
  it("is also found under its repository's name", async () => {
    const { folder, subfolder, reranker } = await openTiny();
    await mkdir(join(folder, "cross-encoder"));
    await rename(subfolder, join(folder, "cross-encoder", DEFAULT_RERANKER));
    expect((await reranker.rerank("dog", ["relevant"])).scores).toEqual([tinyRerankScore(1)]);
  });

  it("is never taken from the embedder's files in the folder itself", async () => {
    const { subfolder, reranker } = await openTiny();
    await rm(subfolder, { recursive: true });
    await expect(reranker.rerank("dog", ["cat"])).rejects.toEqual(
      unavailable(
        `"${subfolder}" lacks tokenizer_config.json, tokenizer.json, onnx/model.onnx; copy the files of ` +
          `https://huggingface.co/cross-encoder/ms-marco-MiniLM-L6-v2 into "${subfolder}"`,
      ),
    );
  });

  it("is refused when its weights are an embedder's", async () => {
    const { folder, subfolder, reranker } = await openTiny();
    await cp(join(folder, "onnx"), join(subfolder, "onnx"), { recursive: true });
    await expect(reranker.rerank("dog", ["cat"])).rejects.toEqual(
      unavailable("[1, 5, 384] where float32 [1, 1] is needed"),
    );
  });

  it("is refused as the embedder when its files lie in the folder itself", async () => {
    const { folder, subfolder, models } = await openTiny();
    await cp(subfolder, folder, { recursive: true });
    await expect(models.embedder(DEFAULT_MODEL).embed(["cat"], "query")).rejects.toEqual(
      unavailable("belongs to another model"),
    );
  });
});
