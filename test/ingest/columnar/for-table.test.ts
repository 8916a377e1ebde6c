import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import type { JsonObject } from "../../../src/base/json.js";
import { recordsOf } from "../../../src/ingest/formats/read-records.js";
import { loadArrow, loadParquetWasm } from "../../../src/tables/parquet/libraries.js";
import { testFolder } from "../../support/engines.js";

const arrow = loadArrow();

function sample(): Uint8Array {
  const entry = new arrow.Struct<{ key: InstanceType<typeof arrow.Utf8>; value: InstanceType<typeof arrow.Utf8> }>([
    new arrow.Field("key", new arrow.Utf8(), false),
    new arrow.Field("value", new arrow.Utf8(), true),
  ]);
  const labels = new Map(Object.entries({ a: "x", b: null }));
  const table = new arrow.Table({
    raw: arrow.vectorFromArray([Uint8Array.of(0, 255)], new arrow.Binary()),
    digest: arrow.vectorFromArray([new Uint8Array(16).fill(1)], new arrow.FixedSizeBinary(16)),
    labels: arrow.vectorFromArray([labels], new arrow.Map_(new arrow.Field("entries", entry, false))),
  });
  return arrow.tableToIPC(table, "stream");
}

it.each(["arrow", "parquet"])("gives a table the binaries and the maps' nulls of a file in %s", async (format) => {
  const { Table, writeParquet } = loadParquetWasm();
  const path = join(testFolder(), `rows.${format}`);
  writeFileSync(path, format === "arrow" ? sample() : writeParquet(Table.fromIPCStream(sample())));
  const read = async (forTable: boolean): Promise<JsonObject[]> => {
    const rows: JsonObject[] = [];
    for await (const records of recordsOf({ path, files: [path] }, { knownNames: [], forTable })) {
      rows.push(...records.map(({ fields }) => fields));
    }
    return rows;
  };
  expect(await read(true)).toEqual([{ raw: "00ff", digest: "01".repeat(16), labels: { a: "x", b: null } }]);
  await expect(read(false)).rejects.toThrow("binary");
});
