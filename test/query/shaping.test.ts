import { describe, expect, it } from "vitest";
import { Service } from "../../src/engine/service.js";
import { atEveryStage, DOCS, failure, keysOf, numberedRows, putAndFlush } from "../engine/test-node.js";
import { ask, columns, indexedNode, keysFor, ORIGIN } from "../engine/test-service.js";
import { exactDistance, nearestRows } from "../support/brute-force.js";
import { clusteredVectors, testEngine, testFolder } from "../support/engines.js";
import { tinyRerankScore, writeTinyModel } from "../support/tiny-model.js";

it("finds rows like a stored one, which is no hit itself and need not pass the predicate", async () => {
  const engine = await indexedNode();
  await engine.put(DOCS, numberedRows(0, 100));
  await atEveryStage(engine, async (node) => {
    expect(await keysFor(node, { like: "row-00050", topK: 2 })).toEqual(["row-00049", "row-00051"]);
    expect(await keysFor(node, { like: "row-00050", topK: 1, where: "n > 70" })).toEqual(["row-00071"]);
    await expect(ask(node, { like: "nobody" })).rejects.toMatchObject(failure("not_found", '"nobody"'));
  });
});

it("returns the selected fields, the vectors if asked, and no hit past the threshold", async () => {
  const engine = await indexedNode({ textField: "text" });
  const metadata = (n: number) => JSON.parse(`{"n": ${n}, "text": "hello", "__proto__": 1}`);
  await engine.put(
    DOCS,
    numberedRows(0, 100).map((row, n) => ({ ...row, metadata: metadata(n) })),
  );
  await atEveryStage(engine, async (node) => {
    const { hits } = await ask(node, { vector: ORIGIN, maxDistance: 4, select: ["__proto__"], includeVectors: true });
    expect(JSON.stringify(hits.at(-1))).toBe(
      '{"key":"row-00002","distance":4,"metadata":{"__proto__":1},"vector":[2,0,0,0]}',
    );
    expect(hits).toHaveLength(3);
  });
});

it("equals brute force at exact effort, in the dot product too", async () => {
  const engine = await indexedNode({ dimension: 24, metric: "dot" });
  const [query, ...vectors] = clusteredVectors(3001, 24);
  const rows = vectors.map((vector, n) => ({ key: `${n}`, vector, metadata: { n } }));
  await putAndFlush(engine, rows);
  const { hits, plan } = await ask(engine, {
    vector: query,
    effort: "exact",
    where: "n >= 500",
    topK: 50,
    explain: true,
  });
  expect(keysOf(hits)).toEqual(keysOf(nearestRows("dot", query, rows.slice(500), 50)));
  expect(plan).toMatchObject({
    vectorsRead: 2500,
    segments: [{ plan: "exact", estimatedRows: 2500, actualRows: 2500 }],
  });
});

describe("grouping", () => {
  /** One document has the 3,000 nearest chunks; the others have five each, and the last three rows have no document. */
  const rows = numberedRows(0, 3053).map((row, n) => ({
    ...row,
    metadata: { text: "chunk", ...(n < 3050 && { doc: n < 3000 ? "huge" : Math.floor(n / 5) }) },
  }));

  it("finds every group's best hit behind a group of thousands", async () => {
    const engine = await indexedNode({ textField: "text" });
    await engine.put(DOCS, rows);
    const expected = [0, ...Array.from({ length: 10 }, (_, i) => 3000 + 5 * i), 3050, 3051, 3052].map(
      (n) => rows[n].key,
    );
    await atEveryStage(engine, async (node, stage) => {
      for (const request of [
        { vector: ORIGIN },
        { text: "chunk", mode: "keyword" },
        { vector: ORIGIN, text: "chunk" },
      ] as const)
        expect(await keysFor(node, { ...request, groupBy: "doc", topK: 20 }), stage).toEqual(expected);
      const pairs = await keysFor(node, { vector: ORIGIN, groupBy: "doc", groupSize: 2, topK: 5 });
      expect(pairs).toEqual([0, 1, 3000, 3001, 3005].map((n) => rows[n].key));
    });
  });
});

it("picks by maximal marginal relevance as the plain formula does", async () => {
  const engine = await indexedNode({ dimension: 16, metric: "cosine" });
  const [query, ...vectors] = clusteredVectors(201, 16);
  const rows = vectors.map((vector, n) => ({ key: `${n}`, vector }));
  await putAndFlush(engine, rows.slice(0, 100));
  await engine.put(DOCS, rows.slice(100));

  const similarity = (a: Float32Array, key: string) => 1 - exactDistance("cosine", a, vectors[Number(key)]);
  const [first, ...left] = keysOf(nearestRows("cosine", query, rows, 40));
  const picked = [first];
  const valueOf = (key: string) =>
    0.3 * similarity(query, key) - 0.7 * Math.max(...picked.map((other) => similarity(vectors[Number(other)], key)));
  while (picked.length < 8) picked.push(left.sort((a, b) => valueOf(a) - valueOf(b)).pop()!);

  const request = { vector: query, topK: 8, effort: "exact" } as const;
  expect(await keysFor(engine, { ...request, mmr: { lambda: 0.3, candidates: 40 } })).toEqual(picked);
  expect(await keysFor(engine, { ...request, mmr: { lambda: 1 } })).toEqual(await keysFor(engine, request));
  expect(picked).not.toEqual(await keysFor(engine, request));
});

