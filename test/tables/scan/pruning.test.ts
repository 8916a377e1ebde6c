import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { compareUtf8 } from "../../../src/base/utf8-order.js";
import type { Cell } from "../../../src/tables/cell.js";
import {
  isValidSource,
  isWideType,
  partitionValueOf,
  resultTypeOf,
  type Transform,
} from "../../../src/tables/partition.js";
import type { FileFilter } from "../../../src/tables/pinned-table.js";
import type { PrimitiveValue } from "../../../src/tables/primitive-value.js";
import { fileMatcher } from "../../../src/tables/scan/file-matcher.js";
import type { PrimitiveType } from "../../../src/tables/schema.js";
import { BuiltTable, field, firstColumnOf, rowsOf, struct } from "./built-table.js";

const DAY = 86_400_000_000n;
const ID = field(1, "id", "int");
const VALUE_ID = 2;

const VALUES: [PrimitiveType, PrimitiveValue[]][] = [
  ["int", [-(2 ** 31), -11, -10, -1, 0, 1, 9, 10, 2 ** 31 - 1]],
  ["long", [-(2n ** 63n), -(2n ** 31n), -1n, 0n, 10n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 1n]],
  ["double", [-Infinity, -1.5, -0, 0, 2, Infinity, NaN]],
  ["float", [-0, 0, 0.5, NaN]],
  ["boolean", [false, true]],
  ["decimal(9, 2)", [-1001n, -1n, 0n, 127n, 128n, 1000n]],
  ["decimal(30, 2)", [-(10n ** 25n), -129n, 0n, 255n, 10n ** 25n, 10n ** 25n + 1n]],
  ["date", [-366, -365, -1, 0, 30, 31, 365]],
  ["timestamptz", [-365n * DAY, -DAY - 1n, -DAY, -1n, 0n, DAY / 24n, DAY - 1n, DAY, 31n * DAY]],
  ["time", [0n, 1n, DAY - 1n]],
  ["string", ["", "a", "ab", "abc", "b", "\uffff", "😀", "😀a", `${"é".repeat(70)}a`, `${"é".repeat(70)}b`]],
  ["binary", ["", "00", "7f", "80", "8000ff", "ff"]],
];
const TRANSFORMS: Transform[] = [
  "identity",
  "void",
  "bucket[3]",
  "truncate[2]",
  "truncate[10]",
  "year",
  "month",
  "day",
  "hour",
];

function filtersOver(values: PrimitiveValue[]): fc.Arbitrary<FileFilter> {
  const value = fc.constantFrom(...values.filter((one) => !Number.isNaN(one)));
  const bound = fc.option(fc.record({ value, inclusive: fc.boolean() }), { nil: undefined, freq: 2 });
  const fieldId = VALUE_ID;
  const prefixes = values.some((one) => one === "abc")
    ? [value.map((prefix): FileFilter => ({ kind: "prefix", fieldId, prefix: String(prefix) }))]
    : [];
  const leaf = fc.oneof(
    fc.constantFrom("null", "notNull", "nan").map((kind): FileFilter => ({ kind, fieldId })),
    fc.array(value, { maxLength: 3 }).map((values): FileFilter => ({ kind: "in", fieldId, values })),
    fc.tuple(bound, bound).map(([low, high]): FileFilter => ({ kind: "range", fieldId, low, high })),
    ...prefixes,
  );
  return fc.oneof(leaf, fc.record({ kind: fc.constantFrom("and", "or"), operands: fc.array(leaf, { maxLength: 2 }) }));
}

/** What `FileFilter` promises, said of one value. */
function meets(filter: FileFilter, value: PrimitiveValue | null): boolean {
  if ("operands" in filter)
    return filter.operands[filter.kind === "and" ? "every" : "some"]((one) => meets(one, value));
  if (filter.kind === "null" || filter.kind === "notNull") return (value === null) === (filter.kind === "null");
  if (value === null || Number.isNaN(value)) return filter.kind === "nan" && value !== null;
  const against = (other: PrimitiveValue): number =>
    typeof value === "string" ? compareUtf8(value, String(other)) : Number(value > other) - Number(value < other);
  if (filter.kind === "in") return filter.values.some((other) => against(other) === 0);
  if (filter.kind === "prefix") return String(value).startsWith(filter.prefix);
  if (filter.kind !== "range") return false;
  const { low, high } = filter;
  return (
    (!low || against(low.value) > -Number(low.inclusive)) && (!high || against(high.value) < Number(high.inclusive))
  );
}

