import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { asBuffer } from "../../../src/base/bytes.js";
import { loadUserDataset, type UserData } from "../../../src/bench/data/user-dataset.js";
import { readAll } from "../../../src/bench/data/vector-file.js";
import { newFolder, randomVectors } from "./files.js";

const ROWS = randomVectors(100, 4);

const fvecs = (rows: Float32Array[]) =>
  Buffer.concat(rows.flatMap((row) => [asBuffer(Int32Array.of(row.length)), asBuffer(row)]));
const withRow7 = (...values: number[]) => fvecs(ROWS.with(7, Float32Array.from(values)));

function save(name: string, content: Buffer | string): string {
  const path = join(newFolder(), name);
  writeFileSync(path, content);
  return path;
}

const load = (path: string, options: Partial<UserData> = {}) =>
  loadUserDataset({ path, folder: newFolder(), ...options });
const linesOf = (vectors: Float32Array[]) => vectors.map(String).sort();

describe("a user's file without queries", () => {
  it("is split into three sets that share nothing and lose nothing, the same way each time", async () => {
    const path = save("Rows.FVECS", fvecs(ROWS));
    const [one, other] = [await load(path), await load(path)];
    const sets = [one.rows, one.tuningQueries, one.queries].map(readAll);
    expect(one).toMatchObject({ name: "Rows.FVECS", isSynthetic: false, metric: "cosine" });
    expect(sets.map(({ length }) => length)).toEqual([90, 5, 5]);
    expect(linesOf(sets.flat())).toEqual(linesOf(ROWS));
    expect([other.rows, other.tuningQueries, other.queries].map(readAll)).toEqual(sets);
  });

  it("is read only as far as the row limit needs", async () => {
    const path = save("rows.fvecs", fvecs(ROWS.with(30, Float32Array.of(NaN, 0, 0, 0))));
    const { rows, tuningQueries, queries } = await load(path, { rowLimit: 24, queryCount: 3 });
    expect(rows.count).toBe(24);
    expect(linesOf([rows, tuningQueries, queries].flatMap(readAll))).toEqual(linesOf(ROWS.slice(0, 30)));
  });
});

describe("a file of queries", () => {
  it("is shared between tuning and measuring, and every row is kept in its place", async () => {
    const asked = randomVectors(9, 4, 2);
    const found = await load(save("rows.fvecs", fvecs(ROWS)), { queriesPath: save("queries.fvecs", fvecs(asked)) });
    expect(readAll(found.rows)).toEqual(ROWS);
    expect([found.queries.count, found.tuningQueries.count]).toEqual([5, 4]);
    expect(linesOf([found.queries, found.tuningQueries].flatMap(readAll))).toEqual(linesOf(asked));
  });

  it.each([
    [randomVectors(9, 5), "queries.fvecs has queries of 5 dimensions, and the rows have 4"],
    [randomVectors(1, 4), "queries.fvecs has too few queries: 1"],
    [[ROWS[0], new Float32Array(4)], "queries.fvecs has a zero vector in row 1"],
  ])("is refused if unfit (%#)", async (asked, message) => {
    const queriesPath = save("queries.fvecs", fvecs(asked));
    await expect(load(save("rows.fvecs", fvecs(ROWS)), { queriesPath })).rejects.toThrow(message);
  });
});

describe("a bad file", () => {
  const TEXT = "0.1,0.2\n0.3,0.4\n".repeat(40);

  it.each<[string, Buffer | string, string]>([
    ["cut.fvecs", fvecs(ROWS).subarray(0, -3), "is truncated, or its last row is short: row 99 has 17 of its 20 bytes"],
    ["ragged.fvecs", withRow7(1, 2, 3), "is ragged: row 7 has 3 dimensions, and row 0 has 4"],
    ["nan.fvecs", withRow7(1, 2, NaN, 4), "has NaN in row 7, at position 2"],
    ["infinite.fvecs", withRow7(1, -Infinity, 3, 4), "infinite, or too large for float32, in row 7, at position 1"],
    ["zero.fvecs", withRow7(0, 0, 0, 0), "has a zero vector in row 7"],
    ["few.fvecs", fvecs(ROWS.slice(0, 9)), "has too few rows: 9"],
    ["eleven.fvecs", fvecs(ROWS.slice(0, 11)), "has too few rows: 11, where 2 are held out"],
    ["wide.fvecs", fvecs(randomVectors(12, 4097)), "has vectors of 4097 dimensions; an index takes 1 to 4096"],
    ["empty.npy", "", "is empty"],
    ["rows.csv", TEXT, "has no known extension; vectors are read from .fvecs"],
    ["text.fvecs", TEXT, "is truncated, or in another format"],
    ["text.npy", TEXT, "is not a NumPy array"],
    ["text.npz", TEXT, "is damaged or cut short"],
    ["text.parquet", TEXT, "is not a Parquet file"],
    ["text.hdf5", TEXT, "cannot be read as HDF5: file signature not found"],
  ])("%s is refused by its name and its fault, and leaves nothing", async (name, content, fault) => {
    const [path, folder] = [save(name, content), newFolder()];
    const error: unknown = await load(path, { folder }).catch((thrown: unknown) => thrown);
    expect(error).toMatchObject({ code: "invalid", message: expect.stringContaining(fault) });
    expect(String(error)).toContain(path);
    expect(readdirSync(folder)).toEqual([]);
  });

  it("may have a zero vector under another metric than the cosine", async () => {
    await expect(load(save("zero.fvecs", withRow7(0, 0, 0, 0)), { metric: "dot" })).resolves.toMatchObject({
      metric: "dot",
    });
  });

  it("is told from a missing file, a folder, and a column that cannot exist", async () => {
    await expect(load(join(newFolder(), "gone.npy"))).rejects.toThrow("there is no such file");
    await expect(load(newFolder())).rejects.toThrow("is a folder");
    await expect(load(save("rows.fvecs", fvecs(ROWS)), { column: "v" })).rejects.toThrow("has no columns");
  });
});
