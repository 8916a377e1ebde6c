import { describe, expect, it, vi } from "vitest";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { PartitionValue, Transform } from "../../src/tables/partition.js";
import { MAX_MANIFEST_ENTRIES, SMALL_MANIFESTS_TO_MERGE } from "../../src/tables/revise-manifests.js";
import { type AddedFile, currentSnapshot, defaultSpec } from "../../src/tables/table.js";
import { KEY, optional, TestTable, VECTOR } from "./test-table.js";

const [AT, PRICE, COUNT, ODD] = [4, 5, 6, 7];
const FIELDS = [
  KEY,
  VECTOR,
  optional(AT, "at", "timestamptz"),
  optional(PRICE, "price", "decimal(4, 2)"),
  optional(COUNT, "count", "int"),
  optional(ODD, "__proto__", "long"),
];

function partitionedBy(...terms: [number, Transform][]): Promise<TestTable> {
  const partitionBy = terms.map(([sourceId, transform]) => ({ sourceId, transform }));
  return TestTable.create(new MemoryStore(), FIELDS, "t", partitionBy);
}

function file(name: string, partition?: PartitionValue[], content: AddedFile["content"] = "data"): AddedFile {
  return { key: `t/${name}`, content, partition, metrics: { recordCount: 1, fileSizeBytes: 1, columns: [] } };
}

const hex = (text: string): Buffer => Buffer.from(text, "hex");
const invalid = (text: string): object => ({ code: "invalid", message: expect.stringContaining(text) });