/** As Java computes it, overflow and all. */
function partitionOf(transform: Transform, type: PrimitiveType, value: PrimitiveValue | null): PrimitiveValue | null {
  const result = partitionValueOf(transform, type, value);
  if (result === null) return null;
  if (isWideType(resultTypeOf(transform, type)))
    return type === "long" ? BigInt.asIntN(64, BigInt(result)) : BigInt(result);
  return type === "int" ? Number(result) | 0 : result;
}

describe("pruning", () => {
  it.each(VALUES)("never loses a row of a %s column, under any transform", async (type, values) => {
    const table = new BuiltTable([ID, field(VALUE_ID, "value", type)]);
    const all: (PrimitiveValue | null)[] = [];
    for (const [seed, transform] of TRANSFORMS.filter((one) => isValidSource(one, type)).entries()) {
      table.partitionBy([VALUE_ID, transform]);
      const files = new Map<string, { partition: PrimitiveValue | null; rows: Cell[][] }>();
      for (const value of [...values, null, ...fc.sample(fc.constantFrom(null, ...values), { seed, numRuns: 4 })]) {
        const partition = partitionOf(transform, type, value);
        const key = Object.is(partition, -0) ? "-0" : `${typeof partition} ${partition}`;
        if (!files.has(key)) files.set(key, { partition, rows: [] });
        files.get(key)!.rows.push([all.push(value) - 1, value]);
      }
      const written = await Promise.all(
        [...files.values()].map(({ partition, rows }) => table.data(rows, { partition: [partition], rowGroupRows: 2 })),
      );
      while (written.length > 0) await table.commit(...written.splice(0, 2));
    }
    let passedOver = 0;
    const property = fc.asyncProperty(filtersOver(values), async (filter) => {
      const found = new Set(await firstColumnOf(table.pin(), filter));
      expect(all.filter((value, id) => meets(filter, value) && !found.has(id))).toEqual([]);
      passedOver += all.length - found.size;
    });
    await fc.assert(property, { seed: 6, numRuns: 30 });
    expect(passedOver).toBeGreaterThan(5 * all.length);
  });

  it("reads only the data and delete manifests that can match, and each only once", async () => {
    const at = field(2, "at", "timestamptz");
    const table = new BuiltTable([ID, at]).partitionBy([at.id, "day"]);
    for (let day = 0; day < 10; day++) {
      const rows = [0, 1].map((i) => [10 * day + i, BigInt(day) * DAY + 5n]);
      const data = await table.data(rows, { partition: [day] });
      await table.commit(data, await table.positionDeletes([[data, 0]], { partition: [day] }));
    }
    const [low, high] = [
      { value: 3n * DAY, inclusive: true },
      { value: 4n * DAY, inclusive: false },
    ];
    const filter: FileFilter = { kind: "range", fieldId: at.id, low, high };
    expect(await table.pin().plan(filter)).toMatchObject({ manifests: { total: 20, read: 2 }, totalFiles: 10 });
    expect(table.reads).toHaveLength(3);
    expect(await firstColumnOf(table.pin(), filter)).toEqual([31]);
    // The manifest list again, the delete file and the data file.
    expect(table.reads).toHaveLength(6);
  });

  it("passes over files by their bucket and their truncated value, where they have no bounds", async () => {
    const name = field(2, "name", "string");
    const table = new BuiltTable([ID, name]).partitionBy([ID.id, "bucket[16]"], [name.id, "truncate[2]"]);
    const listed = { lower_bounds: null, upper_bounds: null };
    const files = ["aax", "abx", "bax"].map((text, id) =>
      table.data([[id + 1, text]], { partition: [partitionOf("bucket[16]", "int", id + 1), text.slice(0, 2)], listed }),
    );
    await table.commit(...(await Promise.all(files)));
    const count = async (filter: FileFilter): Promise<number> => (await table.pin().plan(filter)).tasks.length;
    expect(await count({ kind: "in", fieldId: ID.id, values: [3] })).toBe(1);
    expect(await count({ kind: "prefix", fieldId: name.id, prefix: "a" })).toBe(2);
    expect(await count({ kind: "prefix", fieldId: name.id, prefix: "abz" })).toBe(1);
    expect(await count({ kind: "null", fieldId: name.id })).toBe(0);
  });

  it("passes over row groups, also by a column that is not read and has since been widened", async () => {
    const table = new BuiltTable([ID, field(2, "n", "int")]);
    await table.commit(
      await table.data(
        Array.from({ length: 9 }, (_, i) => [i, 10 * i]),
        { rowGroupRows: 3 },
      ),
    );
    table.evolve([ID, field(2, "n", "long")]);
    expect(await firstColumnOf(table.pin(), { kind: "in", fieldId: 2, values: [40n] })).toEqual([3, 4, 5]);
    expect((await table.pin().plan({ kind: "in", fieldId: 2, values: [81n] })).tasks).toEqual([]);
  });

  it("keeps a file by a transform that it does not know, a slot that the tuple lacks, or bounds that it cannot trust", async () => {
    const table = new BuiltTable([ID, field(2, "x", "double")]).partitionBy([ID.id, "identity"]);
    const { file } = await table.data([[1, 1]], { partition: [1] });
    const bare = { ...file, lower_bounds: null, upper_bounds: null };
    const isSeven = fileMatcher(table.partitionBy([ID.id, "zorder"]).metadata, {
      kind: "in",
      fieldId: ID.id,
      values: [7],
    });
    expect(isSeven.file(1, bare)).toBe(false);
    expect(isSeven.file(1, { ...bare, partition: { p1000: null } })).toBe(false);
    expect(isSeven.file(1, { ...bare, partition: {} })).toBe(true);
    expect(isSeven.file(2, { ...bare, partition: { p1001: 1 } })).toBe(true);

    const xIsSeven = fileMatcher(table.metadata, { kind: "in", fieldId: 2, values: [7] });
    const nan = [{ key: 2, value: Buffer.from(Float64Array.of(NaN).buffer) }];
    expect([xIsSeven.file(0, file), xIsSeven.file(0, { ...file, lower_bounds: nan })]).toEqual([false, true]);
  });

  it("finds a NaN partition in a manifest that claims to have none, as DuckDB's do", async () => {
    const table = new BuiltTable([ID, field(2, "x", "float")]).partitionBy([2, "identity"]);
    await table.commit(await table.data([[1, NaN]], { partition: [NaN] }));
    const nan = Buffer.from(Float32Array.of(NaN).buffer);
    const partitions = [{ contains_null: false, contains_nan: false, lower_bound: nan, upper_bound: nan }];
    table.manifests = [{ ...table.manifests[0]!, partitions }];
    await table.commit();
    expect(await rowsOf(table.pin(), { kind: "nan", fieldId: 2 })).toEqual([[1, NaN]]);
  });

  it("finds the nulls of a field whose struct is null, though the manifest counts none", async () => {
    const table = new BuiltTable([ID, field(2, "s", struct(field(3, "x", "double")))]);
    await table.commit(
      await table.data(
        [
          [1, null],
          [2, [1]],
        ],
        { listed: { null_value_counts: [{ key: 3, value: 0 }] } },
      ),
    );
    expect(await rowsOf(table.pin(), { kind: "null", fieldId: 3 })).toContainEqual([1, null]);
  });

  it("keeps a time before 1970 that an old writer put into the next partition", async () => {
    const table = new BuiltTable([ID, field(2, "at", "timestamp")]).partitionBy([2, "day"]);
    await table.commit(await table.data([[1, -1n]], { partition: [0] }));
    expect(await firstColumnOf(table.pin(), { kind: "in", fieldId: 2, values: [-1n] })).toEqual([1]);
    expect(
      await firstColumnOf(table.pin(), { kind: "range", fieldId: 2, high: { value: 0n, inclusive: false } }),
    ).toEqual([1]);
  });
});
