import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { systemRuntime } from "../../src/base/runtime.js";
import { openEngine } from "../../src/engine/open-engine.js";
import { readModelsFile } from "../../src/models/defined/models-file.js";
import { DEFAULT_MODEL } from "../../src/models/models.js";
import { loadTokenCounter } from "../../src/models/token-counter.js";
import { testEngine } from "../support/engines.js";
import { writeTinyModel } from "../support/tiny-model.js";
import { defineOwn, writeModelsFile } from "./defined-models.js";
import { answerWell, reply, startEndpoint } from "./mock-endpoint.js";
import { scratchFolder } from "./scratch-folder.js";

/** Never asked anything. */
const REMOTE = { url: "http://127.0.0.1/v1", model: "remote", dimension: 3, maxTokens: 512 };
const TINY = { pooling: "mean", dimension: 384, maxTokens: 32 };

async function expectRefusal(path: string, message: string, env = {}): Promise<void> {
  const refusal = readModelsFile(path, env);
  await expect(refusal).rejects.toMatchObject({ code: "invalid", message: expect.stringContaining(message) });
  await expect(refusal).rejects.toThrow(path);
  await expect(refusal).rejects.not.toThrow("secret");
}

/** The stand-in model, with more JSON files by their paths. */
async function tinyFolder(files: Record<string, unknown> = {}): Promise<string> {
  const folder = await writeTinyModel(await scratchFolder());
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), JSON.stringify(content));
  }
  return folder;
}

const fingerprintFor = async (settings: object): Promise<string> => (await defineOwn(settings)).embedder.fingerprint;

describe("a models file", () => {
  it("gives an engine its models, by name only", async () => {
    const { url } = await startEndpoint();
    const { models } = await testEngine({ modelsFile: await writeModelsFile({ own: { ...REMOTE, url } }) });
    expect((await models.embedder("own").embed(["cat"], "query")).vectors).toHaveLength(1);
    expect(() => models.embedder(url)).toThrow(`the known embedding models are "${DEFAULT_MODEL}", "own"`);
    expect(() => models.reranker("own")).toThrow("is an embedding model, not a reranker");
  });

  it("has an endpoint's retries wait on the engine's own clock", async () => {
    const { url } = await startEndpoint((response, request, ordinal) =>
      ordinal === 1 ? reply(response, 503, {}) : answerWell(response, request),
    );
    const sleep = vi.fn(async () => {});
    const runtime = { ...systemRuntime, clock: { ...systemRuntime.clock, sleep } };
    const { models } = await testEngine({ modelsFile: await writeModelsFile({ own: { ...REMOTE, url } }), runtime });
    sleep.mockClear();
    expect((await models.embedder("own").embed(["cat"], "query")).vectors).toHaveLength(1);
    expect(sleep).toHaveBeenCalled();
  });

  it("keeps an engine from creating its store when it cannot be read", async () => {
    const folder = await scratchFolder();
    const [store, modelsFile] = [join(folder, "store"), join(folder, "absent.json")];
    await expect(openEngine({ store, modelsFile, cacheFolder: folder })).rejects.toThrow(`cannot read "${modelsFile}"`);
    expect(existsSync(store)).toBe(false);
  });

  it.each([
    ['{"models": secret}', "is not valid JSON"],
    ["[]", "must hold a JSON object"],
    ['{"models": []}', '"models" must be an object'],
    ['{"model": {}}', 'the nearest name is "models"'],
    ['{"models": {"__proto__": {}}}', "begins with a letter or digit"],
  ])("is refused when it holds %s", async (text, message) => {
    const path = join(await scratchFolder(), "models.json");
    await writeFile(path, text);
    await expectRefusal(path, message);
  });

  it.each([DEFAULT_MODEL, DEFAULT_MODEL.toLowerCase(), "ms-marco-MiniLM-L6-v2", "OWN"])(
    "cannot take the name %s",
    async (name) => {
      await expectRefusal(await writeModelsFile({ own: REMOTE, [name]: REMOTE }), "there is already a model named");
    },
  );

  it.each([
    [{ url: undefined }, 'either "folder"'],
    [{ folder: "." }, 'either "folder"'],
    [{ dimension: undefined }, '"dimension" is missing'],
    [{ dimension: undefined, dimensions: 3 }, 'no setting "dimensions"; the nearest name is "dimension"'],
    [{ dimension: "3" }, '"dimension" must be a whole number from 1 to'],
    [{ parallelCalls: 0 }, '"parallelCalls" must be a whole number from 1 to 64'],
    [{ url: "file:///secret" }, '"url" must be a base URL'],
    [{ url: "http://me:secret@127.0.0.1/v1" }, "must not hold a user name or password"],
    [{ apiKey: "secret" }, 'no setting "apiKey"'],
    [{ apiKeyVariable: "sk-secret" }, "and not the key"],
    [{ apiKeyVariable: "UNSET" }, "UNSET is not set"],
    [{ apiKeyVariable: "TORN" }, "the key in TORN has a blank"],
    [{ maxTokens: 16, queryPrefix: "a long prefix" }, 'shorten "queryPrefix"'],
    [{ tokenizerFolder: "absent" }, 'check "tokenizerFolder"'],
  ])("is refused for an endpoint with %o", async (change, message) => {
    await expectRefusal(await writeModelsFile({ own: { ...REMOTE, ...change } }), message, { TORN: "secret\nkey" });
  });
});

