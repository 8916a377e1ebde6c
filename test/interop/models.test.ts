import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { DEFAULT_MODEL, Models } from "../../src/models/models.js";
import { loadTokenCounter } from "../../src/models/token-counter.js";
import { defineOwn } from "../models/defined-models.js";
import { dot, largestGap } from "../models/similarity.js";

/** What these tests use of transformers.js, which is installed apart from the project. */
interface Transformers {
  env: { cacheDir: string; remoteHost: string };
  pipeline(task: "feature-extraction", model: string, options: object): Promise<Extractor>;
  AutoTokenizer: { from_pretrained(model: string): Promise<PairTokenizer> };
  AutoModelForSequenceClassification: { from_pretrained(model: string, options: object): Promise<Classifier> };
}
interface PairTokenizer {
  (text: string, options: { text_pair: string }): object;
  encode(text: string, options: { add_special_tokens: false }): number[];
}
type Classifier = (inputs: object) => Promise<{ logits: { data: Float32Array } }>;
interface Extractor {
  (text: string, options: { pooling: "mean" | "cls"; normalize: true }): Promise<{ data: Float32Array }>;
  tokenizer: { encode(text: string): number[] };
}
interface Incident {
  id: string;
  text: string;
  customer: string;
}

const root = fileURLToPath(new URL("../..", import.meta.url));
const cacheFolder = join(root, ".cache/models");
/** For each component of a unit vector. */
const TOLERANCE = 1e-5;
/** Scores are compared as logits, which span about -12 to 12, because the sigmoid hides errors near 0 and 1. */
const LOGIT_TOLERANCE = 1e-4;
const REFERENCE_OPTIONS = { dtype: "fp32", session_options: { intraOpNumThreads: 1 } };

const incidents: Incident[] = readFileSync(join(root, "samples/incidents.jsonl"), "utf8")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line));
const words = incidents.flatMap(({ text }) => text.split(" "));
const TEXTS = [
  "database ran out of connections",
  "",
  "ERR_CONN_RESET after CVE-2024-3094, see [SEP] and https://example.com/a?b=1",
  "Überlastung des Rechenzentrums in Zürich, déjà vu à Montréal",
  "数据库连接已耗尽。ディスクがいっぱいです",
  "Сертификат истёк; انتهت صلاحية الشهادة",
  "disk 💾 full 🔥\u0000\u200b\ttab\r\nline \ud83d",
  `${"x".repeat(3_000)} and then some words`,
  // Past the 128 tokens that tokenizer.json would cut at.
  words.slice(0, 170).join(" "),
];

const onNotice = vi.fn();
const models = new Models({ cacheFolder, onNotice });
const embedder = models.embedder(DEFAULT_MODEL);
let transformers: Transformers;
let reference: Extractor;

async function referenceVector(text: string): Promise<Float32Array> {
  return (await reference(text, { pooling: "mean", normalize: true })).data;
}

function expectSame(actual: Float32Array[], expected: Float32Array[]): void {
  expect(actual).toHaveLength(expected.length);
  actual.forEach((vector, i) => expect(largestGap(vector, expected[i]!), `text ${i}`).toBeLessThan(TOLERANCE));
}

function modelsOnWasm() {
  vi.stubEnv("NODE_OPTIONS", "--no-addons");
  const onWasmNotice = vi.fn();
  const wasm = new Models({ cacheFolder, onNotice: onWasmNotice });
  onTestFinished(() => wasm.close());
  return { wasm, onWasmNotice };
}

beforeAll(async () => {
  const installed = join(root, ".cache/reference-model/installed-lock.json");
  if (!existsSync(installed)) throw new Error("transformers.js is not installed; run .ci/install-reference-model");
  vi.stubEnv("ORT_DISABLE_TELEMETRY", "1");
  transformers = createRequire(installed)("@huggingface/transformers");
  // The reference downloads its own copy, so that it also checks which files we pin.
  transformers.env.cacheDir = join(root, ".cache/reference-model/files");
  if (process.env.HF_ENDPOINT) transformers.env.remoteHost = process.env.HF_ENDPOINT;
  reference = await transformers.pipeline("feature-extraction", "Xenova/all-MiniLM-L6-v2", REFERENCE_OPTIONS);
});
afterEach(() => vi.unstubAllEnvs());
afterAll(() => models.close());

