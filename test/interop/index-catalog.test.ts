import { afterAll, beforeAll, describe, expect, it } from "vitest";
import type { JsonObject } from "../../src/base/json.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import { pinIceberg } from "../../src/tables/scan/pin-iceberg.js";
import type { IndexSchema } from "../../src/vectors/fields/schema.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { inOrder, plainRowsOf } from "./support/plain-rows.js";
import { runPython } from "./support/python.js";
import { type S3Service, startMinio } from "./support/s3-services.js";
import { sparkOnServer } from "./support/spark.js";

const TEAMS = ["db", "Net & Web", "é/ü"];
const columns = [
  { name: "team", type: "string" },
  { name: "n", type: "long" },
] as const;
const SCHEMAS: Record<string, IndexSchema> = {
  flat: { columns, partitionBy: [], strict: false },
  parted: { columns, partitionBy: [{ column: "team", transform: "identity" }], strict: false },
};

let minio: S3Service;

beforeAll(async () => {
  minio = await startMinio();
  await minio.createBucket("lake");
  await minio.createBucket("other");
});
afterAll(() => minio?.stop());

/** Each index has rows that were replaced and deleted over several flushes, so that delete files replace each other. */
async function serverWithIndexes(options: Partial<EngineOptions>) {
  const { engine, url } = await testServer({ ...options, settings: { maxFileBytes: 2048 } });
  const expected = new Map<string, JsonObject>();
  await engine.buckets.create("shop");
  for (const [index, schema] of Object.entries(SCHEMAS)) {
    const name = { bucket: "shop", index };
    await engine.indexes.create(name, { dimension: 2, metric: "euclidean", nonFilterableFields: [], schema });
    for (const [round, [first, end]] of [
      [0, 90],
      [80, 100],
      [5, 10],
    ].entries()) {
      const rows = Array.from({ length: end - first }, (_, i) => first + i).map((n) => ({
        key: `k${n}`,
        vector: [n, round],
        metadata: { team: TEAMS[(n + round) % 3], n },
      }));
      const gone = [`k${20 + round}`, `k${85 + round}`];
      await engine.put(name, rows);
      await engine.delete(name, gone);
      await engine.flush(name);
      for (const { key, vector, metadata } of rows) expected.set(key, { key, vector, _extra: null, ...metadata });
      for (const key of gone) expected.delete(key);
    }
  }
  return { engine, url, expected: inOrder([...expected.values()]) };
}

describe("through the catalog", () => {
  it("every engine reads an index's live rows, from a folder and from MinIO", async () => {
    const inFolder = await serverWithIndexes({ store: `${testFolder()}/my store` });
    const onMinio = await serverWithIndexes({ store: "s3://lake/indexes", s3: { endpoint: minio.endpoint } });
    const cases = [
      { ...inFolder, decoy: minio.endpoint },
      { ...onMinio, decoy: onMinio.url },
    ].flatMap((place) => [
      { ...place, index: "flat", where: "n >= 0" },
      { ...place, index: "parted", where: "n >= 0" },
      {
        ...place,
        index: "parted",
        where: "team = 'é/ü'",
        expected: place.expected.filter(({ team }) => team === "é/ü"),
      },
    ]);
    const scans = cases.map(({ url, index, where, decoy }) => {
      return { uri: `${url}/iceberg`, warehouse: "shop", table: `vectors.${index}`, where, decoy };
    });
    const { pyiceberg, duckdb } = await runPython<Record<string, JsonObject[][]>>("catalog_reads.py", { scans });
    for (const [i, { engine, url, index, where, expected }] of cases.entries()) {
      const spark = await sparkOnServer(url, "shop")(`SELECT * FROM vectors.${index} WHERE ${where}`);
      for (const [reader, rows] of Object.entries({ pyiceberg: pyiceberg[i], duckdb: duckdb[i], spark })) {
        expect(inOrder(rows), `${reader} in case ${i}`).toEqual(expected);
      }
      if (where !== "n >= 0") continue;
      const table = await engine.lakehouse.indexTables.load({ bucket: "shop", index });
      expect(await plainRowsOf(pinIceberg(table))).toEqual(expected);
    }
  });

  it("Spark writes a table in a user's bucket, an allowed folder and an allowed prefix, and nowhere else", async () => {
    const folder = testFolder();
    const allowedLocations = [`${folder}/allowed`, "s3://other/allowed"];
    const { engine, url } = await testServer({ allowedLocations, s3: { endpoint: minio.endpoint } });
    await engine.objects.buckets.create("mine");
    const spark = sparkOnServer(url, "shop");
    const create = (name: string, location: string) =>
      `CREATE TABLE db.${name} USING iceberg PARTITIONED BY (team) LOCATION '${location}' AS SELECT 'A b/é' AS team`;
    await spark("CREATE NAMESPACE db");
    for (const [i, location] of ["s3://mine/t", `file:${folder}/allowed/t`, "s3://other/allowed/t"].entries()) {
      await spark(create(`t${i}`, location));
      const table = await engine.lakehouse.catalog.loadTable({ bucket: "shop", namespace: ["db"], name: `t${i}` });
      expect(await plainRowsOf(pinIceberg(table))).toEqual([{ team: "A b/é" }]);
    }
    for (const location of [`file:${folder}/t`, "s3://other/t"]) {
      await expect(spark(create("refused", location))).rejects.toThrow("--allow-location");
    }
  });
});
