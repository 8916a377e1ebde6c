import { describe, expect, it } from "vitest";
import type { Json } from "../../../src/base/json.js";
import { decodeAvroFile, encodeAvroFile } from "../../../src/tables/avro/container.js";
import type { Cell } from "../../../src/tables/cell.js";
import { type DataFile, decodeManifestPaths } from "../../../src/tables/manifest.js";
import { encodeManifestList } from "../../../src/tables/manifest-list.js";
import type { SnapshotChoice } from "../../../src/tables/scan/pin-iceberg.js";
import type { IcebergType } from "../../../src/tables/schema.js";
import { BuiltTable, field, firstColumnOf, list, rowsOf, struct } from "./built-table.js";

const ID = field(1, "id", "int");

describe("a pinned table", () => {
  async function withHistory(): Promise<BuiltTable> {
    const table = new BuiltTable([ID]);
    for (const id of [1, 2, 3]) await table.commit(await table.data([[id]]));
    const { metadata } = table.evolve([{ ...ID, name: "renamed" }]);
    metadata.refs.tagged = { "snapshot-id": 1n, type: "tag" };
    metadata.refs.side = { "snapshot-id": 3n, type: "branch" };
    // A rollback.
    metadata["current-snapshot-id"] = metadata.refs.main!["snapshot-id"] = 2n;
    metadata["snapshot-log"].push({ "snapshot-id": 2n, "timestamp-ms": 9000 });
    return table;
  }

  it.each<[SnapshotChoice, number[], string]>([
    [{}, [1, 2], "renamed"],
    [{ ref: "main" }, [1, 2], "renamed"],
    [{ ref: "side" }, [1, 2, 3], "renamed"],
    [{ ref: "tagged" }, [1], "id"],
    [{ snapshotId: "2" }, [1, 2], "id"],
    [{ snapshotId: "2", schemaId: 1 }, [1, 2], "renamed"],
    [{ asOfMs: 1000 }, [1], "id"],
    [{ asOfMs: 8999 }, [1, 2, 3], "id"],
    [{ asOfMs: 9000 }, [1, 2], "id"],
    [{ ref: "side", asOfMs: 9000 }, [1, 2, 3], "id"],
    [{ ref: "side", asOfMs: 2999 }, [1, 2], "id"],
  ])("at %o has the rows %j under the name %s", async (choice, ids, name) => {
    const table = await withHistory();
    const pinned = table.pin(choice);
    expect(table.reads).toEqual([]);
    expect(await firstColumnOf(pinned)).toEqual(ids);
    expect(pinned).toMatchObject({
      fields: [{ name }],
      snapshotId: String(ids.length),
      committedAtMs: 1000 * ids.length,
    });
  });

  it.each<[SnapshotChoice, string, string]>([
    [{ ref: "constructor" }, "not_found", 'no branch or tag "constructor"'],
    [{ snapshotId: "7" }, "not_found", "no snapshot 7"],
    [{ snapshotId: "0x1" }, "invalid", "no snapshot id"],
    [{ asOfMs: 999 }, "not_found", "as of 1970-01-01T00:00:00.999Z"],
    [{ asOfMs: NaN }, "invalid", "no time"],
    [{ schemaId: 5 }, "not_found", "no schema 5"],
  ])("at %o is %s", async (choice, code, words) => {
    const table = await withHistory();
    expect(() => table.pin(choice)).toThrow(expect.objectContaining({ code, message: expect.stringContaining(words) }));
  });

  it("has no rows before its first snapshot", async () => {
    const pinned = new BuiltTable([ID]).pin();
    expect([pinned.snapshotId, await rowsOf(pinned)]).toEqual([undefined, []]);
  });

  it("gives no row once its files are deleted, though it has read them before", async () => {
    const table = new BuiltTable([ID]);
    const data = await table.data([[1]]);
    await table.commit(data);
    const pinned = table.pin();
    expect(await firstColumnOf(pinned)).toEqual([1]);
    for (const objectKey of [data.file.file_path, table.metadata.snapshots[0]!["manifest-list"]]) {
      await table.files.delete(objectKey);
      await expect(firstColumnOf(pinned)).rejects.toMatchObject({ code: "corrupt", objectKey });
    }
  });

  it("has the partitions of a fixed column as Avro spells them, also where they look like a length", async () => {
    const table = new BuiltTable([ID, field(2, "code", "fixed[1]")]).partitionBy([2, "identity"]);
    await table.commit(await table.data([[1, "00"]], { partition: ["00"] }));
    expect(await rowsOf(table.pin(), { kind: "in", fieldId: 2, values: ["00"] })).toEqual([[1, "00"]]);
  });

  it("has manifests whose paths can be read alone, whatever their writer named the records", async () => {
    const table = new BuiltTable([ID]);
    const data = await table.data([[1]]);
    await table.commit(data);
    const listed = table.manifests[0]!;
    const file = decodeAvroFile("m", await table.files.read(listed.manifest_path));
    const schema = file.metadata["avro.schema"]!.replace('"r2"', '"data_file"').replace('"manifest_entry"', '"entry"');
    const bytes = encodeAvroFile(schema, file, () => 0);
    expect(decodeManifestPaths("m", bytes, { ...listed, manifest_length: bytes.length })).toEqual([
      data.file.file_path,
    ]);
  });

  it("names a manifest that is missing, and reads it when it is back", async () => {
    const table = new BuiltTable([ID]);
    await table.commit(await table.data([[1]]));
    const objectKey = table.manifests[0]!.manifest_path;
    const bytes = await table.files.read(objectKey);
    await table.files.delete(objectKey);
    await expect(table.pin().plan()).rejects.toMatchObject({ code: "corrupt", objectKey });
    await table.files.write(objectKey, bytes);
    expect(await firstColumnOf(table.pin())).toEqual([1]);
  });

  it.each([
    ["total-data-files", 0, "lists 0 files; its snapshot has 1"],
    ["added-delete-files", 1, "lists no delete files"],
  ])("sees by %s that its manifest list was cut short", async (total, kept, words) => {
    const table = new BuiltTable([ID]);
    const data = await table.data([[1]]);
    await table.commit(data, await table.positionDeletes([[data, 0]]));
    const snapshot = table.metadata.snapshots[0]!;
    snapshot.summary[total] = "1";
    await table.files.write(
      snapshot["manifest-list"],
      encodeManifestList(snapshot, table.manifests.slice(0, kept), () => 0),
    );
    await expect(table.pin().plan()).rejects.toThrow(words);
  });
});

