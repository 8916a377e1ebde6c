import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Engine } from "../../../../src/engine/engine.js";
import type { PinOptions } from "../../../../src/engine/lakehouse/sources/sources.js";
import type { TableSource } from "../../../../src/engine/lakehouse/sources/table-source.js";
import { Service } from "../../../../src/engine/service.js";
import { folderFiles } from "../../../../src/tables/files/folder-files.js";
import { metadataToJson } from "../../../../src/tables/table-metadata.js";
import { plainRowsOf } from "../../../interop/support/plain-rows.js";
import { testEngine, testFolder } from "../../../support/engines.js";
import { testServer } from "../../../support/servers.js";
import { add, CREATE, writeCommit } from "../../../tables/delta/written-log.js";
import { mockServer } from "../../../tables/remote/mock-catalog.js";

const ORDERS = { bucket: "lake", table: "sales.eu.orders" };
const ORDERS_NAME = { bucket: "lake", namespace: ["sales", "eu"], name: "orders" };

async function idsOf(engine: Engine, source: TableSource, options?: PinOptions): Promise<unknown[]> {
  return (await engine.lakehouse.sources.read(source, plainRowsOf, options)).map(({ id, key }) => id ?? key);
}

/** The tag "first" has the row 1, and the main branch has 2 and 3. */
async function makeOrders({ lakehouse: { tables } }: Engine): Promise<void> {
  await tables.create({ ...ORDERS, columns: ["id long not null"] });
  await tables.append({ ...ORDERS, rows: [{ id: 1 }] });
  await tables.setRef("tag", { ...ORDERS, name: "first" });
  await tables.append({ ...ORDERS, rows: [{ id: 2 }, { id: 3 }] });
  await tables.deleteRows({ ...ORDERS, where: "id = 1" });
}

function catalogsFile(catalogs: object): string {
  const path = join(testFolder(), "catalogs.json");
  writeFileSync(path, JSON.stringify({ catalogs }));
  return path;
}

describe("Serac's own tables", () => {
  it("are read at a ref, a snapshot, or by their location", async () => {
    const engine = await testEngine();
    await makeOrders(engine);
    const first = { ...ORDERS, ref: "first" };
    const snapshotId = await engine.lakehouse.sources.read(ORDERS, async (table) => table.snapshotId);
    expect([
      await idsOf(engine, ORDERS),
      await idsOf(engine, first),
      await idsOf(engine, first, { snapshotId }),
    ]).toEqual([[2, 3], [1], [2, 3]]);
    await expect(idsOf(engine, ORDERS, { asOfMs: 1 })).rejects.toMatchObject({ code: "not_found" });

    const { record, metadataLocation } = await engine.lakehouse.catalog.loadTable(ORDERS_NAME);
    expect(await idsOf(engine, { location: record.location })).toEqual([2, 3]);
    await engine.lakehouse.tables.append({ ...ORDERS, rows: [{ id: 4 }] });
    expect(await idsOf(engine, { location: record.location })).toEqual([2, 3, 4]);
    expect(await idsOf(engine, { location: metadataLocation })).toEqual([2, 3]);
  });

  it("include its indexes", async () => {
    const engine = await testEngine();
    const name = { bucket: "team", index: "notes" };
    const service = new Service(engine);
    await service.createIndex({ ...name, dimension: 2 });
    await service.upsert({ ...name, rows: [{ key: "a", vector: [1, 2] }] });
    await service.flush(name);
    expect(await idsOf(engine, { bucket: "team", table: "vectors.notes" })).toEqual(["a"]);
    for (const source of [
      { bucket: "team", table: "vectors.none" },
      { bucket: "none", table: "vectors.notes" },
    ]) {
      await expect(idsOf(engine, source)).rejects.toMatchObject({ code: "not_found" });
    }
  });
});

describe("a location", () => {
  it("must be allowed, and so must the files that its table names", async () => {
    const [allowed, other] = [testFolder(), testFolder()];
    const engine = await testEngine({ allowedLocations: [allowed] });
    const files = folderFiles("/");
    await writeCommit({ files, folder: other }, 0, CREATE);
    await writeCommit({ files, folder: `${allowed}/absolute` }, 0, [...CREATE, add(`file://${other}/a.parquet`)]);
    await writeCommit({ files, folder: `${allowed}/dotted` }, 0, [...CREATE, add("%2E%2E/../a.parquet")]);
    symlinkSync(other, join(allowed, "link"));
    const refused = [
      other,
      "relative/path",
      "gs://bucket/t",
      "s3://elsewhere/t",
      ...["link", "absolute", "dotted"].map((name) => join(allowed, name)),
    ];
    for (const location of refused)
      await expect(idsOf(engine, { location }), location).rejects.toMatchObject({ code: "invalid" });
    mkdirSync(join(allowed, "empty"));
    await expect(idsOf(engine, { location: join(allowed, "empty") })).rejects.toMatchObject({ code: "not_found" });
  });
});

describe("another catalog", () => {
  it("may be a second Serac, whose files come through its S3 API", async () => {
    const second = await testServer();
    await makeOrders(second.engine);
    const engine = await testEngine({
      catalogsFile: catalogsFile({ branch: { url: `${second.url}/iceberg`, warehouse: "lake" } }),
    });
    const source = { catalog: "branch", table: ORDERS.table };
    expect([await idsOf(engine, source), await idsOf(engine, { ...source, ref: "first" })]).toEqual([[2, 3], [1]]);
    await second.engine.lakehouse.tables.append({ ...ORDERS, rows: [{ id: 4 }] });
    expect(await idsOf(engine, source)).toEqual([2, 3, 4]);
    await expect(idsOf(engine, { ...source, table: "sales.none" })).rejects.toMatchObject({ code: "not_found" });
    await expect(idsOf(engine, { ...source, catalog: "brunch" })).rejects.toThrow('the nearest name is "branch"');
  });

  it("cannot have a node read the node's own tables", async () => {
    let metadata = {};
    const { url } = await mockServer(() => ({ body: { metadata } }));
    const engine = await testEngine({ catalogsFile: catalogsFile({ other: { url } }) });
    await makeOrders(engine);
    metadata = metadataToJson((await engine.lakehouse.catalog.loadTable(ORDERS_NAME)).metadata);
    await expect(idsOf(engine, { catalog: "other", table: "a.b" })).rejects.toThrow(
      "is outside the stores in which tables may lie",
    );
  });
});
