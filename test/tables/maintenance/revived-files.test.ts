// A commit may bring back a file that only expired snapshots lead to, as when a mistaken delete is undone.
import { describe, expect, it, vi } from "vitest";
import { expireSnapshots } from "../../../src/tables/maintenance/expire-snapshots.js";
import { sweepRetired } from "../../../src/tables/maintenance/sweep-retired.js";
import { pinIceberg } from "../../../src/tables/scan/pin-iceberg.js";
import { commitChange } from "../../../src/tables/write/commit-change.js";
import { DataWriter } from "../../../src/tables/write/data-writer.js";
import { gate } from "../../engine/watched-store.js";
import { HOUR, MINUTE, testLake } from "./test-lake.js";

const ONLY_THE_HEAD = { minSnapshotsToKeep: 1, maxSnapshotsToKeep: 1, maxSnapshotAgeHours: 0 };

/** The file of row 1 is in expired snapshots alone, and their grace period is over. */
async function withExpiredFile() {
  const lake = await testLake();
  await lake.append([1]);
  const [{ specId, entry }] = (await pinIceberg(await lake.load()).plan()).tasks;
  await lake.append([2]);
  await lake.remove("id = 1");
  lake.clock.skip(MINUTE);
  await expireSnapshots(lake.catalog, lake.id, ONLY_THE_HEAD);
  lake.clock.skip(HOUR + MINUTE);
  const { catalog } = (await lake.openNode()).lakehouse;
  const { files } = catalog.context.places;
  return {
    lake,
    revive: () => commitChange(lake.catalog, lake, { operation: "append", added: [{ specId, file: entry.data_file }] }),
    /** Starts a sweep on another node, and holds it up just before its first deletion. */
    async beginSweep() {
      const [reached, passage, remove] = [gate(), gate(), files.delete];
      vi.spyOn(files, "delete").mockImplementation((path) => (reached.open(), passage.opened.then(() => remove(path))));
      const sweep = sweepRetired(catalog, lake.id);
      await Promise.race([reached.opened, sweep]);
      return () => (passage.open(), sweep);
    },
  };
}

describe("a file of an expired snapshot", () => {
  it("is spared if it comes back before the sweep", async () => {
    const { lake, revive, beginSweep } = await withExpiredFile();
    await revive();
    await (
      await beginSweep()
    )();
    expect(await lake.ids()).toEqual([1, 2]);
  });

  it("cannot come back while a sweep is deleting it", async () => {
    const { lake, revive, beginSweep } = await withExpiredFile();
    const endSweep = await beginSweep();
    await expect(revive()).rejects.toThrow(/only expired snapshots .* is being deleted/);
    await endSweep();
    expect(await lake.ids()).toEqual([2]);
  });

  it("cannot come back by a commit that was verified before the sweep began", async () => {
    const { lake, revive, beginSweep } = await withExpiredFile();
    const { ledger } = lake.catalog;
    let endSweep!: () => Promise<unknown>;
    vi.spyOn(ledger, "transact").mockImplementationOnce(async (swap) => {
      endSweep = await beginSweep();
      return ledger.transact(swap);
    });
    await expect(revive()).rejects.toThrow("is being deleted");
    await endSweep();
    expect(await lake.ids()).toEqual([2]);
  });

  it("holds up no slow writer whose files are as old", async () => {
    const { lake, beginSweep } = await withExpiredFile();
    const writer = new DataWriter({ ...(await lake.load()), runtime: lake.catalog.context.runtime });
    await writer.write([[3], [0], ["slow"]]);
    const added = await writer.finish();
    lake.clock.skip(5 * HOUR);
    const endSweep = await beginSweep();
    await commitChange(lake.catalog, lake, { operation: "append", added });
    await endSweep();
    expect(await lake.ids()).toEqual([2, 3]);
  });
});
