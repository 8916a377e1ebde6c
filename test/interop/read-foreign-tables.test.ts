import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { findDataset } from "../../bench/datasets/find-dataset.js";
import type { JsonObject } from "../../src/base/json.js";
import type { ByteRange } from "../../src/storage/store.js";
import type { OpenTable } from "../../src/tables/open-table.js";
import type { PinnedTable } from "../../src/tables/pinned-table.js";
import { mappingByName } from "../../src/tables/scan/parquet/name-mapping.js";
import { readParquetRows, type RowRequest } from "../../src/tables/scan/parquet/read-rows.js";
import { pinIceberg } from "../../src/tables/scan/pin-iceberg.js";
import type { NestedField } from "../../src/tables/schema.js";
import { avroCodecOf, openFolderTable } from "./support/folder-table.js";
import { inOrder, plainRow, plainRowsOf } from "./support/plain-rows.js";
import { runPython } from "./support/python.js";

/** The live rows of each snapshot, as the tables' notes count them. One names a manifest list that its origin lost. */
const REAL_TABLES: [name: string, counts: (number | "missing")[]][] = [
  ["position-deletes", [21, 20, 20]],
  ["rename-column", [4]],
  ["equality-deletes", [4, "missing", 2, 1, 3, 2]],
  ["partition-evolution", [2, 6]],
  ["column-defaults", [2, 3]],
];
const FILES = [
  "none",
  "snappy",
  "gzip",
  "zstd",
  "lz4",
  "brotli",
  "plain",
  "dictionary-overflow",
  "version-2",
  "delta",
  "delta-version-2",
  "byte-stream-split",
  "int96",
  "checksums",
  "units",
  "duckdb-V1",
  "duckdb-V2",
];

interface Theirs {
  readonly rows: JsonObject[];
  readonly tables: Record<string, JsonObject[][]>;
  readonly scans: (JsonObject[] | string)[];
}

const folder = mkdtempSync(join(tmpdir(), "serac-test-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));
const realSnapshots: { name: string; pinned: PinnedTable }[] = [];
let theirs: Theirs;
let fields: readonly NestedField[];

function everySnapshotOf(table: OpenTable): PinnedTable[] {
  return table.metadata.snapshots.map((snapshot) => pinIceberg(table, { snapshotId: String(snapshot["snapshot-id"]) }));
}

beforeAll(async () => {
  const root = findDataset(
    "iceberg",
    REAL_TABLES.map(([name]) => name),
  );
  const scans = [];
  for (const [name] of REAL_TABLES) {
    const location = join(root, name);
    const table = await openFolderTable(location);
    const version = basename(table.metadataLocation, ".metadata.json").replace(/^v/, "");
    for (const pinned of everySnapshotOf(table)) {
      realSnapshots.push({ name, pinned });
      scans.push({ location, recorded: table.metadata.location, version, snapshot: pinned.snapshotId });
    }
  }
  theirs = await runPython<Theirs>("foreign_tables.py", { folder, scans });
  ({ fields } = everySnapshotOf(await openFolderTable(join(folder, "db", "v2")))[0]!);
});

describe("a real table", () => {
  it.each(REAL_TABLES)("%s has DuckDB's rows at every snapshot", async (name, counts) => {
    const found: (number | "missing")[] = [];
    for (const [i, { pinned }] of [...realSnapshots.entries()].filter(([, one]) => one.name === name)) {
      const duckdb = theirs.scans[i]!;
      if (counts[found.length] === "missing") {
        const objectKey = expect.stringContaining(`snap-${pinned.snapshotId}`);
        await expect(pinned.plan()).rejects.toMatchObject({ code: "corrupt", objectKey });
        found.push("missing");
        continue;
      }
      const rows = await plainRowsOf(pinned);
      expect(rows).toEqual(typeof duckdb === "string" ? duckdb : inOrder(duckdb));
      found.push(rows.length);
    }
    expect(found).toEqual(counts);
  });
});

describe("a table that PyIceberg wrote", () => {
  it.each([
    ["v1", "deflate"],
    ["v2", "zstandard"],
  ])("in %s, with %s manifests, has PyIceberg's rows at every snapshot", async (name, codec) => {
    const table = await openFolderTable(join(folder, "db", name));
    expect(await avroCodecOf(table)).toBe(codec);
    const ours = await Promise.all(everySnapshotOf(table).map((pinned) => plainRowsOf(pinned)));
    expect(ours).toEqual(theirs.tables[name]!.map(inOrder));
    expect(ours.map((rows) => rows.length)).toEqual([20, 25, 23]);
  });
});

describe("a Parquet file", () => {
  const bytesOf = (name: string): Buffer => readFileSync(join(folder, `${name}.parquet`));

  async function rowsIn(bytes: Buffer, request: Partial<RowRequest> = {}): Promise<JsonObject[]> {
    const read = async ({ offset, length }: ByteRange): Promise<Buffer> => bytes.subarray(offset, offset + length);
    const source = { path: "f", sizeBytes: bytes.length, read };
    const rows: JsonObject[] = [];
    for await (const { positions, columns } of readParquetRows(source, {
      fields,
      nameMapping: mappingByName(fields),
      ...request,
    })) {
      positions.forEach((_, row) =>
        rows.push(
          plainRow(
            fields,
            columns.map((cells) => cells[row]!),
          ),
        ),
      );
    }
    return rows;
  }

  it.each(FILES)("written as %s has the rows that were written", async (name) => {
    expect(await rowsIn(bytesOf(name))).toEqual(theirs.rows);
  });

  it.each(["none", "delta"])("written as %s is pruned by the exact bounds of a decimal", async (name) => {
    const fieldId = fields.find((field) => field.name === "d18")!.id;
    const pruning = { fields, filter: { kind: "in", fieldId, values: [10n ** 18n - 1n - 120n] } } as const;
    expect(await rowsIn(bytesOf(name), { pruning })).toEqual(theirs.rows.slice(120));
  });

  it("is corrupt if a page fails its checksum", async () => {
    const bytes = bytesOf("checksums");
    bytes.write("9", bytes.indexOf("é😀é😀2") + 12);
    await expect(rowsIn(bytes)).rejects.toThrow('"f" has a damaged column "text": a page fails its checksum');
  });

  it("is refused without field ids or a name mapping, and when it is encrypted", async () => {
    await expect(rowsIn(bytesOf("none"), { nameMapping: undefined })).rejects.toThrow("schema.name-mapping.default");
    await expect(rowsIn(Buffer.concat([bytesOf("none").subarray(0, -1), Buffer.from("E")]))).rejects.toThrow(
      "encryption",
    );
  });
});
