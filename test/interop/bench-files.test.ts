import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { asBuffer } from "../../src/base/bytes.js";
import { loadUserDataset, type UserData } from "../../src/bench/data/user-dataset.js";
import { readAll, rowsPerBlock } from "../../src/bench/data/vector-file.js";
import { runPython } from "./support/python.js";

const DIMENSION = 1000;
/** More than one block, and more than one batch of Parquet. */
const COUNT = rowsPerBlock(DIMENSION) + 30;
const PLAIN = new Float32Array(COUNT * DIMENSION).map((_, at) => at % 127);
const VALUES = {
  plain: PLAIN,
  doubled: PLAIN.map((value) => value * 2),
  signed: PLAIN.map((value) => value - 60),
  eighths: PLAIN.map((value) => (value - 60) / 8),
};

let folder: string;
const load = (name: string, options: Partial<UserData> = {}) =>
  loadUserDataset({ path: join(folder, name), folder, ...options });

beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), "serac-vectors-"));
  await runPython("write_vectors.py", { folder, count: COUNT, dimension: DIMENSION });
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

describe("vectors saved by NumPy, h5py and PyArrow", () => {
  it.each<[string, keyof typeof VALUES, string?]>([
    ["f2.npy", "eighths"],
    ["f4.npy", "eighths"],
    ["f8.npy", "eighths"],
    ["f2-big.npy", "eighths"],
    ["f4-big.npy", "eighths"],
    ["f8-big.npy", "eighths"],
    ["i1.npy", "signed"],
    ["u1.npy", "doubled"],
    ["fortran.npy", "plain"],
    ["version2.npy", "plain"],
    ["version3.npy", "plain"],
    ["one.npz", "plain"],
    ["split.npz", "plain"],
    ["rows.fvecs", "plain"],
    ["rows.bvecs", "doubled"],
    ["angular.hdf5", "plain"],
    ["chunked.H5", "plain"],
    ["big.hdf5", "plain"],
    ["fixed.parquet", "plain"],
    ["list.parquet", "plain"],
    ["large.parquet", "plain"],
    ["half.parquet", "eighths"],
    ["long.parquet", "signed"],
    ["two.parquet", "plain", "v2"],
  ])("%s gives every value", async (name, values, column) => {
    const { rows } = await load(name, { column, queriesPath: join(folder, "queries.npy") });
    expect(rows).toMatchObject({ count: COUNT, dimension: DIMENSION });
    expect(readFileSync(rows.path).equals(asBuffer(VALUES[values]))).toBe(true);
  });

  it.each([
    ["angular.hdf5", "cosine"],
    ["chunked.H5", "euclidean"],
    ["big.hdf5", "dot"],
    ["split.npz", "cosine"],
  ])("%s brings its own queries, and the metric is %s", async (name, metric) => {
    const found = await load(name, { rowLimit: 50 });
    expect(found).toMatchObject({ metric, rows: { count: 50 }, queries: { count: 10 }, tuningQueries: { count: 10 } });
    const firsts = [found.queries, found.tuningQueries].flatMap(readAll).map(([first]) => first);
    expect(new Set(firsts)).toEqual(new Set(Array.from({ length: 20 }, (_, row) => PLAIN[row * DIMENSION] + 1)));
  });

  it("a metric that the user names comes before the file's", async () => {
    expect(await load("hamming.hdf5", { metric: "dot" })).toMatchObject({ metric: "dot" });
  });

  it.each([
    ["flat.npy", "has the shape (1000,)"],
    ["long.npy", 'holds values of the type "<i8"'],
    ["huge.npy", "too large for float32, in row 0, at position 1"],
    ["ragged.npy", "holds pickled objects"],
    ["records.npy", "it needs float16, float32"],
    ["hamming.hdf5", 'is meant for the distance "hamming"'],
    ["half.hdf5", "needs values of float32"],
    ["lzf.hdf5", "is compressed with lzf"],
    ["two.parquet", 'has vectors in "v" and "v2"'],
    ["ragged.parquet", "is ragged: row 20 has 1 dimensions, and row 0 has 2"],
    ["null.parquet", "has no vector in row 20"],
    ["hole.parquet", "has a null among the values of row 20"],
    ["ids.parquet", "holds no vectors"],
    ["empty.parquet", "has too few rows: 0"],
    ["cut-f4.npy", "is truncated"],
    ["cut-one.npz", "cut short"],
    ["cut-angular.hdf5", "truncated"],
    ["cut-fixed.parquet", "cut short"],
  ])("%s is refused: %s", async (name, fault) => {
    await expect(load(name)).rejects.toMatchObject({ code: "invalid", message: expect.stringContaining(fault) });
  });
});
