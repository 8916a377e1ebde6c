import { describe, expect, it } from "vitest";
import { judge, METRICS, PLANS } from "../query/judge.js";
import { nearestRows } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";
import { atEveryStage, DOCS, keysOf, listEveryRow, nodeWithIndex, numberedRows, putAndFlush } from "./test-node.js";

const dimension = 24;
const settings = { graphMinRows: 1 };
const vectors = clusteredVectors(3001, dimension);
const query = vectors[3000];
const rowsOf = (count: number) => vectors.slice(0, count).map((vector, i) => ({ key: `k${i}`, vector }));

describe.each(METRICS)("under %s distance", (metric) => {
  it.each([0, 1, 2, 255])("an index of %i rows answers", async (count) => {
    const rows = rowsOf(count);
    const engine = await nodeWithIndex({ metric, dimension }, { settings });
    if (count > 0) await engine.put(DOCS, rows);
    const recallOf = judge(metric, rows, vectors.slice(-4));
    await atEveryStage(engine, async (node, stage) => {
      for (const plan of PLANS) expect(await recallOf(node, { plan }), `${plan} ${stage}`).toBeGreaterThanOrEqual(0.95);
      expect(keysOf(await listEveryRow(node))).toEqual(keysOf(rows).sort());
      expect((await node.status(DOCS)).rows).toBe(count);
    });
  });

  it("ten live rows come back when a query's 1,000 nearest are deleted", async () => {
    const rows = rowsOf(3000);
    const engine = await nodeWithIndex({ metric, dimension }, { settings });
    await engine.put(DOCS, rows);
    await engine.optimize(DOCS);
    const deleted = new Set(keysOf(nearestRows(metric, query, rows, 1000)));
    await engine.delete(DOCS, [...deleted]);
    const live = rows.filter((row) => !deleted.has(row.key));
    const recallOf = judge(metric, live, [query]);
    await atEveryStage(engine, async (node, stage) => {
      for (const plan of PLANS) {
        expect.soft(await recallOf(node, { plan }), `${plan} ${stage}`).toBeGreaterThanOrEqual(0.8);
      }
    });
  });

  it("500 copies of one vector can all be found, together and one by one", async () => {
    // Long enough to be its own best match under a dot product too.
    const vector = query.map((value) => value * 3);
    const copies = Array.from({ length: 500 }, (_, i) => ({ key: `copy-${i}`, vector, metadata: { i } }));
    const engine = await nodeWithIndex({ metric, dimension }, { settings });
    await engine.put(DOCS, [...rowsOf(1500), ...copies]);
    await atEveryStage(engine, async (node, stage) => {
      for (const plan of PLANS) {
        const { hits } = await node.search(DOCS, { vector, topK: 500, plan });
        expect(keysOf(hits), `${plan} ${stage}`).toEqual(keysOf(copies).sort());
        const one = await node.search(DOCS, { vector, topK: 10, plan, filter: { i: 377 } });
        expect(keysOf(one.hits), `${plan} ${stage}`).toEqual(["copy-377"]);
      }
    });
  });

  it("500 copies of one vector do not crowd out the rows that are a little nearer", async () => {
    const copies = Array.from({ length: 500 }, (_, i) => ({ key: `copy-${i}`, vector: query }));
    const rows = [...rowsOf(1500), ...copies];
    const engine = await nodeWithIndex({ metric, dimension }, { settings });
    await engine.put(DOCS, rows);
    await engine.optimize(DOCS);
    const between = nearestRows(metric, query, rowsOf(1500), 30).map(({ key }) =>
      vectors[Number(key.slice(1))].map((value, d) => 0.7 * value + 0.3 * query[d]),
    );
    const recallOf = judge(metric, rows, between);
    for (const plan of PLANS) expect.soft(await recallOf(engine, { plan }), plan).toBeGreaterThanOrEqual(0.95);
  });

  it("an index of nothing but copies answers", async () => {
    const vector = metric === "cosine" ? query : new Float32Array(dimension);
    const copies = Array.from({ length: 700 }, (_, i) => ({ key: `copy-${i}`, vector }));
    const engine = await nodeWithIndex({ metric, dimension }, { settings });
    await engine.put(DOCS, copies);
    await engine.optimize(DOCS);
    for (const topK of [10, 700]) {
      const recallOf = judge(metric, copies, [vector, vectors[0]], topK);
      for (const plan of PLANS) expect(await recallOf(engine, { plan })).toBe(1);
    }
  });
});

it("a row upserted after a merge exists once, and its old version matches no filter", async () => {
  const engine = await nodeWithIndex({}, { settings });
  await putAndFlush(engine, numberedRows(0, 100));
  await putAndFlush(engine, numberedRows(100, 200));
  await engine.optimize(DOCS);
  const row = { key: "row-00042", vector: Float32Array.of(42, 1, 0, 0), metadata: { moved: true } };
  await engine.put(DOCS, [row]);
  await atEveryStage(engine, async (node) => {
    const listed = await listEveryRow(node, { vector: true, metadata: true });
    expect([listed.length, listed[42]]).toEqual([200, row]);
    expect(await node.get(DOCS, [row.key, row.key], { vector: true, metadata: true })).toEqual([row]);
    for (const plan of PLANS) {
      const request = { vector: [42, 0, 0, 0], topK: 500, plan };
      const { hits } = await node.search(DOCS, request);
      expect(hits.filter((hit) => hit.key === row.key)).toEqual([{ key: row.key, distance: 1 }]);
      expect((await node.search(DOCS, { ...request, filter: { n: 42 } })).hits).toEqual([]);
    }
  });
});

it("an index whose every row was deleted is empty, and takes rows again", async () => {
  const engine = await nodeWithIndex({}, { settings });
  await putAndFlush(engine, numberedRows(0, 100));
  await engine.delete(DOCS, [...keysOf(numberedRows(0, 100)), "never-put"]);
  let last = engine;
  await atEveryStage(engine, async (node) => {
    last = node;
    expect((await node.search(DOCS, { vector: [0, 0, 0, 0], topK: 5 })).hits).toEqual([]);
    expect(await listEveryRow(node)).toEqual([]);
  });
  expect((await last.status(DOCS)).segments).toEqual([]);
  await putAndFlush(last, numberedRows(5, 6));
  expect(keysOf(await listEveryRow(last))).toEqual(["row-00005"]);
});

it("5,000 rows with a field name each leave a bounded number of columns, and stay filterable", async () => {
  const rows = numberedRows(0, 5000).map((row, i) => ({ ...row, metadata: { [`field_${i}`]: i } }));
  const engine = await nodeWithIndex();
  for (let at = 0; at < 4000; at += 1000) await putAndFlush(engine, rows.slice(at, at + 1000));
  await engine.put(DOCS, rows.slice(4000));
  await atEveryStage(engine, async (node) => {
    expect((await node.status(DOCS)).table.columns.length).toBeLessThanOrEqual(256);
    for (const i of [0, 63, 64, 2500, 4999]) {
      const request = { vector: [0, 0, 0, 0], topK: 5, filter: { [`field_${i}`]: i }, returnMetadata: true };
      const { hits } = await node.search(DOCS, request);
      expect(hits).toEqual([{ key: rows[i].key, distance: Math.fround(i * i), metadata: rows[i].metadata }]);
    }
  });
});
