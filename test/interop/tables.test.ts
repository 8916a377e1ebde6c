import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { LocalStore } from "../../src/storage/local-store.js";
import { S3Store } from "../../src/storage/s3-store.js";
import { listAll } from "../../src/storage/store.js";
import { parseDecimalType } from "../../src/tables/decimal.js";
import { acceptsType, partitionValueOf, type Transform } from "../../src/tables/partition.js";
import { precedes, type PrimitiveValue } from "../../src/tables/primitive-value.js";
import { SMALL_MANIFESTS_TO_MERGE } from "../../src/tables/revise-manifests.js";
import type { NestedField, PrimitiveType } from "../../src/tables/schema.js";
import { reachableKeys } from "../../src/tables/table.js";
import { KEY, optional, type TestRow, TestTable, VECTOR } from "../tables/test-table.js";
import {
  readWithDuckDb,
  readWithPyIceberg,
  type Reader,
  type ReadOptions,
  type Row,
  type Scan,
  scanAll,
} from "./support/outside-readers.js";
import { runPython } from "./support/python.js";
import { startMinio } from "./support/s3-services.js";

const TITLE = optional(4, "title", "string");
const SCORE = optional(5, "score", "double");
const OPEN = optional(6, "is_open", "boolean");
const HITS = optional(7, "hits", "long");
const RATIO = optional(8, "ratio", "float");
const TAGS = optional(9, "tags", { type: "list", "element-id": 10, element: "string", "element-required": true });
const SIZES = optional(11, "sizes", { type: "list", "element-id": 12, element: "double", "element-required": true });

const rowOf = (key: string): TestRow => ({ key, vector: [key.charCodeAt(0), 0.5, -1] });
const rowsOf = (keys: string): TestRow[] => [...keys].map(rowOf);
const byKey = (rows: readonly Row[]): Row[] => rows.toSorted((a, b) => (String(a.key) < String(b.key) ? -1 : 1));

let folder: string;
let store: LocalStore;
let tableCount = 0;

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), "serac tables-"));
  store = new LocalStore(folder);
});

afterAll(async () => {
  await store.close();
  await rm(folder, { recursive: true });
});

function newTable(...fields: NestedField[]): Promise<TestTable> {
  return TestTable.create(store, [KEY, VECTOR, ...fields], `tables/t${tableCount++}`);
}

async function expectRows(table: TestTable, expected: readonly TestRow[], options?: ReadOptions): Promise<void> {
  const [pyIceberg, duckDb] = await Promise.all([
    readWithPyIceberg(table.location, options),
    readWithDuckDb(table.location, options),
  ]);
  const blank = Object.fromEntries(table.fields.map(({ name }) => [name, null]));
  const rows = byKey(expected.map((row) => ({ ...blank, ...row })));
  expect({ pyIceberg: byKey(pyIceberg), duckDb: byKey(duckDb) }).toEqual({ pyIceberg: rows, duckDb: rows });
}