it("makes a text query hybrid by default, and lets the reranker order its candidates", async () => {
  const service = new Service(await testEngine({ modelFolder: await writeTinyModel(testFolder()) }));
  await service.createIndex(DOCS);
  const texts = ["disk full", "disk relevant", "the disk was relevant and relevant again", "network down"];
  await service.upsert({ ...DOCS, rows: texts.map((text, i) => ({ key: `${i}`, text })) });
  const plain = await service.query({ ...DOCS, text: "disk full", explain: true });
  expect([plain.plan!.mode, plain.hits[0].key, plain.hits.length]).toEqual(["hybrid", "0", 4]);
  const { hits } = await service.query({ ...DOCS, text: "disk full", rerank: true, topK: 3 });
  expect(hits.map(({ key, score }) => [key, score])).toEqual(
    [2, 1, 0].map((n) => [`${n}`, expect.closeTo(tinyRerankScore(n), 6)]),
  );
});

it.each([
  [{}, 'needs "text" or "vector"'],
  [{ vector: ORIGIN, like: "a" }, "not both"],
  [{ vector: ORIGIN, mode: "keyword" }, 'needs "text"'],
  [{ vector: ORIGIN, rerank: true }, '"rerank" needs'],
  [{ vector: ORIGIN, fusion: {} }, '"fusion" does not apply to a vector query'],
  [{ text: "a", mode: "keyword", maxDistance: 1 }, '"maxDistance" does not apply'],
  [{ where: "true", groupBy: "n" }, "does not apply to a listing"],
  [{ vector: ORIGIN, groupSize: 2 }, 'needs "groupBy"'],
  [{ vector: ORIGIN, mmr: { lambda: 2 } }, "from 0 to 1"],
  [{ vector: ORIGIN, mmr: true, topK: 5000 }, "from 1 to 1000"],
  [{ vector: ORIGIN, effort: 0 }, "effort must be above 0"],
] as const)("refuses %o, and says why", async (request, words) => {
  await expect(ask(await indexedNode({ textField: "text" }), request)).rejects.toMatchObject(failure("invalid", words));
});

it("counts rows and facets exactly under a predicate", async () => {
  const engine = await indexedNode({ schema: { columns: columns({ ratio: "double", day: "date" }) } });
  const values = [
    { tags: ["a", "b", "a"], mixed: 1, ratio: "NaN", day: "2024-01-01" },
    { tags: ["b"], mixed: "1", ratio: 0.5, day: "2024-01-01" },
    { tags: "b", mixed: true, ratio: "NaN" },
    { tags: [], mixed: { not: "counted" } },
    { tags: ["hidden"], skip: true },
    { tags: ["deleted"] },
  ];
  const rows = values.map((metadata, i) => ({ key: `${i}`, vector: ORIGIN, metadata }));
  await putAndFlush(engine, [rows[0], rows[5]]);
  await engine.put(DOCS, rows.slice(1, 5));
  await engine.delete(DOCS, ["5"]);
  const counts = (...pairs: [unknown, number][]) => pairs.map(([value, count]) => ({ value, count }));
  await atEveryStage(engine, async (node, stage) => {
    const request = { ...DOCS, where: "skip IS NULL", facets: ["tags", "mixed", "ratio", "day"], facetSize: 2 };
    expect(await node.count(request), stage).toEqual({
      count: 4,
      facets: [
        { field: "tags", values: counts(["b", 3], ["a", 1]), distinct: 2, missing: 1 },
        { field: "mixed", values: counts([true, 1], [1, 1]), distinct: 3, missing: 1 },
        { field: "ratio", values: counts(["NaN", 2], [0.5, 1]), distinct: 2, missing: 1 },
        { field: "day", values: counts(["2024-01-01", 2]), distinct: 1, missing: 2 },
      ],
    });
  });
});

it("answers a batch in order, and names the query that it refuses", async () => {
  const engine = await indexedNode();
  await engine.put(DOCS, numberedRows(0, 40));
  const queries = numberedRows(0, 40).map(({ vector }) => ({ ...DOCS, vector, topK: 1 }));
  const service = new Service(engine);
  const { results } = await service.queryBatch({ queries });
  expect(results.map(({ hits }) => hits[0].metadata.n)).toEqual([...queries.keys()]);
  const refused = service.queryBatch({ queries: queries.with(3, { ...DOCS, vector: Float32Array.of(1), topK: 1 }) });
  await expect(refused).rejects.toMatchObject(failure("invalid", "queries[3]: the query vector has 1 dimensions"));
});
