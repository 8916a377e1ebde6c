import { describe, expect, it, vi } from "vitest";
import { KIB, MIB } from "../../src/base/bytes.js";
import { sampleBelow, seededRandom } from "../../src/base/random.js";
import type { Engine } from "../../src/engine/engine.js";
import { Arena } from "../../src/kernels/arena.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { listAll } from "../../src/storage/store.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import { DOCS, type NodeOptions, nodeWithIndex, numberedRows, putAndFlush } from "../engine/test-node.js";
import { SHAPES, uniformVectors } from "../query/datasets.js";
import { nearestRows } from "../support/brute-force.js";

const { settleMs, retentionMs } = DEFAULT_SETTINGS;
const A_MOMENT_MS = 500;

const rowsOf = (vectors: Float32Array[], first = 0) => vectors.map((vector, i) => ({ key: `${first + i}`, vector }));
const segmentsOf = async (engine: Engine) => (await engine.status(DOCS)).segments;

async function backgroundNode(dimension: number, settings: NodeOptions["settings"] = {}) {
  const [clock, store, jobs] = [new SteppedClock(), new MemoryStore(), [] as string[]];
  const beforeJob = (kind: string) => jobs.push(kind);
  const engine = await nodeWithIndex({ dimension }, { clock, store, background: true, beforeJob, settings });
  return { engine, clock, store, count: (kind: string) => jobs.filter((each) => each === kind).length };
}

describe("a bulk load rewrites each row once", () => {
  async function loaded() {
    const node = await backgroundNode(4, { flushBytes: 4 * KIB });
    for (let at = 0; at < 2000; at += 100) {
      await node.engine.put(DOCS, numberedRows(at, at + 100));
      await node.clock.advance(settleMs / 4);
    }
    expect([node.count("flush"), node.count("merge")]).toEqual([20, 0]);
    return node;
  }

  it("when it has ended", async () => {
    const { engine, clock, count } = await loaded();
    await clock.advance(4 * settleMs);
    expect([count("merge"), await segmentsOf(engine)]).toMatchObject([1, [{ rows: 2000 }]]);
  });

  it("in the optimize that follows it", async () => {
    const { engine, clock, count } = await loaded();
    await engine.optimize(DOCS);
    await clock.advance(4 * settleMs);
    expect([count("merge"), await segmentsOf(engine)]).toMatchObject([1, [{ rows: 2000 }]]);
  });

  it("when it ends in a trickle of writes", async () => {
    const { engine, clock } = await loaded();
    for (let at = 2000; at < 2010; at++) {
      await engine.put(DOCS, numberedRows(at, at + 1));
      await clock.advance(settleMs / 4);
    }
    expect((await segmentsOf(engine)).length).toBeLessThan(4);
  });
});

it("flushes a memtable early once searches have paid for it", async () => {
  const { engine, clock, count } = await backgroundNode(4);
  const writeAndCount = async (row: number) => {
    await engine.put(DOCS, numberedRows(row, row + 1));
    await clock.advance(A_MOMENT_MS);
    return count("flush");
  };
  await engine.put(DOCS, numberedRows(0, 1000));
  expect(await writeAndCount(1000)).toBe(0);
  for (let i = 0; i < 1100; i++) await engine.search(DOCS, { vector: [i, 0, 0, 0], topK: 1 });
  expect(await writeAndCount(1001)).toBe(1);
});

it("keeps a fresh build's recall and shape, by itself, while half of the rows are replaced five times", async () => {
  const [rowCount, dimension, random] = [2000, 64, seededRandom(1)];
  const pool = SHAPES.clustered(3.5 * rowCount + 100, dimension);
  const [queries, vectors] = [pool.splice(0, 100), pool.splice(0, rowCount)];
  const { engine, clock } = await backgroundNode(dimension);
  await engine.put(DOCS, rowsOf(vectors));
  for (let round = 0; round < 5; round++) {
    await clock.advance(2 * settleMs);
    const replaced = Array.from(sampleBelow(random, rowCount, rowCount / 2));
    await engine.put(
      DOCS,
      replaced.map((row) => ({ key: `${row}`, vector: (vectors[row] = pool.pop()!) })),
    );
  }
  await clock.advance(2 * settleMs);
  const fresh = await nodeWithIndex({ dimension });
  await putAndFlush(fresh, rowsOf(vectors));

  const truth = queries.map((query) => nearestRows("euclidean", query, rowsOf(vectors), 10).map(({ key }) => key));
  const recallOf = async (node: Engine) => {
    let found = 0;
    for (const [i, vector] of queries.entries())
      found += (await node.search(DOCS, { vector, topK: 10 })).hits.filter(({ key }) => truth[i].includes(key)).length;
    return found / queries.length / 10;
  };
  expect(await segmentsOf(engine)).toMatchObject([{ rows: rowCount, deletedRows: 0 }]);
  expect(await recallOf(engine)).toBeGreaterThanOrEqual(Math.max(0.95, (await recallOf(fresh)) - 0.01));
});

it("stores at most 1.2 times the raw vectors, at 768 dimensions, once history has expired", async () => {
  const { engine, clock, store } = await backgroundNode(768);
  const vectors = uniformVectors(1200, 768);
  await putAndFlush(engine, rowsOf(vectors));
  await putAndFlush(engine, rowsOf(vectors.slice(600), 600));
  await clock.advance(3 * retentionMs);
  let bytes = 0;
  for await (const { size } of listAll(store, "")) bytes += size;
  expect(bytes / (1200 * 768 * 4)).toSatisfy((ratio: number) => ratio > 1 && ratio <= 1.2);
});

it("gives no graph to a segment whose graph would not fit the build memory", async () => {
  const graphsWith = async (buildMemoryBytes: number) => {
    const engine = await nodeWithIndex({}, { settings: { graphMinRows: 1, buildMemoryBytes } });
    await engine.put(DOCS, numberedRows(0, 200));
    await engine.optimize(DOCS);
    return (await segmentsOf(engine)).map(({ hasGraph }) => hasGraph);
  };
  expect([await graphsWith(MIB), await graphsWith(100 * KIB)]).toEqual([[true], [false]]);
});

it("merges rows without holding them all in the arena", async () => {
  const buildArena = new Arena();
  const [dimension, rowCount] = [96, 24_000];
  const engine = await nodeWithIndex({ dimension }, { buildArena, settings: { maxFileBytes: MIB } });
  const vectors = uniformVectors(rowCount / 3, dimension);
  for (let at = 0; at < rowCount; at += vectors.length) await putAndFlush(engine, rowsOf(vectors, at));
  let peakBytes = 0;
  const allocate = buildArena.allocate.bind(buildArena);
  vi.spyOn(buildArena, "allocate").mockImplementation((bytes) => {
    peakBytes = Math.max(peakBytes, buildArena.usedBytes + bytes);
    return allocate(bytes);
  });
  await engine.optimize(DOCS);
  expect(await segmentsOf(engine)).toMatchObject([{ rows: rowCount }]);
  expect(peakBytes / (rowCount * dimension * 4)).toSatisfy((share: number) => share > 0.1 && share < 0.4);
});