describe("a model in a folder of the operator's", () => {
  const SAVED = {
    "modules.json": [
      { type: "sentence_transformers.models.Transformer", path: "" },
      { type: "sentence_transformers.models.Pooling", path: "pool" },
    ],
    "pool/config.json": {
      word_embedding_dimension: 384,
      pooling_mode_cls_token: true,
      pooling_mode_mean_tokens: false,
    },
    "sentence_bert_config.json": { max_seq_length: 64 },
    "config_sentence_transformers.json": { prompts: { query: "ask: ", document: "", passage: "doc: " } },
  };

  it("reads each purpose's prefix, and a passage of maxTextTokens whole but no more", async () => {
    const { embedder } = await defineOwn({
      ...TINY,
      folder: await tinyFolder(),
      queryPrefix: "ask: ",
      passagePrefix: "doc: ",
    });
    const vectorOf = async (text: string, purpose: "query" | "passage") =>
      (await embedder.embed([text], purpose)).vectors[0];
    // The stand-in knows nothing of word order.
    expect(await vectorOf("doc", "query")).toEqual(await vectorOf("ask", "passage"));
    expect(await vectorOf("cat", "query")).not.toEqual(await vectorOf("cat", "passage"));

    const fits = "cat ".repeat(embedder.maxTextTokens);
    expect((await loadTokenCounter(await embedder.tokenizer()))(fits)).toBe(28);
    expect((await embedder.embed([fits], "passage")).truncated).toBe(0);
    expect((await embedder.embed([`${fits}dog`], "passage")).truncated).toBe(1);
  });

  it("follows sentence-transformers' files, unless a setting overrules them", async () => {
    const folder = await tinyFolder(SAVED);
    const { embedder } = await defineOwn({ folder });
    expect(embedder).toMatchObject({ dimension: 384, maxTextTokens: 60 });
    expect(embedder.fingerprint).toBe(
      await fingerprintFor({ folder, pooling: "cls", queryPrefix: "ask: ", passagePrefix: "doc: " }),
    );
    // The stand-in's opening token has one state, whatever follows it.
    const { vectors } = await embedder.embed(["cat", "dog"], "passage");
    expect(vectors[0]).toEqual(vectors[1]);
    expect((await defineOwn({ folder, maxTokens: 20, passagePrefix: "" })).embedder.maxTextTokens).toBe(18);
  });

  it("is found from the models file's own folder, with its weights at the top", async () => {
    const folder = await tinyFolder();
    await rename(join(folder, "onnx/model.onnx"), join(folder, "model.onnx"));
    expect(await readModelsFile(await writeModelsFile({ own: { ...TINY, folder: "." } }, folder))).toHaveLength(1);
  });

  it("is refused when it lacks something, or needs what Serac cannot do", async () => {
    const folder = await tinyFolder({ "config.json": { hidden_size: 384, max_position_embeddings: 64 } });
    const refused = async (change: object, message: string): Promise<void> =>
      expectRefusal(await writeModelsFile({ own: { ...TINY, folder, ...change } }), message);
    const write = (name: string, content: unknown) => writeFile(join(folder, name), JSON.stringify(content));
    await refused({ weights: "other.onnx" }, `there is no file "${join(folder, "other.onnx")}"`);
    await refused({ pooling: undefined }, '"pooling" is missing');
    await refused({ maxTokens: undefined }, '"maxTokens" is missing');
    await refused({ maxTokens: 65 }, "more than the model's 64 positions");
    await refused({ dimension: 128 }, "the folder's files say 384");
    await mkdir(join(folder, "1_Pooling"));
    await write("1_Pooling/config.json", { pooling_mode: "lasttoken", include_prompt: false });
    await refused({ pooling: undefined }, 'it pools by "lasttoken"');
    await refused({ queryPrefix: "q: " }, "leaves the prefix out of the mean");
    await write("modules.json", [{ type: "sentence_transformers.models.Dense", path: "2_Dense" }]);
    await refused({}, 'the step "sentence_transformers.models.Dense"');
  });

  it("embeds nothing with weights that were replaced after the start, until they are back", async () => {
    const folder = await tinyFolder();
    const { embedder } = await defineOwn({ ...TINY, folder });
    await writeTinyModel(folder, 128);
    await expect(embedder.embed(["cat"], "query")).rejects.toMatchObject({
      code: "unavailable",
      message: expect.stringContaining("changed or deleted since Serac started"),
    });
    await writeTinyModel(folder);
    expect((await embedder.embed(["cat"], "query")).vectors).toHaveLength(1);
  });
});

describe("a fingerprint", () => {
  it("of the default model stays what indexes have stored", async () => {
    expect((await defineOwn(REMOTE)).models.embedder(DEFAULT_MODEL).fingerprint).toBe(
      "ab7899b4af526d155321c740cfa34f83",
    );
  });

  it("of an endpoint follows what decides the vectors, and not how they are fetched", async () => {
    const changes = [{}, { model: "other" }, { dimension: 4 }, { queryPrefix: "a" }, { passagePrefix: "a" }];
    const all = await Promise.all(changes.map((change) => fingerprintFor({ ...REMOTE, ...change })));
    expect(new Set(all).size).toBe(changes.length);
    const moved = { url: "http://127.0.0.1/v2", apiKeyVariable: "TEST_KEY", batchTexts: 1, maxTokens: 99 };
    expect(await fingerprintFor({ ...REMOTE, ...moved })).toBe(all[0]);
  });

  it("of a folder follows its weights and pooling, and not its place", async () => {
    const [folder, copy] = [await tinyFolder(), await tinyFolder()];
    const original = await fingerprintFor({ ...TINY, folder });
    expect(await fingerprintFor({ ...TINY, folder: copy })).toBe(original);
    expect(await fingerprintFor({ ...TINY, folder, pooling: "cls" })).not.toBe(original);
    await writeFile(join(folder, "onnx/model.onnx_data"), "tensors");
    expect(await fingerprintFor({ ...TINY, folder })).not.toBe(original);
    await writeTinyModel(copy, 128);
    expect(await fingerprintFor({ ...TINY, folder: copy })).not.toBe(original);
  });
});
