import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { folderFiles } from "../../src/tables/files/folder-files.js";
import type { OpenTable } from "../../src/tables/open-table.js";
import type { FileFilter } from "../../src/tables/pinned-table.js";
import { pinIceberg, type SnapshotChoice } from "../../src/tables/scan/pin-iceberg.js";
import { BuiltTable, field, firstColumnOf } from "../tables/scan/built-table.js";
import { DELETE_CASES, FIELDS } from "../tables/scan/delete-cases.js";
import { avroCodecOf, openFolderTable } from "./support/folder-table.js";
import { inOrder, plainRowsOf } from "./support/plain-rows.js";
import { sparkOnFolder } from "./support/spark.js";

const warehouse = mkdtempSync(join(tmpdir(), "serac-test-"));
afterAll(() => rmSync(warehouse, { recursive: true, force: true }));
const spark = sparkOnFolder(warehouse);
const open = (name: string): Promise<OpenTable> => openFolderTable(join(warehouse, "db", name), warehouse);
const MERGE_ON_READ = "'write.delete.mode'='merge-on-read', 'write.update.mode'='merge-on-read'";

async function expectSparksRows(name: string, count: number, choice: SnapshotChoice = {}, clause = ""): Promise<void> {
  const rows = await plainRowsOf(pinIceberg(await open(name), choice));
  expect(rows).toEqual(inOrder(await spark(`SELECT * FROM db.${name} ${clause}`)));
  expect(rows).toHaveLength(count);
}

