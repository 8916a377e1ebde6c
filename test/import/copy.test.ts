import { describe, expect, test } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import { parseJson } from "../../src/base/json.js";
import type { ImportObserver } from "../../src/import/run.js";
import type { Metadata } from "../../src/vectors/row.js";
import { testServer } from "../support/servers.js";
import { expectRows, importer, isChecking, isCopying, someRows, TARGET } from "./fixtures.js";
import { type Fault, mockSource, SOURCE, SOURCE_ARN, type SourceRow } from "./mock-source.js";

// It is an object, and only a parser makes `__proto__` an ordinary field.
const ODD_METADATA =
  parseJson(`{"__proto__": "p", "id": 9223372036854775807, "tenth": 0.1, "huge": 1e300, "a.b": [1, "x"],
  "vector": "v", "_extra": true, "": null, "nested": {"é😀": [[]]}, "half": "\\ud800", "day": "2026-01-01"}`) as Metadata;
const ODD_ROWS: SourceRow[] = [
  { key: "odd", vector: Float32Array.of(-0, 1e-45, 3.4028235e38, 0.1), metadata: ODD_METADATA },
  { key: "empty '\" é😀\n\0", vector: Float32Array.of(0, 1, -1e-38, 1e20), metadata: {} },
  { key: "007", vector: Float32Array.of(1, 2, 3, 16777217) },
];

describe("an import copies keys, the bits of vectors, and metadata", () => {
  const rows = [...ODD_ROWS, ...someRows(100)];

  test("from AWS, with its shape and its first text search", async () => {
    const source = await mockSource(rows);
    const textSearchConfigurations = [{ metadataKey: "plot", language: "fr" }, { metadataKey: "title" }];
    const metadataConfiguration = { nonFilterableMetadataKeys: ["plot", "raw"], textSearchConfigurations };
    source.index = { ...source.index, distanceMetric: "euclidean", metadataConfiguration };
    source.pageRows = 4;
    const { run, engine, serac, client, messages, checkpointKeys } = await importer(source.url);
    expect(await run({ serac })).toEqual({
      source: SOURCE_ARN,
      copied: 103,
      resumed: 0,
      sourceRows: 103,
      targetRows: 103,
    });
    await expectRows(engine, rows);
    expect(await serac.status(TARGET)).toMatchObject({ unflushedChanges: 0, textField: "plot", language: "french" });
    expect((await client.getIndex({ vectorBucketName: "copy", indexName: "films" })).index).toMatchObject({
      dimension: 4,
      distanceMetric: "euclidean",
      metadataConfiguration: { nonFilterableMetadataKeys: ["plot", "raw"] },
    });
    expect(messages).toEqual([
      expect.stringContaining("the new copy/films"),
      expect.stringContaining('"title" is not'),
    ]);
    expect(await checkpointKeys()).toEqual([]);
  });

  test("from another Serac", async () => {
    const other = await testServer();
    await other.engine.buckets.create(SOURCE.bucket);
    await other.engine.indexes.create(SOURCE, { dimension: 4, metric: "dot", nonFilterableFields: [] });
    await other.engine.put(SOURCE, rows);
    const { run, engine, serac } = await importer(other.url);
    await run();
    await expectRows(engine, rows);
    expect(await serac.status(TARGET)).toMatchObject({ metric: "dot" });
  });
});

test("an empty index is copied as one", async () => {
  const { run } = await importer((await mockSource()).url);
  expect(await run({ settings: { textField: "body" } })).toMatchObject({ copied: 0, targetRows: 0 });
});

test("the text that is named can be searched by keywords, and a slip in its name makes nothing", async () => {
  const texts = ["walking boots", "a wool hat"];
  const source = await mockSource(someRows(2).map((row, n) => ({ ...row, metadata: { _page_content: texts[n] } })));
  const { run, serac, messages } = await importer(source.url);
  await expect(run({ settings: { textField: "page_content" } })).rejects.toThrow('nearest name is "_page_content"');
  await expect(run({ settings: { language: "french" } })).rejects.toThrow("--language needs --text");
  await expect(run({ settings: { model: "all-MiniLM-L6-v2" } })).rejects.toThrow("makes 384 dimensions, not 4");
  expect((await serac.listIndexes()).indexes).toEqual([]);

  await run({ settings: { textField: "_page_content" } });
  const { hits } = await serac.query({ ...TARGET, text: "boot", mode: "keyword" });
  expect(hits).toMatchObject([{ key: "k0", text: "walking boots" }]);
  await run({ index: { ...TARGET, index: "plain" } });
  expect(messages.at(-1)).toContain("import with --text _page_content");
});

