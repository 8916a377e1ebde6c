import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { DEFAULT_MODEL, Models } from "../../src/models/models.js";
import { dot, largestGap } from "../models/similarity.js";

/** What these tests use of transformers.js, which is installed apart from the project. */
interface Transformers {
  env: { cacheDir: string; remoteHost: string };
  pipeline(task: "feature-extraction", model: string, options: object): Promise<Extractor>;
}
interface Extractor {
  (text: string, options: { pooling: "mean"; normalize: true }): Promise<{ data: Float32Array }>;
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
let reference: Extractor;

async function referenceVector(text: string): Promise<Float32Array> {
  return (await reference(text, { pooling: "mean", normalize: true })).data;
}

function expectSame(actual: Float32Array[], expected: Float32Array[]): void {
  expect(actual).toHaveLength(expected.length);
  actual.forEach((vector, i) => expect(largestGap(vector, expected[i]!), `text ${i}`).toBeLessThan(TOLERANCE));
}

beforeAll(async () => {
  const installed = join(root, ".cache/reference-model/installed-lock.json");
  if (!existsSync(installed)) throw new Error("transformers.js is not installed; run .ci/install-reference-model");
  vi.stubEnv("ORT_DISABLE_TELEMETRY", "1");
  const transformers: Transformers = createRequire(installed)("@huggingface/transformers");
  // The reference downloads its own copy, so that it also checks which files we pin.
  transformers.env.cacheDir = join(root, ".cache/reference-model/files");
  if (process.env.HF_ENDPOINT) transformers.env.remoteHost = process.env.HF_ENDPOINT;
  const options = { dtype: "fp32", session_options: { intraOpNumThreads: 1 } };
  reference = await transformers.pipeline("feature-extraction", "Xenova/all-MiniLM-L6-v2", options);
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

  it("gives the same vectors on WASM as on the native runtime", async () => {
    const native = await embedder.embed(TEXTS, "passage");
    expect(onNotice).not.toHaveBeenCalledWith(expect.stringContaining("WebAssembly"));
    vi.stubEnv("NODE_OPTIONS", "--no-addons");
    const onWasmNotice = vi.fn();
    const wasm = new Models({ cacheFolder, onNotice: onWasmNotice });
    onTestFinished(() => wasm.close());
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