describe("a table that Spark wrote", () => {
  it("has Spark's rows in every type, after its schema evolved at every depth, and on branches and tags", async () => {
    await spark(
      `CREATE TABLE db.evolved (id int, big long, f float, d double, d9 decimal(9,2), d18 decimal(18,4), d38 decimal(38,10),
         day date, at timestamp, local timestamp_ntz, flag boolean, bytes binary, gone string,
         s struct<a: int, b: string, deep: struct<x: float>>, items array<struct<n: int, tags: array<string>>>,
         m map<string, struct<v: decimal(5,1)>>) USING iceberg TBLPROPERTIES 
         ('write.parquet.compression-codec'='snappy', 'write.manifest.compression-codec'='snappy')`,
      `INSERT INTO db.evolved VALUES
         (1, -9223372036854775808, 0.1, double('NaN'), -9999999.99, 99999999999999.9999, -1234567890123456789012345678.0123456789,
          date'1969-12-31', timestamp'1969-12-31 23:59:59.999999', timestamp_ntz'9999-12-31 23:59:59.999999', true, X'00ff', '\ufeffé😀',
          struct(1, 'b', struct(0.25)), array(struct(1, array('x', null)), null, struct(null, array())), map('k', struct(-1.5), '', null)),
         (2, 9007199254740993, null, double('-Infinity'), 0, 0, 0, null, null, null, false, X'', '', struct(null, null, null), array(), map()),
         (3, ${Array<string>(15).fill("null").join()})`,
      "ALTER TABLE db.evolved CREATE TAG before",
      "ALTER TABLE db.evolved CREATE BRANCH side",
      "ALTER TABLE db.evolved DROP COLUMNS gone, s.b",
      "ALTER TABLE db.evolved ADD COLUMNS gone string FIRST, s.b string FIRST, items.element.added long",
      "ALTER TABLE db.evolved RENAME COLUMN items.element.n TO renamed",
      "ALTER TABLE db.evolved ALTER COLUMN id TYPE long, f TYPE double, d9 TYPE decimal(20,2), s.deep.x TYPE double, m.value.v TYPE decimal(12,1)",
      "ALTER TABLE db.evolved ALTER COLUMN s.a AFTER deep",
      `INSERT INTO db.evolved (gone, id, d9, s) VALUES ('back', 4294967296, 123456789012345678.01, struct('b', struct(0.1), 2))`,
    );
    expect(await avroCodecOf(await open("evolved"))).toBe("snappy");
    await expectSparksRows("evolved", 4);
    await expectSparksRows("evolved", 3, { ref: "before" }, "VERSION AS OF 'before'");
    await expectSparksRows("evolved", 3, { ref: "side" }, "VERSION AS OF 'side'");
    const asOfMs = (await open("evolved")).metadata.snapshots[1]!["timestamp-ms"] - 1;
    await expectSparksRows("evolved", 3, { asOfMs }, `TIMESTAMP AS OF '${new Date(asOfMs).toISOString()}'`);
  });

  it("has Spark's rows when it is partitioned by a fixed column, whose values Java writes with a length", async () => {
    const fields = [field(1, "id", "int"), field(2, "code", "fixed[2]")];
    const place = { files: folderFiles(warehouse), location: join(warehouse, "db", "fixed") };
    await new BuiltTable(fields, place).partitionBy([2, "identity"]).publish();
    // Read by its schema, the first manifest decodes to another partition, and the second does not decode.
    await spark("INSERT INTO db.fixed VALUES (1, X'00ff')", "INSERT INTO db.fixed VALUES (2, X'0001'), (3, null)");
    await expectSparksRows("fixed", 3);
    const filter: FileFilter = { kind: "in", fieldId: 2, values: ["00ff"] };
    expect(await firstColumnOf(pinIceberg(await open("fixed")), filter)).toEqual([1]);
  });

  it("has Spark's rows under position deletes of both scopes, and the deletion vectors that replace them", async () => {
    await spark(
      `CREATE TABLE db.deleted (id long, part int) USING iceberg PARTITIONED BY (part)
         TBLPROPERTIES (${MERGE_ON_READ}, 'write.delete.granularity'='partition')`,
      "INSERT INTO db.deleted SELECT id, nullif(id % 2, 0) FROM range(20)",
      "INSERT INTO db.deleted SELECT id, nullif(id % 2, 0) FROM range(20, 40)",
      "DELETE FROM db.deleted WHERE id % 5 = 0",
      "ALTER TABLE db.deleted SET TBLPROPERTIES ('write.delete.granularity'='file')",
      "UPDATE db.deleted SET id = -id WHERE id IN (1, 22)",
    );
    await expectSparksRows("deleted", 32);
    await spark(
      "ALTER TABLE db.deleted SET TBLPROPERTIES ('format-version'='3')",
      "DELETE FROM db.deleted WHERE id IN (3, 4)",
    );
    await expectSparksRows("deleted", 30);
    const { tasks } = await pinIceberg(await open("deleted")).plan();
    const formats = tasks.map(({ deletes }) => deletes.map(({ entry }) => entry.data_file.file_format).join());
    expect(formats.sort()).toEqual(["", "", "PARQUET", "PARQUET,PARQUET", "PUFFIN", "PUFFIN"]);
  });

  it("has Spark's rows under a vector of runs, bits and arrays, in many pages of version 2", async () => {
    const [theirs] = await spark(
      `CREATE TABLE db.large USING iceberg TBLPROPERTIES (${MERGE_ON_READ}, 'format-version'='3',
         'write.parquet.page-version'='v2', 'write.parquet.row-group-size-bytes'='65536')
       AS SELECT id, concat('row ', id) AS text FROM range(0, 140000, 1, 1)`,
      "DELETE FROM db.large WHERE id BETWEEN 9 AND 60000 OR id BETWEEN 65536 AND 99999 AND id % 3 = 0 OR id > 131072 AND id % 1000 = 0",
      "SELECT count(text) AS count, sum(id * id) AS squares FROM db.large",
    );
    const table = pinIceberg(await open("large"));
    let [count, squares] = [0, 0];
    for (const task of (await table.plan()).tasks) {
      for await (const { positions, columns } of table.read(task, [1, 2])) {
        count += positions.filter((position, row) => columns[1]![row] === `row ${position}`).length;
        for (const id of columns[0]!) squares += Number(id) ** 2;
      }
    }
    expect({ count, squares }).toEqual(theirs);
  });

  it("of version 1 loses no row to pruning under any transform, as its partitioning evolves", async () => {
    const insert = (from: number): string =>
      `INSERT INTO db.parts SELECT id, id * 7 - 20, concat(chr(97 + id % 4), 'é', id), id * 1.25 - 3, unhex(hex(id * 40 + 4096)),
         date'1969-11-15' + int(id * 20), timestamp'1969-12-31 22:30:00' + make_interval(0, 0, 0, 0, int(id * id)) FROM range(${from}, ${from + 6})`;
    await spark(
      `CREATE TABLE db.parts (id long, n int, s string, price decimal(9,2), bytes binary, day date, at timestamp) USING iceberg
         PARTITIONED BY (bucket(4, id), truncate(10, n), truncate(2, s), truncate(100, price), truncate(1, bytes), months(day), hours(at))
         TBLPROPERTIES ('format-version'='1', 'write.parquet.compression-codec'='gzip', 'write.metadata.compression-codec'='gzip')`,
      insert(0),
      "ALTER TABLE db.parts REPLACE PARTITION FIELD hours(at) WITH days(at)",
      "ALTER TABLE db.parts REPLACE PARTITION FIELD months(day) WITH years(day)",
      "ALTER TABLE db.parts ADD PARTITION FIELD bucket(5, s)",
      "ALTER TABLE db.parts ADD PARTITION FIELD bucket(5, price)",
      "ALTER TABLE db.parts ALTER COLUMN n TYPE long",
      // With no bounds, the partitions alone prune the later files.
      "ALTER TABLE db.parts SET TBLPROPERTIES ('write.metadata.metrics.default'='none')",
      insert(6),
    );
    await expectSparksRows("parts", 12);
    const table = pinIceberg(await open("parts"));
    const { tasks } = await table.plan();
    for (const task of tasks) {
      for await (const { columns } of table.read(
        task,
        table.fields.map(({ id }) => id),
      )) {
        for (const [i, [value]] of columns.entries()) {
          if (typeof value === "object" || value === undefined) throw new Error("every cell is a primitive");
          const [fieldId, bound] = [i + 1, { value, inclusive: true }];
          const equal: FileFilter = { kind: "in", fieldId, values: [value] };
          const filter: FileFilter = {
            kind: "and",
            operands: [equal, { kind: "range", fieldId, low: bound, high: bound }],
          };
          const kept = (await table.plan(filter)).tasks.map(({ path }) => path);
          expect(kept).toContain(task.path);
          expect(kept.length).toBeLessThanOrEqual(7);
        }
      }
    }
  });

  it("has the rows of Hive's files that were added to it, with LZ4, INT96, two-level lists and no field ids", async () => {
    const folder = join(warehouse, "hive");
    const select = `SELECT 1 AS id, timestamp'2001-02-03 04:05:06.000007' AS at, -1.5 AS price, array(1, 2) AS numbers,
      array(named_struct('x', 1)) AS points, array(array('a'), array()) AS lists, array('a', null) AS holes, map('k', 2) AS m`;
    const theirs = await spark(
      "SET spark.sql.parquet.writeLegacyFormat = true",
      `INSERT OVERWRITE DIRECTORY '${folder}/region=north' USING parquet OPTIONS (compression 'lz4') ${select}`,
      `CREATE TABLE db.added (id int, at timestamp, price decimal(2,1), numbers array<int>, points array<struct<x: int>>,
         lists array<array<string>>, holes array<string>, m map<string, int>, region string) USING iceberg PARTITIONED BY (region)`,
      `CALL lake.system.add_files('db.added', '\`parquet\`.\`${folder}\`')`,
      "ALTER TABLE db.added RENAME COLUMN id TO renamed",
      `${select.replace("AS id", "AS renamed")}, 'north' AS region`,
    );
    expect(await plainRowsOf(pinIceberg(await open("added")))).toEqual(theirs);
  });

  it("is refused by name where it has ORC files or a variant, whose neighbours stay readable", async () => {
    await spark(
      "CREATE TABLE db.orc USING iceberg TBLPROPERTIES ('write.format.default'='orc') AS SELECT 1 AS id",
      `CREATE TABLE db.variant USING iceberg TBLPROPERTIES ('format-version'='3') AS SELECT 7 AS id, parse_json('{"a":1}') AS v`,
    );
    await expect(plainRowsOf(pinIceberg(await open("orc")))).rejects.toThrow(/\.orc" is .* in the ORC format/);
    const variant = pinIceberg(await open("variant"));
    await expect(plainRowsOf(variant)).rejects.toThrow('column "v" holds variant');
    expect(await firstColumnOf(variant)).toEqual([7]);
  });
});

describe("tables with deletes that Spark cannot write", () => {
  it.each(DELETE_CASES.filter((one) => !one.failsInSpark).map((one, i) => ({ ...one, i })))(
    "$name",
    async ({ build, i }) => {
      const table = new BuiltTable(FIELDS, {
        files: folderFiles(warehouse),
        location: join(warehouse, "db", `case${i}`),
      });
      await build(table);
      await table.publish();
      const theirs = await spark(`SELECT * FROM db.case${i}`);
      expect(await plainRowsOf(table.pin())).toEqual(inOrder(theirs));
    },
  );
});