test("a model is recorded, and the vectors are still the source's", async () => {
  const rows = someRows(2, 384);
  const source = await mockSource(rows);
  source.index.dimension = 384;
  const { run, serac, engine } = await importer(source.url);
  await run({ settings: { model: "all-MiniLM-L6-v2" } });
  expect((await serac.status(TARGET)).model).toContain("all-MiniLM-L6-v2");
  await expectRows(engine, rows);
  await expect(run({ settings: { model: "all-MiniLM-L6-v2" } })).resolves.toMatchObject({ targetRows: 2 });
});

test("an index that differs is refused with each difference, and left alone", async () => {
  const source = await mockSource(someRows(5));
  source.index.metadataConfiguration = { nonFilterableMetadataKeys: ["plot"] };
  const { run, serac } = await importer(source.url);
  await serac.createIndex({ ...TARGET, dimension: 5, metric: "dot", textField: "body" });
  await expect(run({ settings: { textField: "plot" } })).rejects.toThrow(
    'dimension: 5, not 4; metric: "dot", not "cosine"; non-filterable keys: none, not "plot"; text field: "body", not "plot"',
  );
  expect((await serac.status(TARGET)).rows).toBe(0);
});

test("an index that matches keeps the rows that the source does not have", async () => {
  const [rows, own] = [someRows(20), someRows(3, 4, "own")];
  const { run, serac, engine } = await importer((await mockSource(rows)).url);
  await serac.createIndex({ ...TARGET, dimension: 4 });
  await engine.put(TARGET, [...own, { key: "k1", vector: [1, 1, 1, 1] }]);
  expect(await run()).toMatchObject({ sourceRows: 20, targetRows: 23, mismatch: undefined });
  await expectRows(engine, [...rows, ...own]);
});

test("no more pages are held than `parallel`, and progress gains an end once a segment is done", async () => {
  const source = await mockSource(someRows(100));
  source.pageRows = 3;
  const { run, unflushed: serac } = await importer(source.url);
  let [held, most] = [0, 0];
  source.fault = (request) => void (isCopying(request) && (most = Math.max(most, ++held)));
  const loadArrow: typeof serac.loadArrow = (request) => serac.loadArrow(request).finally(() => held--);
  const steps: Parameters<ImportObserver["progress"]>[] = [];
  const observer: ImportObserver = { notice() {}, warn() {}, progress: (...step) => void steps.push(step) };
  await run({ parallel: 3, serac: { ...serac, loadArrow }, observer });
  expect([2, 3]).toContain(most);
  expect(steps.findLast(([step]) => step === "Copying")).toEqual(["Copying", 100, 100]);
  expect(steps.slice(-2)).toEqual([
    ["Checking", 100, 100],
    ["Indexing", 100],
  ]);
});

test("a page of long vectors asks for fewer rows", async () => {
  const source = await mockSource(someRows(1, 4096));
  source.index.dimension = 4096;
  await (await importer(source.url)).run();
  expect(source.requests.find(isCopying)?.maxResults).toBe(256);
});

test("throttling, errors, broken replies and empty pages of the source, and a target's hiccup, lose nothing", async () => {
  const rows = someRows(100);
  const source = await mockSource(rows);
  source.pageRows = 5;
  const errors = ["TooManyRequests", "RequestTimeout", "InternalServer", "ServiceUnavailable"] as const;
  const faults: Fault[] = [...errors.map((name) => `${name}Exception` as const), "reset", "cut", "empty page"];
  source.fault = () => (source.requests.length % 3 === 0 ? faults[source.requests.length % faults.length] : undefined);
  const { run, engine, unflushed: serac } = await importer(source.url);
  const hiccups = [new SeracError("unavailable", "busy"), new SeracError("unknown_outcome", "no reply")];
  const loadArrow: typeof serac.loadArrow = (request) =>
    hiccups.length > 0 ? Promise.reject(hiccups.pop()) : serac.loadArrow(request);
  expect(await run({ serac: { ...serac, loadArrow } })).toMatchObject({ copied: 100, targetRows: 100 });
  expect(source.requests.filter(({ operation }) => operation === "GetVectors")).toEqual([]);
  await expectRows(engine, rows);
});

