import { mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import type { JsonObject } from "../../src/base/json.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import type { TableSource } from "../../src/engine/lakehouse/sources/table-source.js";
import { inOrder, newEmbedder, reviews } from "../engine/lakehouse/links/model-table.js";
import { DOCS, listEveryRow } from "../engine/test-node.js";
import { nearestRows } from "../support/brute-force.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { StandInEmbedder, standInVector } from "../support/stand-ins.js";
import { runPython } from "./support/python.js";
import { sparkOnServer } from "./support/spark.js";

const TABLE = { bucket: "lake", table: "sales.reviews" };

/** A server whose model records what it embeds. */
async function server(options: Partial<EngineOptions> = {}, embedder = newEmbedder()) {
  const { engine, url, notices } = await testServer(options);
  vi.spyOn(engine.models, "embedder").mockReturnValue(embedder);
  const { links } = engine.lakehouse;
  return {
    engine,
    url,
    notices,
    links,
    link: (source: TableSource) => links.link({ ...DOCS, source, text: "text", key: ["id"] }),
    rows: async () => inOrder((await listEveryRow(engine, { metadata: true })).map(({ metadata }) => metadata!)),
    embedded: () => embedder.calls.splice(0).flat().sort(),
  };
}

describe("an indexed table that Spark changes", () => {
  it("is searched as brute force would, and no unchanged text is embedded again", async () => {
    const embedder = new StandInEmbedder("stand-in", 16);
    const { engine, url, notices, links, embedded } = await server({}, embedder);
    await engine.lakehouse.catalog.createBucket(TABLE.bucket);
    const spark = sparkOnServer(url, TABLE.bucket);
    const vectorOf = (text: unknown) => standInVector(embedder.model, embedder.dimension, String(text));
    const rowsOf = (from: number, to: number, text: string, stars: string) =>
      `SELECT id, ${text} AS text, CAST(${stars} AS int) AS stars, CAST(id / 4 AS decimal(9, 2)) AS price,
         timestamp'2026-01-01 00:00:00Z' + make_interval(0, 0, 0, id) AS at FROM range(${from}, ${to}, 1, 1)`;
    const append = (from: number, to: number) =>
      `INSERT INTO sales.reviews ${rowsOf(from, to, "concat('review ', id)", "id % 5")}`;
    // Of the rows that match, some get a new text, some go, and the rest change only another column.
    const merge = (from: number, to: number, word: string) =>
      `MERGE INTO sales.reviews t USING (${rowsOf(from, to, `concat('${word} ', id)`, "id % 3")}) s ON t.id = s.id
       WHEN MATCHED AND s.id % 10 = 0 THEN DELETE
       WHEN MATCHED AND s.id % 10 = 1 THEN UPDATE SET *
       WHEN MATCHED THEN UPDATE SET stars = s.stars
       WHEN NOT MATCHED THEN INSERT *`;
    await spark(
      "CREATE NAMESPACE sales",
      "CREATE TABLE sales.reviews (id bigint, text string, stars int, price decimal(9, 2), at timestamp) USING iceberg",
    );
    await links.link({ ...DOCS, source: TABLE, text: "text", key: ["id"] });

    let known = new Set<unknown>();
    async function step(...statements: string[]) {
      const rows = await spark(
        ...statements,
        "SELECT id, text, stars >= 2 AND price < 40.25 AND at > timestamp'2026-01-20 00:00:00Z' AS passes FROM sales.reviews",
      );
      const { snapshot } = await engine.lakehouse.tables.describe(TABLE);
      const status = await links.sync(DOCS);
      expect(status).toMatchObject({ state: "synced", rows: rows.length, synced: { id: snapshot!.id } });
      const fresh = rows.map(({ text }) => text).filter((text) => !known.has(text));
      expect(embedded()).toEqual(fresh.sort());
      known = new Set(rows.map(({ text }) => text));

      const where = "stars >= 2 AND price < 40.25 AND at > timestamp '2026-01-20 00:00:00Z'";
      for (const request of [{ topK: 1000 }, { topK: 10 }, { topK: 1000, where }, { topK: 10, where }]) {
        const { hits } = await engine.query({ ...DOCS, ...request, text: "query", mode: "vector", effort: "exact" });
        const passing = rows.filter(({ passes }) => passes || !request.where);
        const candidates = passing.map(({ id, text }) => ({ key: String(id), vector: vectorOf(text) }));
        const nearest = nearestRows("cosine", vectorOf("query"), candidates, request.topK);
        expect(nearest.length).toBeGreaterThanOrEqual(10);
        expect(hits.map(({ key, distance }) => ({ key, distance }))).toEqual(
          nearest.map(({ key, distance }) => ({ key, distance: expect.closeTo(distance, 4) })),
        );
      }
      return { embedded: fresh.length, operation: snapshot!.operation, summary: snapshot!.summary };
    }

    expect(await step(append(0, 100))).toMatchObject({ embedded: 100 });
    await engine.flush(DOCS);
    expect(await step(append(100, 200))).toMatchObject({ embedded: 100, operation: "append" });
    expect(await step(merge(150, 210, "copied"))).toMatchObject({
      embedded: 15,
      summary: { "deleted-data-files": "1", "total-delete-files": "0" },
    });
    const onRead = "ALTER TABLE sales.reviews SET TBLPROPERTIES ('write.merge.mode' = 'merge-on-read')";
    expect(await step(onRead, merge(20, 120, "merged"))).toMatchObject({
      embedded: 10,
      summary: { "added-position-deletes": "100" },
    });
    await engine.flush(DOCS);
    const compact = "CALL system.rewrite_data_files(table => 'sales.reviews', options => map('rewrite-all', 'true'))";
    expect(await step(compact)).toMatchObject({
      embedded: 0,
      operation: "replace",
      summary: { "total-data-files": "1" },
    });
    expect((await engine.status(DOCS)).unflushedChanges).toBe(0);
    expect(notices).toEqual([]);
  });
});

describe("a link to a table elsewhere", () => {
  it("follows a Delta table through an append, a merge, a compaction and a delete", async () => {
    const folder = join(testFolder(), "reviews");
    const versions = await runPython<{ version: number; rows: JsonObject[] }[]>("delta_changes.py", { folder });
    const [log, whole] = [join(folder, "_delta_log"), join(folder, "whole-log")];
    renameSync(log, whole);
    mkdirSync(log);
    const { links, link, rows, embedded } = await server({ allowedLocations: [folder] });

    const counts = [];
    for (const { version, rows: wanted } of versions) {
      for (const name of readdirSync(whole))
        if (parseInt(name) <= version) renameSync(join(whole, name), join(log, name));
      await link({ location: folder });
      expect((await links.sync(DOCS)).synced?.id).toBe(String(version));
      expect(await rows()).toEqual(inOrder(wanted));
      counts.push(embedded().length);
    }
    expect(counts).toEqual([6, 4, 2, 0, 0]);
  });

  /** Another server's table of three rows. */
  async function ownedElsewhere(location?: string) {
    const { engine, url } = await server({ allowedLocations: location ? [location] : [] });
    const { tables } = engine.lakehouse;
    // Its values are strings and numbers.
    const append = (from: number, to: number) => tables.append({ ...TABLE, rows: reviews(from, to) as JsonObject[] });
    await tables.create({ ...TABLE, columns: ["id string, text string, n int"], location });
    await append(0, 3);
    return {
      url,
      metadataFile: async () => ({ location: (await tables.describe(TABLE)).metadataLocation }),
      change: () => append(3, 5).then(() => tables.deleteRows({ ...TABLE, where: "n = 0" })),
    };
  }

  it("follows a table of another Serac's catalog, and reads its files through that server", async () => {
    const [owner, catalogsFile] = [await ownedElsewhere(), join(testFolder(), "catalogs.json")];
    const other = { url: `${owner.url}/iceberg`, warehouse: TABLE.bucket };
    writeFileSync(catalogsFile, JSON.stringify({ catalogs: { other } }));
    const { links, link, rows, embedded } = await server({ catalogsFile });
    await link({ catalog: "other", table: TABLE.table });
    expect((await links.sync(DOCS)).rows).toBe(3);
    await owner.change();
    await links.sync(DOCS);
    expect([await rows(), embedded().length]).toEqual([inOrder(reviews(1, 5)), 5]);
  });

  it("stays at a metadata file until it is pointed at the next", async () => {
    const folder = join(testFolder(), "reviews");
    const owner = await ownedElsewhere(folder);
    const refusal = { code: "invalid", message: expect.stringContaining("--allow-location") };
    await expect((await server()).link(await owner.metadataFile())).rejects.toMatchObject(refusal);
    const { links, link, rows, embedded } = await server({ allowedLocations: [folder] });
    await link(await owner.metadataFile());
    await owner.change();
    expect((await links.sync(DOCS)).rows).toBe(3);
    await link(await owner.metadataFile());
    await links.sync(DOCS);
    expect([await rows(), embedded().length]).toEqual([inOrder(reviews(1, 5)), 5]);
  });
});