describe("PyIceberg and DuckDB", () => {
  it("find no rows in a new table, nor in one whose only file was removed", async () => {
    const table = await newTable();
    await expectRows(table, []);
    const file = await table.append(rowsOf("ab"));
    await table.commit({ operation: "delete", removedKeys: [file.key] });
    await expectRows(table, []);
    await table.commit({ operation: "append" });
    await expectRows(table, []);
  });

  it("read every type exactly, over several appends", async () => {
    const table = await newTable(TITLE, SCORE, OPEN, HITS, RATIO, TAGS, SIZES);
    const rows = [
      { ...rowOf("a"), title: "\uFEFFnaïve 🧊", score: -0, is_open: true, hits: 2n ** 63n - 1n, tags: ["x", ""] },
      { ...rowOf("b"), title: "", score: NaN, is_open: false, hits: -5, ratio: 0.25, tags: [], sizes: [1.5, -2] },
      { ...rowOf("c"), score: -Infinity, sizes: [] },
      rowOf("d"),
    ];
    await table.append(rows.slice(0, 3));
    await table.append(rows.slice(3));
    await expectRows(table, rows);
  });

  it("read null for columns that were added after a file was written", async () => {
    const table = await newTable();
    await table.append(rowsOf("ab"));
    const later = { ...rowOf("c"), title: "new", tags: ["t"] };
    await table.append([later], [KEY, VECTOR, TITLE, TAGS]);
    await expectRows(table, [...rowsOf("ab"), later]);
    await expectRows(table, rowsOf("ab"), { where: "title IS NULL" });
  });

  it("apply position deletes to their own file, also when both come in one snapshot", async () => {
    const table = await newTable();
    const first = await table.append(rowsOf("abcd"));
    const second = await table.writeData(rowsOf("efg"));
    const deletes = [await table.writeDeletes(first, [0, 3]), await table.writeDeletes(second, [1])];
    await table.commit({ added: [second, ...deletes] });
    await expectRows(table, rowsOf("bceg"));
    await expectRows(table, rowsOf("ce"), { where: "key IN ('a', 'c', 'e', 'f')" });
  });

  it("follow a delete file's replacement, and forget the old one", async () => {
    const table = await newTable();
    const file = await table.append(rowsOf("abcd"));
    const old = await table.writeDeletes(file, [0]);
    await table.commit({ operation: "delete", added: [old] });
    await table.commit({ added: [await table.writeDeletes(file, [1, 2])], removedKeys: [old.key] });
    await expectRows(table, rowsOf("ad"));
  });

  it("see the same rows after a compaction, merged manifests, expiry and cleanup", async () => {
    const table = await newTable();
    const [kept, compacted] = [await table.writeData(rowsOf("abc")), await table.writeData(rowsOf("def"))];
    const [keptDeletes, spentDeletes] = [await table.writeDeletes(kept, [1]), await table.writeDeletes(compacted, [0])];
    await table.commit({ added: [kept, compacted, keptDeletes, spentDeletes] });
    const removedKeys = [compacted.key, spentDeletes.key];
    await table.commit({ operation: "replace", added: [await table.writeData(rowsOf("ef"))], removedKeys });
    await expectRows(table, rowsOf("acef"));

    const more = Array.from({ length: SMALL_MANIFESTS_TO_MERGE + 2 }, (_, i) => rowOf(`k${i}`));
    for (const row of more) await table.append([row]);
    expect((await table.manifests()).length).toBeLessThan(SMALL_MANIFESTS_TO_MERGE / 2);
    expect(await table.expire(++table.nowMs)).toBe(true);
    const needed = await reachableKeys(table.context, table.version);
    for await (const { key } of listAll(store, `${table.context.prefix}/`)) {
      if (!needed.has(key)) await store.delete(key);
    }
    expect(await store.get(compacted.key)).toBeUndefined();
    await expectRows(table, [...rowsOf("acef"), ...more]);
  });

  it("read a table with deletes from S3", async () => {
    const minio = await startMinio();
    onTestFinished(() => minio.stop());
    await minio.createBucket("lake");
    const s3 = new S3Store({ bucket: "lake", prefix: "serac", endpoint: minio.endpoint });
    onTestFinished(() => s3.close());
    const table = await TestTable.create(s3, [KEY, VECTOR]);
    const file = await table.append(rowsOf("abc"));
    await table.commit({ operation: "delete", added: [await table.writeDeletes(file, [1])] });
    await expectRows(table, rowsOf("ac"), { s3Endpoint: minio.endpoint });
  });

  it("lose no row to our bounds", async () => {
    const table = await newTable(TITLE, SCORE, OPEN, HITS, RATIO);
    const long = "p".repeat(100);
    const rows = [
      { ...rowOf("a"), title: `${long}z`, score: -0, is_open: false, hits: -(2n ** 60n) },
      { ...rowOf("b"), title: `${long}a`, score: NaN, ratio: 0.5 },
      { ...rowOf("c"), title: "\uFFFD", score: -2.5, is_open: true, hits: 300 },
      { ...rowOf("d"), title: "🧊", score: -1, ratio: -8 },
    ];
    await table.append(rows.slice(0, 2));
    await table.append(rows.slice(2));
    await expectRows(table, [rows[0]!], {
      where: `title = '${long}z' AND score = 0 AND hits < -1 AND is_open = false`,
    });
    await expectRows(table, [rows[1]!, rows[3]!], {
      where: `title IN ('${long}a', '🧊') AND hits IS NULL AND ratio >= -8`,
    });
    await expectRows(table, [rows[2]!], {
      where: "title = '\uFFFD' AND score < -2 AND hits >= 300 AND is_open = true",
    });
  });

  it("never open a file that our bounds rule out", async () => {
    const table = await newTable(TITLE, SCORE, HITS);
    const wanted = { ...rowOf("a"), title: "apple", score: 1.5, hits: 1 };
    await table.append([wanted]);
    const other = await table.append([{ ...rowOf("b"), title: "pear".repeat(20), score: 99, hits: 256 }]);
    await store.delete(other.key);
    for (const where of ["title < 'b'", "score < 2", "hits < 2"]) await expectRows(table, [wanted], { where });
    await expect(readWithPyIceberg(table.location)).rejects.toThrow(other.key);
    await expect(readWithDuckDb(table.location)).rejects.toThrow(other.key);
  });
});

