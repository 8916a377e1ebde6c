import { describe, expect, it } from "vitest";
import { BatchCache } from "../../../src/query/tables/batch-cache.js";
import type { FileFilter } from "../../../src/tables/pinned-table.js";
import { BuiltTable, field, rowsOf } from "../../tables/scan/built-table.js";

const FIELDS = [field(1, "id", "int"), field(2, "name", "string")];
const rows = (count: number, name = "x") => Array.from({ length: count }, (_, id) => [id, name]);

/** Gives the rows, and how many data files were fetched for them. */
async function read(cache: BatchCache, table: BuiltTable, filter?: FileFilter) {
  table.reads.length = 0;
  const found = await rowsOf(cache.over("t", table.pin(), 2), filter);
  return { found, fetched: table.reads.filter(({ path }) => path.endsWith(".parquet")).length };
}

describe("the cache of a lookup's columns", () => {
  it("serves other filters, and after a commit reads only what changed", async () => {
    const [cache, table] = [new BatchCache(), new BuiltTable(FIELDS)];
    const [first, second] = [await table.data(rows(4), { rowGroupRows: 1 }), await table.data([[9, "y"]])];
    await table.commit(first, second);
    await read(cache, table, { kind: "in", fieldId: 1, values: [0, 9] });
    expect(await read(cache, table)).toEqual({ found: [...rows(4), [9, "y"]], fetched: 0 });

    await table.commit(await table.positionDeletes([[second, 0]]));
    expect(await read(cache, table)).toEqual({ found: rows(4), fetched: 2 });
    table.evolve([field(1, "id", "long"), FIELDS[1]!]);
    expect((await read(cache, table)).found[1]).toEqual([1n, "x"]);
  });

  it.each([
    ["has too many rows", rows(2000)],
    ["turns out too large", rows(100, "x".repeat(1000))],
  ])("keeps nothing of a table that %s", async (_, all) => {
    const [cache, table] = [new BatchCache(100_000), new BuiltTable(FIELDS)];
    await table.commit(await table.data(all, { rowGroupRows: 40 }));
    for (let pass = 0; pass < 2; pass++) expect(await read(cache, table)).toEqual({ found: all, fetched: 1 });
  });
});
