import { describe, expect, it } from "vitest";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { runPython } from "./support/python.js";
import { sparkWith } from "./support/spark.js";

const WAREHOUSE = "lake";
const ODD = "Ünï 100% a+b";

/** A server whose warehouse is also a vector bucket, with one index. */
async function serverWithIndex() {
  const { engine, client, url, notices } = await testServer();
  const index = { vectorBucketName: WAREHOUSE, indexName: "docs" };
  await client.createVectorBucket({ vectorBucketName: WAREHOUSE });
  await client.createIndex({ ...index, dataType: "float32", dimension: 2, distanceMetric: "cosine" });
  await client.putVectors({ ...index, vectors: ["k1", "k2"].map((key) => ({ key, data: { float32: [1, 2] } })) });
  await engine.flush({ bucket: WAREHOUSE, index: "docs" });
  return { catalog: engine.lakehouse.catalog, uri: `${url}/iceberg`, notices };
}

function drive(client: string, uri: string) {
  return runPython<unknown>("catalog_clients.py", { client, uri, warehouse: WAREHOUSE, outside: testFolder() });
}

describe("the REST catalog", () => {
  it("serves PyIceberg", async () => {
    const { uri, notices } = await serverWithIndex();
    expect(await drive("pyiceberg", uri)).toEqual({
      propertyChanges: { removed: ["old"], updated: ["owner"], missing: ["absent"] },
      properties: { owner: "bo" },
      children: [["py", ODD]],
      namespaceTwice: expect.stringMatching(/^NamespaceAlreadyExistsError/),
      stale: expect.stringMatching(/^CommitFailedException.*stale/),
      breaking: expect.stringMatching(/^BadRequestError.*"note".*from string to long/),
      events: {
        ids: [1, 2, 3],
        columns: ["id long", "note string", "tag string"],
        partitions: ["bucket[4]"],
        sortOrder: 1,
        refs: ["main", "v1"],
        snapshots: 1,
      },
      existsWhileStaged: false,
      stagedVersion: 1,
      renamed: [4, 5],
      oldName: expect.stringMatching(/^NoSuchTableError/),
      registered: [1, 2, 3],
      outside: expect.stringMatching(/^BadRequestError.*--allow-location/),
      tables: ["again", "b", "d", "e"],
      dropFull: expect.stringMatching(/^NamespaceNotEmptyError/),
      indexKeys: ["k1", "k2"],
      indexCommit: expect.stringMatching(/^ForbiddenError.*read-only.*serac ingest/),
      signed: [["py"], ["vectors"]],
    });
    expect(notices).toEqual([]);
  });

  it("serves DuckDB", async () => {
    const { uri, notices } = await serverWithIndex();
    expect(await drive("duckdb", uri)).toEqual({
      events: [
        [1, "a", null],
        [3, "c", null],
      ],
      renamed: [[1], [3], [7]],
      tables: [["renamed"]],
      indexKeys: [["k1"], ["k2"]],
      indexDrop: expect.stringMatching(/403|read-only/),
    });
    expect(notices).toEqual([]);
  });

  it("serves Spark", async () => {
    const { uri, catalog, notices } = await serverWithIndex();
    const paged = { "rest-page-size": "1", "snapshot-loading-mode": "refs" };
    const spark = sparkWith({ type: "rest", uri, warehouse: WAREHOUSE, ...paged });
    const load = (name: string) => catalog.loadTable({ bucket: WAREHOUSE, namespace: ["db"], name });

    await spark(
      "CREATE NAMESPACE db",
      `CREATE NAMESPACE db.\`${ODD}\``,
      "CREATE TABLE db.t USING iceberg PARTITIONED BY (bucket(2, id)) AS SELECT 1 AS id",
    );
    const first = (await load("t")).metadata["current-snapshot-id"];
    await spark("REPLACE TABLE db.t USING iceberg TBLPROPERTIES ('format-version' = '3') AS SELECT 'x' AS id, 2 AS n");
    expect(await spark(`SELECT id FROM db.t VERSION AS OF ${first}`)).toEqual([{ id: 1 }]);

    // Another commit comes between Spark's load and its own, which is then stale.
    const { commit } = catalog;
    const outcomes: string[] = [];
    catalog.commit = async (table, change) => {
      if (outcomes.length === 0) {
        await commit.call(catalog, table, {
          requirements: [],
          updates: [{ action: "remove-snapshot-ref", "ref-name": "main" }],
        });
      }
      const result = commit.call(catalog, table, change);
      outcomes.push(await result.then(() => "applied", String));
      return result;
    };
    await spark("INSERT INTO db.t VALUES ('y', 3)");
    catalog.commit = commit;
    expect(outcomes).toEqual([expect.stringContaining("stale"), "applied"]);

    await spark("CREATE TABLE db.empty (id int) USING iceberg", "REPLACE TABLE db.empty (id string) USING iceberg");
    expect((await load("empty")).metadata.schemas.map(({ fields }) => fields[0].type)).toEqual(["int", "string"]);

    const { metadataLocation, metadata } = await load("t");
    expect(metadata).toMatchObject({ "format-version": 3, "next-row-id": 2 });
    const moved = `db.\`${ODD}\`.\`${ODD}\``;
    await spark(`ALTER TABLE db.t RENAME TO ${moved}`);
    expect((await catalog.allTables()).map(({ name }) => name.name)).toContain(ODD);
    await spark(`DROP TABLE ${moved}`, `CALL system.register_table('db.again', '${metadataLocation}')`);
    expect(await spark("SELECT * FROM db.again")).toEqual([{ id: "y", n: 3 }]);
    expect((await spark("SHOW TABLES IN db")).map((row) => row.tableName)).toEqual(["again", "empty"]);
    expect(await spark("SHOW NAMESPACES")).toEqual([{ namespace: "db" }, { namespace: "vectors" }]);
    expect(await spark("SELECT key FROM vectors.docs ORDER BY key")).toEqual([{ key: "k1" }, { key: "k2" }]);
    await expect(spark("ALTER TABLE vectors.docs ADD COLUMN x int")).rejects.toThrow(/read-only.*serac ingest/);
    await expect(spark("CREATE VIEW db.v AS SELECT 1")).rejects.toThrow(/does not support/);
    expect(notices).toEqual([]);
  });
});