const READERS: readonly Reader[] = ["pyiceberg", "duckdb"];

interface KeyCheck extends Scan {
  readonly name: string;
  readonly expected: readonly TestRow[];
  /** By default, both. */
  readonly readers?: readonly Reader[];
}

/** The checks whose keys a reader gets wrong, each with what it got. */
async function failuresOf(checks: readonly KeyCheck[]): Promise<string[]> {
  const keysOf = (rows: readonly Row[]): string => String(byKey(rows).map(({ key }) => key));
  const failures = READERS.map(async (reader) => {
    const asked = checks.filter(({ readers = READERS }) => readers.includes(reader));
    const results = await scanAll(
      reader,
      asked.map(({ location, where, tag }) => ({ location, where, tag })),
    );
    return asked.flatMap(({ name, where, expected }, i) => {
      const rows = results[i]!;
      const found = rows instanceof Error ? rows.message : keysOf(rows);
      return found === keysOf(expected) ? [] : [`${reader}, ${name}, ${where}: [${found}], not [${keysOf(expected)}]`];
    });
  });
  return (await Promise.all(failures)).flat();
}

const [FIRST_DAY, LAST_DAY] = [-719_162, 2_932_896];
const MICROS_PER_DAY = 86_400_000_000n;
const [FIRST_MICRO, LAST_MICRO] = [BigInt(FIRST_DAY) * MICROS_PER_DAY, BigInt(LAST_DAY + 1) * MICROS_PER_DAY - 1n];
const decimalsOf = (digits: bigint): bigint[] => [1n - 10n ** digits, -129n, -1n, 0n, 128n, 10n ** digits - 1n];

/** Both ends of each type, and values on either side of zero or of 1970. */
const SAMPLES = new Map<PrimitiveType, PrimitiveValue[]>([
  ["boolean", [false, true]],
  ["int", [-(2 ** 31), -11, -10, -1, 0, 2 ** 31 - 1]],
  ["long", [-(2n ** 63n), -(2n ** 60n) - 1n, -1n, 0n, 2n ** 53n + 1n, 2n ** 63n - 1n]],
  ["decimal(9, 2)", decimalsOf(9n)],
  ["decimal(18, 4)", decimalsOf(18n)],
  ["decimal(38, 10)", decimalsOf(38n)],
  ["date", [FIRST_DAY, -366, -365, -1, 0, 19_782, LAST_DAY]],
  ["timestamptz", [FIRST_MICRO, -MICROS_PER_DAY - 1n, -1n, 0n, 1_709_251_199_999_999n, LAST_MICRO]],
  ["string", ["", "i", "ice", "iceberg", "é/ =%", "\uFFFD", "🧊🧊🧊"]],
]);
const TRANSFORMS = ["identity", "year", "month", "day", "hour", "bucket[5]", "truncate[2]", "truncate[10]"] as const;
const PAIRS = TRANSFORMS.flatMap((transform) =>
  [...SAMPLES.keys()]
    .filter((type) => acceptsType(transform, type))
    .filter((type) => transform !== (type === "string" ? "truncate[10]" : "truncate[2]"))
    .map((type) => ({ transform, type })),
);

/** In a syntax that both readers take. */
function literalOf(type: PrimitiveType, value: PrimitiveValue): string {
  if (type === "string") return `'${value}'`;
  if (type === "date") return `'${new Date(Number(value) * 86_400_000).toISOString().slice(0, 10)}'`;
  if (type === "timestamptz") {
    const sinceFirst = BigInt(value) - FIRST_MICRO;
    const second = new Date(Number(FIRST_MICRO / 1000n + sinceFirst / 1000n)).toISOString().slice(0, 19);
    return `'${second}.${String(sinceFirst % 1_000_000n).padStart(6, "0")}+00:00'`;
  }
  const scale = parseDecimalType(type)?.scale;
  if (!scale) return String(value);
  const digits = String(value)
    .replace("-", "")
    .padStart(scale + 1, "0");
  return `'${BigInt(value) < 0n ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}'`;
}

const COMPARISONS: [string, (cell: PrimitiveValue, bound: PrimitiveValue) => boolean][] = [
  ["=", (cell, bound) => cell === bound],
  ["<=", (cell, bound) => !precedes(bound, cell)],
  [">", (cell, bound) => precedes(bound, cell)],
  [">=", (cell, bound) => !precedes(cell, bound)],
  ["<", precedes],
];

function newPartitionedTable(fields: NestedField[], transforms: Transform[]): Promise<TestTable> {
  const partitionBy = transforms.map((transform, i) => ({ sourceId: fields[i]!.id, transform }));
  return TestTable.create(store, [KEY, ...fields], `tables/t${tableCount++}`, partitionBy);
}