describe("all-MiniLM-L6-v2", () => {
  it("gives the vectors of transformers.js, in any script", async () => {
    const { vectors, truncated } = await embedder.embed(TEXTS, "passage");
    const expected: Float32Array[] = [];
    for (const text of TEXTS) expected.push(await referenceVector(text));
    expectSame(vectors, expected);
    expect(truncated).toBe(0);
    expect(reference.tokenizer.encode(TEXTS.at(-1)!).length).toBeGreaterThan(128);
  });

  it.each([
    ["English", words.map((word) => `${word} `)],
    ["Chinese", [..."数据库连接已耗尽".repeat(50)]],
  ])("embeds megabytes of %s as transformers.js embeds the first 256 tokens", async (_, parts) => {
    let start = "";
    for (let i = 0; reference.tokenizer.encode(start + parts[i]).length <= 256; i++) start += parts[i];
    while (reference.tokenizer.encode(start).length < 256) start += " a ";
    const { vectors, truncated } = await embedder.embed([start, start + parts.join("").repeat(2_000)], "passage");
    const expected = await referenceVector(start);
    expectSame(vectors, [expected, expected]);
    expect(truncated).toBe(1);
  });

  it("gives a text the same vector alone, padded in a batch, and beside a long text", async () => {
    const texts = [12, 13, 14, 15, 16, 2_000].map((count) => words.slice(0, count).join(" "));
    const alone: Float32Array[] = [];
    for (const text of texts) alone.push(...(await embedder.embed([text], "query")).vectors);
    expectSame((await embedder.embed(texts, "passage")).vectors, alone);
  });

  it("counts tokens as transformers.js does, and reads a passage of maxTextTokens whole but no more", async () => {
    const count = await loadTokenCounter(await embedder.tokenizer());
    const texts = [...TEXTS, ...incidents.map(({ text }) => text)];
    expect(texts.map(count)).toEqual(texts.map((text) => reference.tokenizer.encode(text).length - 2));
    const fits = TEXTS.at(-1)! + " disk".repeat(embedder.maxTextTokens - count(TEXTS.at(-1)!));
    expect((await embedder.embed([fits], "passage")).truncated).toBe(0);
    expect((await embedder.embed([`${fits} disk`], "passage")).truncated).toBe(1);
  });

  it("gives the vectors of transformers.js as a folder model, pooled by its opening token after a prefix", async () => {
    const folder = join(transformers.env.cacheDir, "Xenova/all-MiniLM-L6-v2");
    const own = await defineOwn({ folder, pooling: "cls", passagePrefix: "passage: " });
    const expected: Float32Array[] = [];
    for (const text of TEXTS)
      expected.push((await reference(`passage: ${text}`, { pooling: "cls", normalize: true })).data);
    expectSame((await own.embedder.embed(TEXTS, "passage")).vectors, expected);
  });

  it("gives the same vectors on WASM as on the native runtime", async () => {
    const native = await embedder.embed(TEXTS, "passage");
    expect(onNotice).not.toHaveBeenCalledWith(expect.stringContaining("WebAssembly"));
    const { wasm, onWasmNotice } = modelsOnWasm();
    expectSame((await wasm.embedder(DEFAULT_MODEL).embed(TEXTS, "passage")).vectors, native.vectors);
    expect(onWasmNotice).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("WebAssembly"));
  });

  it("finds acme's three exhausted databases in the sample, each told in other words", async () => {
    const acme = incidents.filter(({ customer }) => customer === "acme");
    const texts = acme.map(({ text }) => text);
    const { vectors } = await embedder.embed(texts, "passage");
    const [question] = (await embedder.embed(["database ran out of connections"], "query")).vectors;
    const best = acme
      .map((incident, i) => ({ ...incident, score: dot(question!, vectors[i]!) }))
      .sort((a, b) => b.score - a.score)
      .slice(0, 3);
    expect(best.map(({ id }) => id).sort()).toEqual(["INC-1001", "INC-1019", "INC-1055"]);
  });
});

