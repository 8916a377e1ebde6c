import { join } from "node:path";
import { expect, it, vi } from "vitest";
import type { JsonObject } from "../../src/base/json.js";
import type { Lakehouse } from "../../src/engine/lakehouse/lakehouse.js";
import { parseTableName } from "../../src/tables/catalog/names.js";
import { Inventories, toTableFile } from "../../src/tables/maintenance/inventory.js";
import { currentSchema } from "../../src/tables/table-metadata.js";
import { commitChange } from "../../src/tables/write/commit-change.js";
import { testServer } from "../support/servers.js";
import { PATIENTLY, range } from "../tables/maintenance/test-lake.js";
import { openFolderTable } from "./support/folder-table.js";
import { inOrder } from "./support/plain-rows.js";
import { runPython } from "./support/python.js";
import { sparkOnServer } from "./support/spark.js";

const DATASETS = process.env.SERAC_DATASETS;

const writeWithPyIceberg = (url: string, request: object) =>
  runPython<JsonObject[]>("busy_writer.py", { uri: `${url}/iceberg`, warehouse: "lake", steps: [], ...request });

it("keeps every row of Spark and PyIceberg, which write while their table is compacted and expired", async () => {
  const { engine, url, notices } = await testServer({ background: true, tableSettings: { maintenancePeriodMs: 50 } });
  const { tables, catalog, maintenance } = engine.lakehouse;
  const name = { bucket: "lake", table: "db.busy" };
  await tables.create({
    ...name,
    columns: ["id int, writer string"],
    properties: { "write.delete.mode": "merge-on-read" },
  });
  const { id } = await catalog.getTable(parseTableName(name.bucket, name.table));
  // A writer checks the snapshots since it began, so some must stay.
  await maintenance.configureTable(id, { snapshotExpiry: { maxSnapshotsToKeep: 8 } });
  const operations = new Map<bigint, string>();
  catalog.onTableChange(async () => {
    const table = await catalog.loadTable({ id });
    for (const { "snapshot-id": snapshot, summary } of table.metadata.snapshots) {
      operations.set(snapshot, summary["engine-name"] === "serac" ? summary.operation : "write");
    }
  });

  const spark = sparkOnServer(url, "lake");
  const insist = (statement: string, attempts = 20): Promise<unknown> =>
    spark(statement).catch((error: Error) => {
      // As with any rewrite, a delete from a file that was just compacted is refused, and must be run again.
      if (attempts === 1 || !/ValidationException|CommitFailedException/.test(error.message)) throw error;
      return insist(statement, attempts - 1);
    });
  const batchOf = (first: number) => range(first, first + 4);
  const steps = [100, 104, 108].flatMap((first) => [{ append: batchOf(first) }, { delete: first + 1 }]);
  const python = writeWithPyIceberg(url, { table: name.table, steps, read: name.table });
  let [isPythonDone, next] = [false, 1000];
  const expected = range(100, 112).filter((one) => one % 4 !== 1);
  const isMaintainedBeside = () => [...operations.values()].join().includes("replace,write");
  const writeWithSpark = async () => {
    for (; !isPythonDone || !isMaintainedBeside() || next < 1012; next += 4) {
      await insist(`INSERT INTO db.busy VALUES ${batchOf(next).map((one) => `(${one}, 'spark')`)}`);
      await insist(`DELETE FROM db.busy WHERE id = ${next + 2}`);
      expected.push(next, next + 1, next + 3);
      // Two engines that never pause would starve each other.
      if (next >= 1012) await Promise.race([python, new Promise((go) => setTimeout(go, 1000))]);
    }
  };
  await Promise.all([python.finally(() => (isPythonDone = true)), writeWithSpark()]);

  await vi.waitFor(async () => {
    const { dataFiles, deleteFiles, manifests, snapshots } = await maintenance.health(id);
    expect([dataFiles, deleteFiles, manifests, snapshots]).toEqual([1, 0, 1, 8]);
  }, PATIENTLY);
  expect((await spark("SELECT id FROM db.busy ORDER BY id")).map((row) => row.id)).toEqual(expected);
  expect(notices).toEqual([]);
});

/** The real table's paths are relative, so its files are committed anew, in the order of their sequence numbers. */
async function copyEqualityDeletes({ catalog }: Lakehouse) {
  const source = await openFolderTable(join(DATASETS!, "iceberg/equality-deletes"));
  const name = parseTableName("lake", "db.real");
  await catalog.createNamespace(name, {}, { makeBucket: true });
  const { id, location } = await catalog.createTable(name, { schema: currentSchema(source.metadata) });
  const { files, deletes } = await new Inventories().of(source);
  for (const listed of [...files, ...deletes].sort((a, b) => a.entry.sequence_number - b.entry.sequence_number)) {
    const { file } = toTableFile(listed);
    const file_path = `${location}/data/${file.file_path.split("/").at(-1)}`;
    await catalog.context.places.files.write(file_path, await source.files.read(file.file_path));
    await commitChange(
      catalog,
      { id },
      { operation: "overwrite", added: [{ specId: 0, file: { ...file, file_path } }] },
    );
  }
  return id;
}

it.skipIf(!DATASETS)("applies the equality deletes of a real table, which PyIceberg can then read", async () => {
  const { engine, url } = await testServer();
  const id = await copyEqualityDeletes(engine.lakehouse);
  const spark = sparkOnServer(url, "lake");
  const rows = [
    { id: 4, name: "d", bir: "2025-01-04" },
    { id: 5, name: "e", bir: "2025-01-05" },
  ];
  expect(inOrder(await spark("SELECT * FROM db.real"))).toEqual(rows);
  const { jobs } = await engine.lakehouse.maintenance.run(id);
  expect(jobs.compaction).toMatchObject({ removedDataFiles: 2, removedDeleteFiles: 4, addedDataFiles: 1 });
  const readers = [spark("SELECT * FROM db.real"), writeWithPyIceberg(url, { read: "db.real" })];
  expect((await Promise.all(readers)).map(inOrder)).toEqual([rows, rows]);
});