describe("a column that a file lacks", () => {
  async function cellOf(type: IcebergType, json: Json): Promise<Cell> {
    const table = new BuiltTable([ID]);
    await table.commit(await table.data([[1]]));
    return (await firstColumnOf(table.evolve([field(2, "added", type, { "initial-default": json })]).pin()))[0]!;
  }

  it.each<[IcebergType, Json, Cell]>([
    ["long", 2n ** 63n - 1n, 2n ** 63n - 1n],
    ["long", 0, 0n],
    ["boolean", false, false],
    ["float", 0.1, Math.fround(0.1)],
    ["double", "NaN", NaN],
    ["decimal(9, 2)", "-14.20", -1420n],
    ["date", "1969-12-31", -1],
    ["time", "00:00:01.000002", 1_000_002n],
    ["timestamptz", "1970-01-01T00:00:00.000003+00:00", 3n],
    ["timestamp_ns", "1969-12-31T23:59:59.999999998", -2n],
    ["binary", "00FF", "00ff"],
    ["unknown", null, null],
    [list(3, "int"), [1, null], [1, null]],
    [struct(field(3, "x", "int", { "initial-default": 7 }), field(4, "y", "int")), {}, [7, null]],
    [struct(field(3, "x", "int", { "initial-default": 7 })), null, null],
    [
      { type: "map", "key-id": 3, key: "string", "value-id": 4, value: "long", "value-required": true },
      { keys: ["a"], values: [1] },
      [["a", 1n]],
    ],
  ])("has its default, for the type %j", async (type, json, cell) => {
    expect(await cellOf(type, json)).toEqual(cell);
  });

  it.each<[IcebergType, Json]>([
    ["int", "1"],
    ["date", 3],
    ["decimal(9, 2)", "0.001"],
    [list(3, "int"), ["x"]],
  ])("is refused if its default is no %j", async (type, json) => {
    await expect(cellOf(type, json)).rejects.toThrow('column "added" has the default');
  });

  it("has its identity partition's value before its default, even a null", async () => {
    const [part, inner] = [field(2, "part", "int", { "initial-default": 9 }), field(4, "inner", "string")];
    const table = new BuiltTable([ID, part, field(3, "outer", struct(inner))]);
    const unpartitioned = await table.data([[1]], { fields: [ID] });
    table.partitionBy([part.id, "identity"], [inner.id, "identity"]);
    await table.commit(
      unpartitioned,
      await table.data([[2]], { fields: [ID], partition: [5, "x"] }),
      await table.data([[3]], { fields: [ID], partition: [null, null] }),
    );
    expect(await rowsOf(table.pin())).toEqual([
      [1, 9, null],
      [2, 5, ["x"]],
      [3, null, null],
    ]);
  });
});