describe("ms-marco-MiniLM-L6-v2", () => {
  const QUERY = "why did the database run out of connections?";
  /** The tokens of a pair, less the special ones. */
  const ROOM = 509;
  const reranker = models.reranker();
  const huge = `${words.join(" ")} `.repeat(500);
  // Of like lengths, so that some are padded. A blank stands for the empty text, which transformers.js takes for no pair.
  const passages = [...incidents.slice(0, 12).map(({ text }) => text), ...TEXTS.map((text) => text || " "), huge];
  let tokenizer: PairTokenizer;
  let classifier: Classifier;
  let expected: number[];

  const countTokens = (text: string): number => tokenizer.encode(text, { add_special_tokens: false }).length;

  /** transformers.js cuts only a pair's end, closing token and all, so it is handed texts that are already cut. */
  function firstTokensOfHuge(count: number): string {
    let end = 0;
    for (let total = 0; total < count; end++) total += countTokens(words[end]!);
    const start = words.slice(0, end).join(" ");
    expect(countTokens(start), "the cut falls between two words").toBe(count);
    return start;
  }

  async function referenceLogit(query: string, passage: string): Promise<number> {
    return (await classifier(tokenizer(query, { text_pair: passage }))).logits.data[0]!;
  }

  function expectLogits(scores: number[], logits: number[]): void {
    expect(scores).toHaveLength(logits.length);
    scores.forEach((score, i) => {
      expect(Math.abs(Math.log(score / (1 - score)) - logits[i]!), `passage ${i}`).toBeLessThan(LOGIT_TOLERANCE);
    });
  }

  beforeAll(async () => {
    const repository = "cross-encoder/ms-marco-MiniLM-L6-v2";
    tokenizer = await transformers.AutoTokenizer.from_pretrained(repository);
    classifier = await transformers.AutoModelForSequenceClassification.from_pretrained(repository, REFERENCE_OPTIONS);
    const cut = firstTokensOfHuge(ROOM - countTokens(QUERY));
    expected = [];
    for (const passage of passages) expected.push(await referenceLogit(QUERY, passage === huge ? cut : passage));
  });

  it("gives the scores of transformers.js to a batch of passages, in any script, one of them cut", async () => {
    const { scores, truncated } = await reranker.rerank(QUERY, passages);
    expectLogits(scores, expected);
    expect(truncated).toBe(1);
    expect(onNotice).not.toHaveBeenCalledWith(expect.stringContaining("WebAssembly"));
  });

  it("gives those scores to each passage alone", async () => {
    const scores: number[] = [];
    for (const passage of passages) scores.push(...(await reranker.rerank(QUERY, [passage.trim()])).scores);
    expectLogits(scores, expected);
  });

  it("gives those scores on WASM, in a batch and alone", async () => {
    const { wasm, onWasmNotice } = modelsOnWasm();
    expectLogits((await wasm.reranker().rerank(QUERY, passages)).scores, expected);
    expectLogits((await wasm.reranker().rerank(QUERY, passages.slice(0, 1))).scores, expected.slice(0, 1));
    expect(onWasmNotice).toHaveBeenCalledExactlyOnceWith(expect.stringContaining("WebAssembly"));
  });

  it("cuts a huge query to fit a short passage, and shares the window with a huge one", async () => {
    const { scores, truncated } = await reranker.rerank(huge, [QUERY, huge]);
    expectLogits(scores, [
      await referenceLogit(firstTokensOfHuge(ROOM - countTokens(QUERY)), QUERY),
      await referenceLogit(firstTokensOfHuge(254), firstTokensOfHuge(255)),
    ]);
    expect(truncated).toBe(2);
  });

  it("gives the logits that the model's card prints for its example", async () => {
    const { scores } = await reranker.rerank("How many people live in Berlin?", [
      "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
      "Berlin is well known for its museums.",
    ]);
    expectLogits(scores, [8.607138, -4.320078]);
  });
});