/**
 * Comparisons that a reader gets wrong as it transforms the constant, whatever the table holds. Seen with PyIceberg 0.12
 * and DuckDB 1.5.
 */
function readersThatCan(
  transform: Transform,
  type: PrimitiveType,
  operator: string,
  constant: PrimitiveValue,
): readonly Reader[] {
  const values = SAMPLES.get(type)!;
  const [isLowest, isHighest] = [constant === values[0], constant === values.at(-1)];
  // PyIceberg steps from the constant to a date that Python lacks.
  const stepsOut = (isLowest && [">=", "<"].includes(operator)) || (isHighest && ["<=", ">"].includes(operator));
  if ((transform === "year" || transform === "month") && stepsOut) return ["duckdb"];
  // DuckDB overflows, fails on a negative decimal of up to 9 digits, and keeps 64 bits of a longer one.
  const truncatesBadly =
    ((type === "int" || type === "long") && isLowest && operator.startsWith(">")) ||
    (type === "decimal(9, 2)" && BigInt(constant) < 0n) ||
    (type === "decimal(38, 10)" && isHighest);
  return transform === "truncate[10]" && truncatesBadly ? ["pyiceberg"] : READERS;
}

/** Each sample and null, once in its partition and once in a file under the unpartitioned spec. */
async function checksOf(transform: Transform, type: PrimitiveType): Promise<KeyCheck[]> {
  const table = await newPartitionedTable([optional(4, "v", type)], [transform]);
  const values = SAMPLES.get(type)!;
  const rowsNamed = (prefix: string) => [...values, null].map((v, i) => ({ key: `${prefix}${i}`, v }));
  const partitioned = await table.writePartitions(rowsNamed("p"));
  await table.commit({ added: [...partitioned.map(({ file }) => file), await table.writeData(rowsNamed("u"))] });

  const check = (where: string, passes: (cell: PrimitiveValue | null) => boolean): KeyCheck => ({
    name: `${transform} of ${type}`,
    location: table.location,
    where,
    expected: [...rowsNamed("p"), ...rowsNamed("u")].filter(({ v }) => passes(v)),
  });
  return [
    check("v IS NULL", (cell) => cell === null),
    check("v IS NOT NULL", (cell) => cell !== null),
    ...values.flatMap((value) =>
      COMPARISONS.map(([operator, holds]) => ({
        ...check(`v ${operator} ${literalOf(type, value)}`, (cell) => cell !== null && holds(cell, value)),
        readers: readersThatCan(transform, type, operator, value),
      })),
    ),
  ];
}

