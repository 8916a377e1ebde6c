import { symlinkSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { expireSnapshots } from "../../../src/tables/maintenance/expire-snapshots.js";
import { removeOrphans } from "../../../src/tables/maintenance/orphan-files.js";
import { sweepRetired } from "../../../src/tables/maintenance/sweep-retired.js";
import { commitChange } from "../../../src/tables/write/commit-change.js";
import { testFolder } from "../../support/engines.js";
import { HOUR, type Lake, MINUTE, NAME, rowOf, testLake } from "./test-lake.js";

const OTHER = { ...NAME, table: "sales.other" };
const OTHER_NAME = { bucket: "lake", namespace: ["sales"], name: "other" };

async function createOther(lake: Lake, location?: string) {
  await lake.tables.create({ ...OTHER, columns: ["id int not null, part int, note string"], location });
  return lake.catalog.getTable(OTHER_NAME);
}

const rowsOfOther = async (lake: Lake) => (await lake.tables.scan(OTHER)).rows;
const firstFile = async (lake: Lake) => (await lake.inventory()).files[0].entry.data_file;

/** As `add_files` does: the file stays where it is. */
async function addFile(lake: Lake, to: { id: string }, file: Awaited<ReturnType<typeof firstFile>>, path?: string) {
  const added = [{ specId: 0, file: { ...file, file_path: path ?? file.file_path } }];
  await commitChange(lake.catalog, to, { operation: "append", added }, { admit: async () => {} });
}

async function expireAndSweep(lake: Lake) {
  lake.clock.skip(MINUTE);
  await expireSnapshots(lake.catalog, lake.id, {
    minSnapshotsToKeep: 1,
    maxSnapshotsToKeep: 1,
    maxSnapshotAgeHours: 0,
  });
  lake.clock.skip(2 * HOUR);
  await sweepRetired(lake.catalog, lake.id);
}

async function cleanOrphans(lake: Lake, id = lake.id) {
  lake.clock.skip(100 * HOUR);
  return removeOrphans(lake.catalog, id, { olderThanHours: 72 });
}

describe("a file that another table has taken in where it lies", () => {
  it.each([
    ["expiry", (lake: Lake) => lake.remove("id = 1").then(() => expireAndSweep(lake))],
    [
      "a purge",
      (lake: Lake) => lake.tables.drop(NAME).then(() => (lake.clock.skip(2 * HOUR), lake.catalog.upkeep.run())),
    ],
  ])("outlives %s in the first", async (_, letGo) => {
    const lake = await testLake();
    await lake.append([1]);
    await addFile(lake, await createOther(lake), await firstFile(lake));
    await letGo(lake);
    expect(await rowsOfOther(lake)).toEqual([rowOf(1)]);
  });

  it("is spared for a registered table too, and is not that table's to purge", async () => {
    const lake = await testLake();
    await lake.append([1]);
    await addFile(lake, await createOther(lake), await firstFile(lake));
    const { metadataLocation } = await lake.catalog.unregisterTable(OTHER_NAME);
    const { record } = await lake.catalog.registerTable(OTHER_NAME, metadataLocation);
    await expect(cleanOrphans(lake)).rejects.toThrow("another table");
    expect(await cleanOrphans(lake, record.id)).toEqual([]);
    await lake.catalog.dropTable(OTHER_NAME, { purge: true });
    lake.clock.skip(2 * HOUR);
    await lake.catalog.upkeep.run();
    expect([await cleanOrphans(lake), await lake.ids()]).toEqual([[], [1]]);
  });
});

describe("a folder that a symbolic link leads to as well", () => {
  async function withLink() {
    const folder = testFolder();
    const lake = await testLake({ allowedLocations: [folder], location: `${folder}/t` });
    symlinkSync(`${folder}/t`, `${folder}/link`);
    await lake.append([1]);
    return { lake, link: `${folder}/link` };
  }

  it("is shared by the tables that lie there under either name", async () => {
    const { lake, link } = await withLink();
    const other = await createOther(lake, link);
    await lake.tables.append({ ...OTHER, rows: [rowOf(2)] });
    for (const id of [lake.id, other.id]) await expect(cleanOrphans(lake, id)).rejects.toThrow("another table");
    expect([await lake.ids(), await rowsOfOther(lake)]).toEqual([[1], [rowOf(2)]]);
  });

  it("takes no file of its table under the link's name, which would pass for an orphan", async () => {
    const { lake, link } = await withLink();
    const file = await firstFile(lake);
    await lake.files.write(`${link}/data/copy.parquet`, await lake.files.read(file.file_path));
    await expect(addFile(lake, lake, file, `${link}/data/copy.parquet`)).rejects.toThrow("a link leads");
  });
});

describe("files that were in a folder before its table", () => {
  it("can be added after orphan cleanup has run, since it would never take them", async () => {
    const lake = await testLake();
    await lake.append([1]);
    const file = await firstFile(lake);
    await lake.engine.objects.buckets.create("exports");
    await lake.files.write("s3://exports/day=1/old.parquet", await lake.files.read(file.file_path));
    const other = await createOther(lake, "s3://exports");
    expect(await cleanOrphans(lake, other.id)).toEqual([]);
    await addFile(lake, other, file, "s3://exports/day=1/old.parquet");
    expect(await rowsOfOther(lake)).toEqual([rowOf(1)]);
  });

  it("are no orphans of an older table that moves there", async () => {
    const lake = await testLake();
    await lake.engine.objects.buckets.create("exports");
    lake.clock.skip(HOUR);
    await lake.files.write("s3://exports/data/report.parquet", Uint8Array.of(1));
    lake.clock.skip(HOUR);
    await lake.catalog.commit(lake, {
      requirements: [],
      updates: [{ action: "set-location", location: "s3://exports" }],
    });
    await lake.files.write("s3://exports/data/stray.parquet", Uint8Array.of(1));
    expect((await cleanOrphans(lake)).map(({ path }) => path)).toEqual(["s3://exports/data/stray.parquet"]);
  });
});
