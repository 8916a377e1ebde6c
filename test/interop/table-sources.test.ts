// Delta tables that the `deltalake` package wrote, and Iceberg tables of other writers: read where they lie, and ingested.
import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { S3 } from "@aws-sdk/client-s3";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { findDataset } from "../../bench/datasets/find-dataset.js";
import type { JsonObject } from "../../src/base/json.js";
import type { Sources } from "../../src/engine/lakehouse/sources/sources.js";
import { cellOf, leafFieldsOf } from "../../src/tables/json/flat-fields.js";
import type { FileFilter, PinnedTable } from "../../src/tables/pinned-table.js";
import { runSerac } from "../cli/run-serac.js";
import { testEngine, testFolder } from "../support/engines.js";
import { TEST_ENV } from "../support/env.js";
import { testServer } from "../support/servers.js";
import { inOrder, plainRowsOf } from "./support/plain-rows.js";
import { runPython } from "./support/python.js";

const ICEBERG = findDataset("iceberg", ["position-deletes"]);

let folder: string;
/** By table and version. */
let expected: Record<string, Record<string, JsonObject[]>>;

beforeAll(async () => {
  folder = mkdtempSync(join(tmpdir(), "serac-delta-"));
  expected = await runPython("delta_tables.py", { folder });
});

afterAll(() => rmSync(folder, { recursive: true, force: true }));

async function sourcesOver(allowed: string): Promise<Sources> {
  return (await testEngine({ allowedLocations: [allowed] })).lakehouse.sources;
}

/** Asks for each value of each file, and gives how many files the plans passed over. */
async function checkPruning(table: PinnedTable): Promise<number> {
  const { tasks } = await table.plan();
  let passedOver = 0;
  for (const field of leafFieldsOf(table.fields).filter(({ type }) => typeof type === "string")) {
    for (const task of tasks) {
      for await (const { columns } of table.read(task, [field.columnId])) {
        for (const value of new Set(columns[0].map((cell) => cellOf(field, cell)))) {
          const fieldId = field.id;
          const filter: FileFilter =
            typeof value === "object" || Number.isNaN(value)
              ? { kind: value === null ? "null" : "nan", fieldId }
              : { kind: "in", fieldId, values: [value] };
          const kept = (await table.plan(filter)).tasks.map(({ path }) => path);
          expect(kept, `${field.name} = ${value}`).toContain(task.path);
          passedOver += tasks.length - kept.length;
        }
      }
    }
  }
  return passedOver;
}

describe("Delta Lake", () => {
  it("gives the rows that deltalake reads, at every version of every table", async () => {
    const sources = await sourcesOver(folder);
    expect(Object.keys(expected)).toHaveLength(12);
    for (const [name, versions] of Object.entries(expected)) {
      const source = { location: join(folder, name) };
      for (const [snapshotId, rows] of Object.entries(versions)) {
        expect(await sources.read(source, plainRowsOf, { snapshotId }), `${name} at ${snapshotId}`).toEqual(
          inOrder(rows),
        );
      }
      expect(await sources.read(source, plainRowsOf), name).toEqual(inOrder(Object.values(versions).at(-1)!));
    }
  });

  it("passes over files by partitions and statistics, and never over one with the value", async () => {
    const sources = await sourcesOver(folder);
    for (const name of ["types", "partitions", "history", "mapped-by-name", "mapped-by-id", "checkpoint-parquet"]) {
      expect(await sources.read({ location: join(folder, name) }, checkPruning), name).toBeGreaterThan(0);
    }
    await sources.read({ location: join(folder, "widened") }, checkPruning);
  });

  it("follows a table commit by commit, and tells a file's deletes apart", async () => {
    const location = testFolder();
    const sources = await sourcesOver(location);
    const original = join(folder, "deletion-vectors");
    cpSync(original, location, { recursive: true, filter: (path) => !path.includes("_delta_log/") });
    const deletesIds = new Set<string>();
    for (const version of ["0", "1", "2"]) {
      const commit = `_delta_log/${version.padStart(20, "0")}.json`;
      cpSync(join(original, commit), join(location, commit));
      expect(await sources.read({ location }, plainRowsOf)).toEqual(inOrder(expected["deletion-vectors"][version]));
      deletesIds.add(await sources.read({ location }, async (table) => (await table.plan()).tasks[0].deletesId));
    }
    expect(deletesIds.size).toBe(3);

    const vectorFile = join(location, "ab", readdirSync(join(location, "ab"))[0]);
    writeFileSync(vectorFile, readFileSync(vectorFile).fill(0xff, 30, 31));
    await expect(sources.read({ location }, plainRowsOf)).rejects.toMatchObject({
      code: "corrupt",
      objectKey: `file://${vectorFile}`,
    });
  });
});

