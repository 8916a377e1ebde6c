// The commands, between folders and MinIO. Each restore is read by other engines after its original has been deleted.
import { rmSync } from "node:fs";
import { extname, join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { verifyStore } from "../../src/admin/verify/verify-store.js";
import type { JsonObject } from "../../src/base/json.js";
import { openEngine } from "../../src/engine/open-engine.js";
import { openStore } from "../../src/storage/open-store.js";
import { deleteUnder } from "../../src/storage/store.js";
import { keysIn } from "../admin/backup/test-backup.js";
import { testS3Client } from "../api/s3/fixtures.js";
import { runSerac } from "../cli/run-serac.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { type Scan, scanAll } from "./support/outside-readers.js";
import { runPython } from "./support/python.js";
import { type S3Service, startMinio } from "./support/s3-services.js";
import { sparkOnServer } from "./support/spark.js";

const DOCS = { bucket: "shop", index: "docs" };
const OWN = { bucket: "lake", table: "sales.own" };
const IDS = [3, 4, 5];
const WRONG_KEY = { AWS_ACCESS_KEY_ID: "other", AWS_SECRET_ACCESS_KEY: "otherother" };
const BACKUP_KEY = { SERAC_BACKUP_ACCESS_KEY_ID: "test", SERAC_BACKUP_SECRET_ACCESS_KEY: "testtest" };

const KMS_KEY = "dummy";

let minio: S3Service;

beforeAll(async () => {
  minio = await startMinio({ MINIO_KMS_SECRET_KEY: `${KMS_KEY}:${Buffer.alloc(32, 1).toString("base64")}` });
  await Promise.all(["lake", "vault"].map((bucket) => minio.createBucket(bucket)));
});
afterAll(() => minio?.stop());

const idsOf = (rows: readonly object[]) => rows.map((row) => Number((row as JsonObject).id)).sort();
const eachAtOnce = <T, R>(items: readonly T[], work: (item: T) => Promise<R>) => Promise.all(items.map(work));
const optionsOf = (store: string) => ({ store, s3: { endpoint: minio.endpoint } });

async function serac(args: string[], env: Record<string, string> = {}) {
  const { code, stderr } = await runSerac(args, { cwd: testFolder(), env });
  expect(code, stderr).toBe(0);
}

/** An index and a table, each with position deletes and a tag. */
async function fill(store: string) {
  const engine = await openEngine({ ...optionsOf(store), cacheFolder: testFolder(), background: false });
  const { tables } = engine.lakehouse;
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(DOCS, { dimension: 2, metric: "euclidean", nonFilterableFields: [] });
  await engine.put(
    DOCS,
    [1, 2, 3, 4, 5].map((id) => ({ key: `k${id}`, vector: [id, 0], metadata: { id } })),
  );
  await engine.delete(DOCS, ["k1"]);
  await engine.createTag(DOCS, "early");
  await engine.delete(DOCS, ["k2"]);
  await engine.flush(DOCS);
  await tables.create({ ...OWN, columns: ["id long, team string"], partitionBy: ["team"] });
  await tables.append({ ...OWN, rows: [1, 2, 3, 4, 5].map((id) => ({ id, team: id % 2 ? "a b" : "é/ü" })) });
  await tables.deleteRows({ ...OWN, where: "id < 3" });
  await engine.close();
}

async function destroy(location: string) {
  if (!location.startsWith("s3:")) return rmSync(location, { recursive: true });
  const store = await openStore(location, { endpoint: minio.endpoint });
  await deleteUnder(store, "", () => true).finally(() => store.close());
}

it("restores between folders and S3 what DuckDB, PyIceberg and Spark then read and write", async () => {
  const folder = testFolder();
  const [onDisk, onS3] = [join(folder, "original"), "s3://lake/original"];
  await Promise.all([fill(onDisk), fill(onS3)]);
  // Spark's position deletes name several files each, and those of version 3 lie in Puffin files.
  const original = await testServer(optionsOf(onS3));
  const spark = sparkOnServer(original.url, "lake");
  await eachAtOnce([2, 3], async (version) => {
    const properties = `'format-version' = '${version}', 'write.delete.mode' = 'merge-on-read', 'write.delete.granularity' = 'partition'`;
    const rows = (values: string) => `SELECT /*+ COALESCE(1) */ CAST(col1 AS bigint) AS id FROM VALUES ${values}`;
    await spark(
      `CREATE TABLE sales.v${version} USING iceberg TBLPROPERTIES (${properties}) AS ${rows("(1), (3)")}`,
      `INSERT INTO sales.v${version} ${rows("(2), (4), (5)")}`,
      `DELETE FROM sales.v${version} WHERE id < 3`,
    );
  });

  const written = await keysIn(original.engine.parts.vectors.store, /^tables.*-deletes\./);
  expect(written.map((key) => extname(key))).toEqual(expect.arrayContaining([".parquet", ".puffin"]));

  const endpoint = ["--s3-endpoint", minio.endpoint];
  const [vault, shelf] = ["s3://vault/serac", join(folder, "backup")];
  const toVault = ["--backup-s3-endpoint", minio.endpoint, "--backup-kms-key", KMS_KEY];
  await Promise.all([
    serac(["backup", vault, "--store", onDisk, ...toVault], { ...WRONG_KEY, ...BACKUP_KEY }),
    serac(["backup", shelf, "--store", onS3, ...endpoint]),
  ]);
  const s3 = testS3Client(minio.endpoint);
  const kmsKeys = await eachAtOnce((await s3.listObjectsV2({ Bucket: "vault" })).Contents!, async ({ Key }) =>
    (await s3.headObject({ Bucket: "vault", Key })).SSEKMSKeyId?.split(":").at(-1),
  );
  expect(new Set(kmsKeys)).toEqual(new Set([KMS_KEY]));
  await Promise.all([destroy(onDisk), destroy(onS3)]);

  const cases = [
    { from: vault, to: join(folder, "from disk"), tables: ["own"] },
    { from: vault, to: "s3://lake/from-disk", tables: ["own"] },
    { from: shelf, to: join(folder, "from s3"), tables: ["own", "v2", "v3"] },
    { from: shelf, to: "s3://vault/from-s3", tables: ["own", "v2", "v3"] },
  ];
  const direct: Scan[] = [];
  const throughCatalog = [];
  const servers = [];
  await eachAtOnce(cases, ({ from, to }) => serac(["restore", from, "--store", to, ...endpoint]));
  for (const { to, tables } of cases) {
    const { engine, url } = await testServer(optionsOf(to));
    servers.push({ engine, url, tables });
    expect((await verifyStore(engine)).findings).toEqual([]);
    direct.push({ location: (await engine.status(DOCS)).table.metadataLocation });
    const common = { uri: `${url}/iceberg`, where: "id > 0", decoy: minio.endpoint };
    throughCatalog.push({ ...common, warehouse: "shop", table: "vectors.docs" });
    for (const table of tables) throughCatalog.push({ ...common, warehouse: "lake", table: `sales.${table}` });
  }
  const readDirectly = eachAtOnce(["pyiceberg", "duckdb"] as const, async (reader) => {
    const answers = await scanAll(
      reader,
      [...direct, ...direct.map((scan) => ({ ...scan, tag: "early" }))],
      minio.endpoint,
    );
    const expected = [...direct.map(() => IDS), ...direct.map(() => [2, ...IDS])];
    expect(answers.map((rows) => (rows instanceof Error ? rows.message : idsOf(rows)))).toEqual(expected);
  });
  const [answers] = await Promise.all([
    runPython<Record<string, object[][]>>("catalog_reads.py", { scans: throughCatalog }),
    readDirectly,
  ]);
  for (const [reader, scans] of Object.entries(answers))
    expect(scans.map(idsOf), reader).toEqual(throughCatalog.map(() => IDS));

  for (const { engine, url, tables } of servers.slice(2)) {
    const sql = sparkOnServer(url, "lake");
    await eachAtOnce(tables.slice(1), async (name) => {
      await sql(`DELETE FROM sales.${name} WHERE id = 4`);
      expect(idsOf(await sql(`SELECT * FROM sales.${name}`))).toEqual([3, 5]);
      expect(idsOf((await engine.lakehouse.tables.scan({ bucket: "lake", table: `sales.${name}` })).rows)).toEqual([
        3, 5,
      ]);
    });
  }
});
