import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { LocalStore } from "../../src/storage/local-store.js";
import { S3Store } from "../../src/storage/s3-store.js";
import { listAll } from "../../src/storage/store.js";
import { SMALL_MANIFESTS_TO_MERGE } from "../../src/tables/revise-manifests.js";
import type { NestedField } from "../../src/tables/schema.js";
import { reachableKeys } from "../../src/tables/table.js";
import { KEY, optional, type TestRow, TestTable, VECTOR } from "../tables/test-table.js";
import { readWithDuckDb, readWithPyIceberg, type ReadOptions, type Row } from "./support/outside-readers.js";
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