it("reads copied Iceberg tables by their folders and their metadata files", async () => {
  const sources = await sourcesOver(ICEBERG);
  const counts = {
    "position-deletes": 20,
    "position-deletes/metadata/v2.metadata.json": 21,
    "rename-column": 4,
    "equality-deletes": 2,
    "partition-evolution": 6,
    "column-defaults": 3,
  };
  for (const [name, count] of Object.entries(counts)) {
    expect(await sources.read({ location: join(ICEBERG, name) }, plainRowsOf), name).toHaveLength(count);
  }
});

describe("serac ingest", () => {
  const keysOf = (rows: readonly JsonObject[]): string[] => rows.map(({ id }) => String(id)).sort();

  it("copies a Delta table from S3 through a server, with the user's own access", async () => {
    const [lake, { engine, url }] = [await testServer(), await testServer()];
    const credentials = { accessKeyId: "test", secretAccessKey: "testtest" };
    const s3 = new S3({ endpoint: lake.url, region: "us-east-1", forcePathStyle: true, credentials });
    onTestFinished(() => s3.destroy());
    await s3.createBucket({ Bucket: "lake" });
    for (const name of readdirSync(join(folder, "history"), { recursive: true, encoding: "utf8" })) {
      const path = join(folder, "history", name);
      if (statSync(path).isFile())
        await s3.putObject({ Bucket: "lake", Key: `notes/${name}`, Body: readFileSync(path) });
    }
    const flags = ["--index", "team/notes", "--endpoint", url, "--source-endpoint", lake.url, "--text", "text"];
    expect(await runSerac(["ingest", "s3://lake/notes", ...flags], { cwd: folder, env: TEST_ENV })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('Reading "s3://lake/notes" as a Delta Lake table, at version 6.'),
      stdout: "Loaded 16 rows into team/notes, which now has 16 rows.\n",
    });
    const stored = await engine.lakehouse.sources.read({ bucket: "team", table: "vectors.notes" }, plainRowsOf);
    const rows = stored.map(({ id, region, text, vector }) => ({ id, region, text, embedding: vector }));
    expect(inOrder(rows)).toEqual(inOrder(expected.history["6"]));
    expect(stored.map(({ key }) => key).sort()).toEqual(keysOf(expected.history["6"]));
  });

  it("copies an Iceberg table's live rows into a store", async () => {
    const { engine, url } = await testServer();
    const { tables, catalog } = engine.lakehouse;
    const name = { bucket: "lake", table: "a.b" };
    await tables.create({ ...name, columns: ["id long, vector list<float>"] });
    await tables.append({ ...name, rows: [1, 2, 3].map((id) => ({ id, vector: [id, 1] })) });
    await tables.deleteRows({ ...name, where: "id = 2" });
    const { location } = await catalog.getTable({ bucket: "lake", namespace: ["a"], name: "b" });
    const flags = ["--index", "team/copy", "--store", "store", "--cache-folder", "cache", "--source-endpoint", url];
    expect(await runSerac(["ingest", location, ...flags], { cwd: testFolder(), env: TEST_ENV })).toMatchObject({
      stderr: expect.stringContaining("as an Iceberg table, at snapshot"),
      stdout: "Loaded 2 rows into team/copy, which now has 2 rows.\n",
    });
  });

  it("reports the rows whose vectors are unfit, and loads the others", async () => {
    const cwd = testFolder();
    const flags = ["--index", "team/clips", "--store", "store", "--cache-folder", "cache"];
    const { code, stdout, stderr } = await runSerac(["ingest", join(folder, "flawed"), "--vector", "clip", ...flags], {
      cwd,
    });
    expect({ code, stdout }).toEqual({ code: 0, stdout: "Loaded 3 rows into team/clips, which now has 3 rows.\n" });
    expect(stderr.match(/skipping .*/g)?.map((line) => line.replace(/file:.*parquet/, "F"))).toEqual([
      "skipping 2 rows with a vector of another length than 3, first at F, row 1",
      "skipping 1 row with a null vector, first at F, row 3",
      "skipping 1 row with a zero vector, first at F, row 4",
      "skipping 2 rows with a vector that is not all finite numbers, first at F, row 6",
    ]);
    const found = await runSerac(["query", "--where", `"shop.city" = 'c4'`, ...flags], { cwd });
    expect(found.stdout).toContain("note number 4");
  });

  it("takes no table for a folder of files or of documents", async () => {
    const cwd = testFolder();
    mkdirSync(join(cwd, "trips/.hoodie"), { recursive: true });
    writeFileSync(join(cwd, "trips/.hoodie/hoodie.properties"), "hoodie.table.name=trips");
    const refusals = [
      [["trips"], "Apache XTable"],
      [
        [join(ICEBERG, "position-deletes"), "--as", "documents"],
        "is an Iceberg table, and --as documents is for documents",
      ],
    ] as const;
    for (const [args, message] of refusals) {
      const run = await runSerac(
        ["ingest", ...args, "--index", "team/none", "--store", "store", "--cache-folder", "cache"],
        { cwd },
      );
      expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
    }
  });
});
