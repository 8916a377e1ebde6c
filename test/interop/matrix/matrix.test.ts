// What each of Serac, PyIceberg and Spark writes through the catalog, each of them and DuckDB reads.
import { afterAll, beforeAll, expect, it } from "vitest";
import { type JsonObject, parseJson, stringifyJson } from "../../../src/base/json.js";
import { testFolder } from "../../support/engines.js";
import { testServer } from "../../support/servers.js";
import { runPython } from "../support/python.js";
import { type S3Service, startMinio } from "../support/s3-services.js";
import { sparkOnServer } from "../support/spark.js";
import { CONDITIONS, EARLY_ROWS, EARLY_STEPS, LATE_ROWS, LATE_STEPS, type Step, TAG } from "./story.js";
import { seracRequest, sparkStatements } from "./writers.js";

const BUCKET = "lake";
const TABLES = ["by.serac", "by.pyiceberg", "by.spark"];

let minio: S3Service;
beforeAll(async () => {
  minio = await startMinio();
  await minio.createBucket("store");
});
afterAll(() => minio?.stop());

const byId = (rows: JsonObject[]) => rows.toSorted((a, b) => Number(a.id) - Number(b.id));

it.each([
  ["a folder", () => ({ store: testFolder() })],
  ["MinIO", () => ({ store: "s3://store/serac", s3: { endpoint: minio.endpoint } })],
])("on %s, all engines read the same rows after deletes, evolution and maintenance", async (_, place) => {
  const { url, engine } = await testServer({ ...place(), tableSettings: { readerGraceMs: 0 } });
  const spark = sparkOnServer(url, BUCKET);

  async function serac<Reply>(method: string, path: string, body?: object) {
    const response = await fetch(`${url}/v1${path}`, { method, body: body && stringifyJson(body) });
    const text = await response.text();
    expect(response.ok, text).toBe(true);
    return parseJson(text) as Reply;
  }

  async function writeAndRead(stage: string, steps: Step[], rows: JsonObject[], withTag = false) {
    for (const step of steps) {
      await serac(...seracRequest(BUCKET, "by.serac", step));
      await spark(...sparkStatements("by.spark", step));
    }
    const scans = TABLES.flatMap((table) => [
      ...CONDITIONS.map(([where, holds]) => ({ table, where, tag: undefined, expected: rows.filter(holds) })),
      ...(withTag ? [{ table, where: "id >= 0", tag: TAG, expected: EARLY_ROWS }] : []),
    ]);
    const found = await runPython<Record<string, JsonObject[][]>>("matrix.py", {
      uri: `${url}/iceberg`,
      warehouse: BUCKET,
      writes: steps.map((step) => ({ ...step, table: "by.pyiceberg" })),
      scans: scans.map(({ table, where, tag }) => ({ table, where, tag })),
    });
    [found.spark, found.serac] = [[], []];
    for (const { table, where, tag } of scans) {
      found.spark.push(await spark(`SELECT * FROM ${table} ${tag ? `VERSION AS OF '${tag}'` : ""} WHERE ${where}`));
      const reply = await serac<{ rows: JsonObject[] }>("POST", `/tables/${BUCKET}/${table}/scan`, { where, ref: tag });
      found.serac.push(reply.rows.map((row) => ({ ...row, counts: row.counts && Object.entries(row.counts) })));
    }
    for (const reader of ["serac", "pyiceberg", "spark", "duckdb"]) {
      for (const [i, { table, where, tag, expected }] of scans.entries()) {
        const what = `${stage}, ${reader} reads ${table} ${tag ?? ""} where ${where}`;
        expect.soft(byId(found[reader][i]), what).toEqual(expected);
      }
    }
  }

  async function storedPaths(table: string) {
    const { location } = await serac<{ location: string }>("GET", `/tables/${BUCKET}/${table}`);
    const paths = [];
    for await (const { path } of engine.lakehouse.locations.files.list(location)) paths.push(path);
    return paths;
  }

  await writeAndRead("after deletes", EARLY_STEPS, EARLY_ROWS);
  await writeAndRead("after evolution", LATE_STEPS, LATE_ROWS);

  await serac("POST", `/table-buckets/${BUCKET}/maintenance`, { snapshotExpiry: { maxSnapshotAgeHours: 0 } });
  for (const table of TABLES) {
    const path = `/tables/${BUCKET}/${table}`;
    const before = await storedPaths(table);
    const { jobs } = await serac<{ jobs: object }>("POST", `${path}/maintain`, {});
    expect(
      Object.values(jobs).map(({ state }) => state),
      stringifyJson(jobs),
    ).toEqual(Array(4).fill("successful"));
    // Only the tagged snapshot and the compacted one are left, and the files of the others are gone.
    const { snapshots } = await serac<{ snapshots: { operation: string; summary: JsonObject }[] }>(
      "GET",
      `${path}/snapshots`,
    );
    expect(snapshots, table).toHaveLength(2);
    expect(snapshots[1]).toMatchObject({ operation: "replace", summary: { "total-delete-files": "0" } });
    const after = new Set(await storedPaths(table));
    expect(before.filter((file) => file.endsWith(".parquet") && !after.has(file))).not.toEqual([]);
  }
  await writeAndRead("after maintenance", [], LATE_ROWS, true);
});
