// A table may come to the location of one that was purged, and the purge must not take its files.
import { expect, it, vi } from "vitest";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { gate } from "../../engine/watched-store.js";
import { HOUR, MINUTE, NAME, rowOf, testLake } from "../maintenance/test-lake.js";

async function withDuePurge() {
  const lake = await testLake({ store: Object.assign(new MemoryStore(), { url: "s3://test/store" }) });
  await lake.append([1]);
  const { metadataLocation } = await lake.tables.describe(NAME);
  await lake.tables.drop(NAME);
  lake.clock.skip(HOUR + MINUTE);
  const { catalog: other } = (await lake.openNode()).lakehouse;
  await other.resume();
  return {
    lake,
    other,
    metadataLocation,
    create: () => lake.tables.create({ ...NAME, columns: ["id int, part int, note string"], location: lake.location }),
  };
}

it("a slow purge spares the table that came once another node had finished it", async () => {
  const { lake, other, create } = await withDuePurge();
  const { files } = other.context.places;
  const [reached, passage, list] = [gate(), gate(), files.list];
  vi.spyOn(files, "list").mockImplementationOnce(async function* (folder) {
    reached.open();
    await passage.opened;
    yield* list(folder);
  });
  const slow = other.upkeep.run();
  await reached.opened;
  lake.clock.skip(11 * MINUTE);
  await lake.catalog.resume();
  await lake.catalog.upkeep.run();
  await create();
  await lake.tables.append({ ...NAME, rows: [rowOf(2)] });
  passage.open();
  await slow;
  expect(await lake.ids()).toEqual([2]);
});

it("a new table writes its metadata again if a whole purge ran before its commit", async () => {
  const { lake, other, create } = await withDuePurge();
  const { ledger } = lake.catalog;
  vi.spyOn(ledger, "transact").mockImplementationOnce(async (swap) => {
    await other.upkeep.run();
    return ledger.transact(swap);
  });
  await create();
  expect((await (await lake.openNode()).lakehouse.tables.scan(NAME)).rows).toEqual([]);
});

it("a dropped table is not registered again if a whole purge ran before its commit", async () => {
  const { lake, other, metadataLocation } = await withDuePurge();
  const { ledger } = lake.catalog;
  vi.spyOn(ledger, "transact").mockImplementationOnce(async (insert) => {
    await other.upkeep.run();
    return ledger.transact(insert);
  });
  const [namespace, name] = NAME.table.split(".");
  const registering = lake.catalog.registerTable(
    { bucket: NAME.bucket, namespace: [namespace], name },
    metadataLocation,
  );
  await expect(registering).rejects.toMatchObject({
    code: "invalid",
    message: expect.stringContaining(metadataLocation),
  });
  expect(await lake.catalog.allTables()).toEqual([]);
});