test.each<[string, Fault, string, number]>([
  ["denies access", "AccessDeniedException", "s3vectors:GetVectors", 1],
  ["has no such index", "NotFoundException", "there is no such index", 1],
  ["throttles for ever", "TooManyRequestsException", "stays busy or failing (429", 16],
  ["never answers", "reset", "does not answer; check the endpoint", 3],
  ["is a web site", { body: "<html>" }, "does not answer as S3 Vectors does (the reply is not JSON)", 1],
  ["is another API", { body: '{"index": {}}' }, "at /index/indexArn", 1],
])("a source that %s is named as the cause, and nothing is made", async (_, fault, cause, attempts) => {
  const source = await mockSource();
  source.fault = () => fault;
  const { run, serac } = await importer(source.url);
  await expect(run()).rejects.toThrow(cause);
  expect(source.requests).toHaveLength(attempts);
  expect((await serac.listIndexes()).indexes).toEqual([]);
});

test("a reply that stalls is given up", async () => {
  const source = await mockSource();
  source.fault = () => "stall";
  await expect((await importer(source.url)).run({}, { silenceMs: 50 })).rejects.toThrow("nothing arrived for 50 ms");
});

test.each([
  ["a short vector", '{"vectors": [{"key": "x", "data": {"float32": [1]}}]}', 'vector "x" of "media/movies" has 1 dim'],
  ["no vector", '{"vectors": [{"key": "x"}]}', "at /vectors/0/data"],
  ["NaN", '{"vectors": [{"key": "x", "data": {"float32": [1, 1, 1, "NaN"]}}]}', "NaN at position 3"],
  ["its own token", '{"vectors": [], "nextToken": "again"}', "a page leads to itself"],
])("a page with %s ends the import", async (_, body, cause) => {
  const source = await mockSource();
  source.fault = (request) => (isCopying(request) ? { body } : undefined);
  await expect((await importer(source.url)).run()).rejects.toThrow(cause);
});

describe("a source that changes during the copy", () => {
  async function changing(change: (source: Awaited<ReturnType<typeof mockSource>>) => void, rows = someRows(30)) {
    const source = await mockSource(rows);
    source.fault = (request) => {
      if (!isChecking(request)) return;
      source.fault = () => {};
      change(source);
    };
    return { source, ...(await importer(source.url)) };
  }

  test.each([{}, { key: 1, _key: "mine" }])(
    "has its new rows fetched by the check, with metadata %o",
    async (metadata) => {
      const rows = someRows(30).map((row) => ({ ...row, metadata }));
      const { run, source, engine, messages } = await changing((source) => source.put(someRows(10, 4, "new")), rows);
      expect(await run()).toMatchObject({ copied: 40, sourceRows: 40, targetRows: 40, mismatch: undefined });
      await expectRows(engine, source.rows.values());
      expect(messages.at(-1)).toContain("found 10 of the source's rows missing");
    },
  );

  test("fails the count, on every run, if one row has taken another's place", async () => {
    const { run, serac } = await changing((source) => (source.rows.delete("k3"), source.put(someRows(1, 4, "new"))));
    expect((await run()).mismatch).toContain("30 in the source and 31 in the index: rows were deleted from the source");
    expect(await run()).toMatchObject({ copied: 0, mismatch: expect.any(String) });
    expect(await run({ restart: true })).toMatchObject({ copied: 30, mismatch: expect.any(String) });
    await serac.delete({ ...TARGET, keys: ["k3"] });
    expect(await run()).toMatchObject({ copied: 0, mismatch: undefined });
  });

  test("is noticed if it is made again", async () => {
    const { run } = await changing((source) => (source.index.creationTime = 1_760_000_000));
    await expect(run()).rejects.toThrow('"media/movies" was deleted and made again during the import');
  });
});