describe("a partitioned table", () => {
  it("has an unpartitioned spec, and a default one with named and numbered fields", async () => {
    const table = await partitionedBy(
      [AT, "month"],
      [KEY.id, "bucket[8]"],
      [KEY.id, "truncate[2]"],
      [COUNT, "identity"],
    );
    const fields = [
      { "source-id": AT, "field-id": 1000, name: "at_month", transform: "month" },
      { "source-id": KEY.id, "field-id": 1001, name: "key_bucket_8", transform: "bucket[8]" },
      { "source-id": KEY.id, "field-id": 1002, name: "key_trunc_2", transform: "truncate[2]" },
      { "source-id": COUNT, "field-id": 1003, name: "count", transform: "identity" },
    ];
    expect(table.version.metadata).toMatchObject({
      "partition-specs": [
        { "spec-id": 0, fields: [] },
        { "spec-id": 1, fields },
      ],
      "default-spec-id": 1,
      "last-partition-id": 1003,
    });
  });

  it.each<[string, [number, Transform][]]>([
    ["field id 99", [[99, "identity"]]],
    ["holds list of float", [[VECTOR.id, "identity"]]],
    ["cannot be partitioned by hour", [[COUNT, "hour"]]],
    ['"bucket[0]" is no partition transform', [[COUNT, "bucket[0]"]]],
    [
      "both year and day",
      [
        [AT, "year"],
        [AT, "day"],
      ],
    ],
  ])("is refused: %s", async (message, terms) => {
    await expect(partitionedBy(...terms)).rejects.toMatchObject(invalid(message));
  });

  it("gives up a partition field's name to a later column, but never its source column", async () => {
    const table = await partitionedBy([AT, "day"]);
    await table.commit({ fields: [...FIELDS, optional(20, "At_day", "string")] });
    expect(defaultSpec(table.version.metadata).fields).toMatchObject([{ "field-id": 1000, name: "at_day_" }]);
    await expect(table.commit({ fields: [KEY] })).rejects.toMatchObject(invalid(`partitioned by field id ${AT}`));
  });

  it.each<[string, PartitionValue[]]>([
    ["has 1 partition values; its table needs 2", [1]],
    ['"count" holds int, but is given "1"', ["1", "1"]],
    ['"at" holds timestamptz, but is given 1', [1, 1]],
    ['is given "soon"', [1, "soon"]],
  ])("refuses a file's partition and writes nothing: %s", async (message, partition) => {
    const table = await partitionedBy([COUNT, "identity"], [AT, "identity"]);
    const put = vi.spyOn(table.context.store, "put");
    await expect(table.commit({ added: [file("a", partition)] })).rejects.toMatchObject(invalid(message));
    expect(put).not.toHaveBeenCalled();
  });

  it("lists a file as unpartitioned if truncation took it below its type's range", async () => {
    const table = await partitionedBy([ODD, "truncate[10]"], [PRICE, "truncate[10]"], [COUNT, "truncate[10]"]);
    const rows = [
      { ["__proto__"]: -(2n ** 63n) },
      { ["__proto__"]: 0, price: -9999n },
      { ["__proto__"]: 0, count: -(2 ** 31) },
    ];
    await table.commit({ added: rows.map((row, i) => file(`f${i}`, table.partitionOf(row))) });
    expect(await table.manifests()).toMatchObject([{ partition_spec_id: 0, added_files_count: 3 }]);
  });

  it.each<[Transform, number]>([
    ["month", 0],
    ["day", 0],
    ["year", 1],
    ["hour", 1],
  ])("lists a %s before 1970 under spec %i, where DuckDB finds it", async (transform, specId) => {
    const table = await partitionedBy([AT, transform]);
    await table.commit({ added: [file("a", [-1]), file("d", [-1], "position-deletes")] });
    expect((await table.manifests()).map((manifest) => manifest.partition_spec_id)).toEqual([specId, specId]);
  });

  it("keeps specs, partitions and their summaries through removals and merges", async () => {
    const table = await partitionedBy([ODD, "identity"], [PRICE, "identity"], [KEY.id, "identity"]);
    const lowest = ["-9223372036854775808", "-129", null];
    await table.commit({ added: [file("low", lowest), file("gone", ["7", "9999", "x"]), file("rest")] });
    await table.commit({ added: [file("d1", lowest, "position-deletes"), file("d0", undefined, "position-deletes")] });
    expect(currentSnapshot(table.version.metadata)!.summary["changed-partition-count"]).toBe("2");
    const before = await table.entries();
    await table.commit({ removedKeys: ["t/gone"] });
    for (let i = 0; i < SMALL_MANIFESTS_TO_MERGE; i++)
      await table.commit({ added: [file(`f${i}`, [`${i}`, "5", null])] });

    expect(await table.manifests()).toMatchObject([
      { content: 1, partition_spec_id: 0, partitions: [] },
      { content: 1, partition_spec_id: 1 },
      { content: 0, partition_spec_id: 0, partitions: [] },
      {
        content: 0,
        partition_spec_id: 1,
        partitions: [
          { contains_null: false, lower_bound: hex("0000000000000080"), upper_bound: hex("0f00000000000000") },
          { contains_null: false, lower_bound: hex("ff7f"), upper_bound: hex("05") },
          { contains_null: true, lower_bound: null, upper_bound: null },
        ],
      },
    ]);
    const { data_file } = (await table.entries()).get("t/low")!;
    expect(data_file).toEqual(before.get("t/low")!.data_file);
    expect(Object.values(data_file.partition)).toEqual([-(2n ** 63n), hex("ff7f"), null]);
  });

  it("spreads thousands of files over manifests by partition, and rewrites one to remove a file", async () => {
    const table = await partitionedBy([COUNT, "identity"]);
    const count = 4 * MAX_MANIFEST_ENTRIES;
    await table.commit({ added: Array.from({ length: count }, (_, i) => file(`f${i}`, [i % 4])) });
    const ranges = (await table.manifests()).map(({ partitions }) => partitions![0]!);
    expect(ranges.map(({ lower_bound, upper_bound }) => `${lower_bound![0]}-${upper_bound![0]}`).join()).toBe(
      "0-0,1-1,2-2,3-3",
    );

    const [get, put] = [vi.spyOn(table.context.store, "get"), vi.spyOn(table.context.store, "put")];
    const manifestsIn = (calls: [string, ...unknown[]][]): number =>
      calls.filter(([key]) => /-m\d\.avro$/.test(key)).length;
    await table.commit({ added: [file("new", [2])] });
    expect([manifestsIn(get.mock.calls), manifestsIn(put.mock.calls)]).toEqual([0, 1]);
    await table.commit({ removedKeys: ["t/f7"] });
    expect(manifestsIn(put.mock.calls)).toBe(2);
    expect((await table.liveKeys()).size).toBe(count);
  });
});