describe("a column that has evolved", () => {
  it("is read in its wider type", async () => {
    const typed = (...types: IcebergType[]) => types.map((type, i) => field(i + 1, `c${i}`, type));
    const table = new BuiltTable(typed("int", "float", "decimal(9, 2)", "date", "date"));
    await table.commit(await table.data([[-1, Math.fround(0.1), -5n, -1, 1]]));
    const pinned = table.evolve(typed("long", "double", "decimal(38, 2)", "timestamp", "timestamp_ns")).pin();
    const filter = { kind: "in", fieldId: 4, values: [-86_400_000_000n] } as const;
    expect(await rowsOf(pinned, filter)).toEqual([[-1n, Math.fround(0.1), -5n, -86_400_000_000n, 86_400_000_000_000n]]);
  });

  it("keeps its nulls and lengths when every field within it was replaced", async () => {
    const items = (inner: IcebergType, id: number) => [field(1, "items", list(2, struct(field(id, "x", inner))))];
    const table = new BuiltTable(items(list(4, "int"), 3));
    await table.commit(await table.data([[[[[1, 2, 3]], null, [[]], [null]]], [null], [[]]]));
    expect(await firstColumnOf(table.evolve(items("string", 5)).pin())).toEqual([
      [[null], null, [null], [null]],
      null,
      [],
    ]);
  });
});

describe("what cannot be read", () => {
  it.each<[Partial<DataFile>, string]>([
    [{ file_format: "ORC" }, "ORC format"],
    [{ file_format: "AVRO" }, "AVRO format"],
    [{ key_metadata: Buffer.of(1) }, "encryption"],
  ])("is refused by name: a file with %o", async (listed, words) => {
    const table = new BuiltTable([ID]);
    await table.commit(await table.data([[1]], { listed }));
    await expect(rowsOf(table.pin())).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining(words),
    });
  });

  it("is refused by name: an encrypted manifest or manifest list", async () => {
    const table = new BuiltTable([ID]);
    await table.commit(await table.data([[1]]));
    table.manifests[0]!.key_metadata = Buffer.of(1);
    await table.commit();
    table.metadata.snapshots[0]!["key-id"] = "k";
    for (const snapshotId of ["1", "2"])
      await expect(table.pin({ snapshotId }).plan()).rejects.toThrow("uses encryption");
  });

  it.each<IcebergType>(["variant", "geometry(srid:4326)", list(3, "geography")])(
    "leaves the other columns readable: %j",
    async (type) => {
      const table = new BuiltTable([ID]);
      await table.commit(await table.data([[1]]));
      const pinned = table.evolve([ID, field(2, "odd", type)]).pin();
      await expect(rowsOf(pinned)).rejects.toThrow(/column "odd" holds (variant|geo)/);
      expect(await firstColumnOf(pinned)).toEqual([1]);
    },
  );
});
