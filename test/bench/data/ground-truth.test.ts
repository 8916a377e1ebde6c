import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { groundTruth, recallOf, type TruthRequest } from "../../../src/bench/data/ground-truth.js";
import { writeVectorFile } from "../../../src/bench/data/vector-file.js";
import type { Metric } from "../../../src/kernels/metric.js";
import { newFolder, randomVectors } from "./files.js";

const METRICS: Metric[] = ["euclidean", "cosine", "dot"];

async function request(
  rows: Float32Array[],
  queries: Float32Array[],
  metric: Metric,
  topK = 10,
): Promise<TruthRequest> {
  const folder = newFolder();
  const write = (name: string, vectors: Float32Array[]) =>
    writeVectorFile(join(folder, name), vectors[0].length, vectors);
  return { rows: await write("rows", rows), queries: await write("queries", queries), metric, topK };
}

function plainNearest(rows: Float32Array[], query: Float32Array, metric: Metric, among = [...rows.keys()]): number[] {
  const dot = (a: Float32Array, b: Float32Array) => a.reduce((sum, value, d) => sum + value * b[d], 0);
  const distances = rows.map((row) => {
    if (metric === "euclidean") return row.reduce((sum, value, d) => sum + (value - query[d]) ** 2, 0);
    return metric === "dot" ? -dot(row, query) : 1 - dot(row, query) / Math.sqrt(dot(row, row) * dot(query, query));
  });
  return among.toSorted((a, b) => distances[a] - distances[b] || a - b).slice(0, 10);
}

const line = (...values: number[]) => values.map((value) => Float32Array.of(value));

describe.each(METRICS)("ground truth by the %s metric", (metric) => {
  const SHAPES: Record<string, (value: number, d: number) => number> = {
    "ordinary values": (value) => value,
    "rows that differ by less than float32's sums can tell": (value, d) => (d < 3 ? 1 + value * 1e-5 : 100),
    "values whose squares overflow float32": (value) => value * 1e25,
    "values whose squares underflow float32": (value) => value * 1e-25,
  };

  it.each(Object.keys(SHAPES))("equals plain loops, over several tiles, on %s", async (shape) => {
    const [rows, queries] = [randomVectors(800, 101), randomVectors(4, 101, 2)].map((all) =>
      all.map((each) => each.map(SHAPES[shape])),
    );
    const { nearest } = await groundTruth(await request(rows, queries, metric));
    expect(nearest.map((each) => each.map(({ row }) => row))).toEqual(
      queries.map((query) => plainNearest(rows, query, metric)),
    );
  });

  it("keeps each query to its own filter, however few rows pass", async () => {
    const [rows, queries] = [randomVectors(800, 101), randomVectors(3, 101, 2)];
    const lists = [[...rows.keys()].filter((row) => row % 7 === 1).reverse(), [799, 0, 400], []];
    const { nearest } = await groundTruth({
      ...(await request(rows, queries, metric)),
      among: (query) => lists[query],
    });
    expect(nearest.map((each) => each.map(({ row }) => row))).toEqual(
      queries.map((query, i) => plainNearest(rows, query, metric, lists[i])),
    );
  });
});

describe("recall", () => {
  it("counts a tie as right, a repeated row once, and neither a farther row nor one past the k-th", async () => {
    const truth = await groundTruth(await request(line(1, 2, -2, 2, 3), line(0), "euclidean", 2));
    const recalls = [[0, 1], [0, 2], [3, 0], [0, 0], [0, 4], [4, 4, 0, 1], [0, -1], [0, 99], []].map((rows) =>
      recallOf(truth, [rows]),
    );
    expect(recalls).toEqual([1, 1, 1, 0.5, 0.5, 0, 0.5, 0.5, 0]);
  });

  it("gives nothing for a nearer row that fails the filter", async () => {
    const truth = await groundTruth({
      ...(await request(line(1, 2, 3), line(0), "euclidean", 2)),
      among: () => [1, 2],
    });
    expect([recallOf(truth, [[0, 1]]), recallOf(truth, [[2, 1]])]).toEqual([0.5, 1]);
  });
});

describe("the cache of ground truth", () => {
  it("answers for the same content under another path, and for nothing else", async () => {
    const cacheFolder = newFolder();
    const ask = async (rows: Float32Array[], changes: Partial<TruthRequest> = {}) =>
      (await groundTruth({ ...(await request(rows, line(0), "euclidean", 1)), cacheFolder, ...changes })).nearest[0];
    await ask(line(1, 2));
    const planted = [{ row: 7, distance: 7 }];
    writeFileSync(join(cacheFolder, readdirSync(cacheFolder)[0]), JSON.stringify([planted]));
    expect(await ask(line(1, 2))).toEqual(planted);
    expect(await ask(line(3, 2))).toEqual([{ row: 1, distance: 4 }]);
    expect(await ask(line(1, 2), { among: () => [1] })).toEqual([{ row: 1, distance: 4 }]);
    expect(await ask(line(1, 2), { among: () => [0] })).toEqual([{ row: 0, distance: 1 }]);
    expect(await ask(line(1, 2), { metric: "dot" })).toEqual([{ row: 0, distance: 0 }]);
    expect(await ask(line(1, 2), { topK: 2 })).toHaveLength(2);
  });
});