describe("PyIceberg and DuckDB, on declared types", () => {
  it("read the extremes of each exactly, alone and in lists, over several row groups", async () => {
    const samples = [...SAMPLES, ["double", [NaN, Infinity, -Infinity]], ["decimal(1, 1)", [-9n, 9n]]] as const;
    const columns = samples.flatMap(([type, given], i) => {
      // A long comes back as a number when that is exact.
      const values = given.map((value) =>
        type === "long" && Number.isSafeInteger(Number(value)) ? Number(value) : value,
      );
      const list = { type: "list", "element-id": 300 + i, element: type, "element-required": false } as const;
      return [
        { field: optional(100 + i, `one${i}`, type), cells: values },
        { field: optional(200 + i, `many${i}`, list), cells: [values, [], null, [null, values[0]!]] },
      ];
    });
    const table = await newTable(...columns.map(({ field }) => field));
    const rows = rowsOf("abcdefgh").map((row, i) => ({
      ...row,
      ...Object.fromEntries(columns.map(({ field, cells }) => [field.name, cells[i] ?? null])),
    }));
    await table.commit({ added: [await table.writeData(rows, table.fields, { rowGroupRows: 3 })] });
    await expectRows(table, rows);
  });

  it("find a NaN among numbers", async () => {
    const table = await newTable(SCORE);
    const rows = [
      { ...rowOf("a"), score: NaN },
      { ...rowOf("b"), score: 1 },
    ];
    await table.append(rows);
    const check = { name: "NaN", location: table.location, expected: [rows[0]!] };
    const failures = await failuresOf([
      { ...check, where: "score IS NAN", readers: ["pyiceberg"] },
      { ...check, where: "isnan(score)", readers: ["duckdb"] },
    ]);
    expect(failures).toEqual([]);
  });

  it("find the right rows under every transform of every type, with files under both specs", async () => {
    const checks = [];
    for (const { transform, type } of PAIRS) checks.push(...(await checksOf(transform, type)));
    expect(await failuresOf(checks)).toEqual([]);
  });

  it("never open a file that only its partition rules out", async () => {
    const checks = [];
    for (const { transform, type } of PAIRS) {
      const table = await newPartitionedTable([optional(4, "v", type)], [transform]);
      // From zero up, clear of the constants that trouble the readers.
      const values = SAMPLES.get(type)!;
      const rows = values.slice(type === "boolean" ? 0 : -3).map((v, i) => ({ key: `k${i}`, v }));
      const [wanted, ...others] = await table.writePartitions(rows);
      const added = [wanted!, ...others].map(({ file }) => ({ ...file, metrics: { ...file.metrics, columns: [] } }));
      await table.commit({ added });
      for (const { file } of others) await store.delete(file.key);
      expect(others).not.toEqual([]);
      const where = `v = ${literalOf(type, rows[0]!.v)}`;
      checks.push({ name: `${transform} of ${type}`, location: table.location, where, expected: [rows[0]!] });
    }
    expect(await failuresOf(checks)).toEqual([]);
  });

  it("apply deletes under both specs, through merged manifests, and read a tagged snapshot after expiry", async () => {
    const fields = [
      optional(4, "1名前", "string"),
      optional(5, "at", "date"),
      optional(6, "__proto__", "decimal(9, 2)"),
    ];
    const table = await newPartitionedTable(fields, ["identity", "month", "truncate[10]"]);
    const row = (key: string, name: string | null, at: number | null): TestRow => ({
      key,
      "1名前": name,
      at,
      ["__proto__"]: name ? 15n : null,
    });
    const pairs = [
      row("a", "x", -1),
      row("b", "x", -2),
      row("c", "y", 40),
      row("d", "y", 41),
      row("e", null, null),
      row("f", null, null),
    ];
    const rest = [row("g", "x", -1), row("h", "y", 40), row("i", null, 99)];
    const files = [...(await table.writePartitions(pairs)).map(({ file }) => file), await table.writeData(rest)];
    await table.tag("constructor", await table.commit({ added: files }));
    await table.commit({ added: await Promise.all(files.map((file) => table.writeDeletes(file, [0]))) });
    const more = Array.from({ length: SMALL_MANIFESTS_TO_MERGE }, (_, i) => row(`k${i}`, "z", 400 + 31 * i));
    for (const { file } of await table.writePartitions(more)) await table.commit({ added: [file] });
    await table.commit({ fields: [...table.fields, optional(7, "at_month", "string")] });
    expect(await table.expire(++table.nowMs)).toBe(true);

    const named = (keys: string): TestRow[] => [...pairs, ...rest].filter(({ key }) => keys.includes(String(key)));
    await expectRows(table, [...named("bdfhi"), ...more]);
    const scan = { name: "three fields", location: table.location };
    const failures = await failuresOf([
      { ...scan, where: `"1名前" = 'y'`, expected: named("dh") },
      { ...scan, where: `"1名前" IS NULL`, expected: named("fi") },
      { ...scan, where: `"at" < '1970-01-01'`, expected: named("b") },
      { ...scan, where: `"__proto__" = '0.15' AND "at" < '1971-01-01'`, expected: named("bdh") },
      { ...scan, tag: "constructor", expected: named("abcdefghi") },
      { ...scan, tag: "constructor", where: `"1名前" = 'x'`, expected: named("abg") },
    ]);
    expect(failures).toEqual([]);
  });
});

describe("partition values", () => {
  function arbitraryOf(type: PrimitiveType): fc.Arbitrary<PrimitiveValue> {
    const values = SAMPLES.get(type)!;
    const [min, max] = [values[0]!, values.at(-1)!];
    if (typeof min === "number") return fc.integer({ min, max: Number(max) });
    if (typeof min === "bigint") return fc.oneof(fc.bigInt({ min, max: BigInt(max) }), fc.bigInt(-70_000n, 70_000n));
    return type === "string" ? fc.string({ unit: "binary" }) : fc.boolean();
  }

  it("are those of PyIceberg's transforms, on random values", async () => {
    const cases = PAIRS.map(({ transform, type }, seed) => ({
      transform: transform === "bucket[5]" ? ("bucket[1000003]" as const) : transform,
      type,
      cells: [...SAMPLES.get(type)!, ...fc.sample(arbitraryOf(type), { seed, numRuns: 500 })],
    }));
    const ours = cases.map(({ transform, type, cells }) =>
      cells.map((cell) => partitionValueOf(transform, type, cell)),
    );
    expect(ours).toEqual(await runPython("apply_transforms.py", cases));
  });
});
