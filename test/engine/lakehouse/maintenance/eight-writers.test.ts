import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it, vi } from "vitest";
import { type Clock, systemClock } from "../../../../src/base/clock.js";
import { randomBelow, seededRandom } from "../../../../src/base/random.js";
import { MemoryStore } from "../../../../src/storage/memory-store.js";
import type { PinnedTable } from "../../../../src/tables/pinned-table.js";
import { pinIceberg } from "../../../../src/tables/scan/pin-iceberg.js";
import { currentSnapshot } from "../../../../src/tables/table-metadata.js";
import { HOUR, MINUTE, NAME, PATIENTLY, range, rowOf, testLake } from "../../../tables/maintenance/test-lake.js";

const GRACE = 2 * MINUTE;

/** The real time. A leap ahead fires the timers that it passes. */
class LeapingClock implements Clock {
  readonly sleep = systemClock.sleep;
  private aheadMs = 0;
  private readonly timers = new Set<{ atMs: number; fire(): void }>();

  now() {
    return Date.now() + this.aheadMs;
  }

  schedule(ms: number, action: () => void) {
    const timer = { atMs: this.now() + ms, fire: () => void (this.timers.delete(timer) && action()) };
    this.timers.add(timer);
    systemClock.schedule(ms, timer.fire);
    return () => void this.timers.delete(timer);
  }

  leap(ms: number) {
    this.aheadMs += ms;
    for (const timer of [...this.timers]) if (timer.atMs <= this.now()) timer.fire();
  }
}

/** Each read takes a turn of the event loop, so that nodes, timers and worker threads interleave. */
class TurnTakingStore extends MemoryStore {
  override async get(...args: Parameters<MemoryStore["get"]>) {
    await nextTurn();
    return super.get(...args);
  }
}

async function idsOf(table: PinnedTable) {
  const ids: number[] = [];
  for (const task of (await table.plan()).tasks) {
    for await (const { columns } of table.read(task, [1])) ids.push(...columns[0].map(Number));
  }
  return ids.sort((a, b) => a - b);
}

it("loses and doubles no row of eight writers on two nodes beside maintenance, and lets a long reader finish", async () => {
  const clock = new LeapingClock();
  const tableSettings = { maintenancePeriodMs: 50, readerGraceMs: GRACE, leaseMs: 500 * HOUR };
  const lake = await testLake({
    clock,
    store: new TurnTakingStore(clock),
    background: true,
    tableSettings,
    partitionBy: ["bucket(2, id)"],
  });
  const nodes = [lake.engine.lakehouse, (await lake.openNode()).lakehouse];
  await lake.maintenance.configureTable(lake.id, { snapshotExpiry: { maxSnapshotsToKeep: 2 } });

  let compactions = 0;
  for (const { catalog } of nodes) {
    const commit = catalog.commit.bind(catalog);
    vi.spyOn(catalog, "commit").mockImplementation(async (...args) => {
      const table = await commit(...args);
      const addsSnapshot = args[1].updates.some(({ action }) => action === "add-snapshot");
      const summary = currentSnapshot(table.metadata)?.summary;
      if (addsSnapshot && summary?.operation === "replace" && summary["deleted-data-files"]) compactions++;
      return table;
    });
  }

  // Each writer deletes only rows that it appended, so the model needs no order among the writers.
  const model = range(0, 8).map(() => new Array<number>());
  const expected = () => model.flat().sort((a, b) => a - b);
  const random = seededRandom(6);
  let nextId = 0;
  const write = async (own: number[], writer: number) => {
    const { tables } = nodes[writer % 2];
    const ids = range(nextId, (nextId += 6));
    await tables.append({ ...NAME, rows: ids.map(rowOf) });
    own.push(...ids);
    const doomed = own.splice(randomBelow(random, own.length - 1), 2);
    expect(await tables.deleteRows({ ...NAME, where: `id IN (${doomed.join()})` })).toMatchObject({ deleted: 2 });
  };
  const writeAtOnce = async () => {
    await Promise.all(model.map(write));
    expect(await lake.ids()).toEqual(expected());
  };

  await writeAtOnce();
  await nodes[1].sources.read(NAME, async (claimed) => {
    const rowsThen = expected();
    clock.leap(GRACE / 2);
    await vi.waitFor(
      async () => expect(await lake.catalog.claimedSnapshots(lake.id)).toContain(claimed.snapshotId),
      PATIENTLY,
    );
    await writeAtOnce();
    const unclaimed = pinIceberg(await lake.load());
    const isSwept = () =>
      unclaimed.plan().then(
        () => false,
        (error) => error.code === "corrupt",
      );
    // The writers never pause, so compaction has to get through beside them.
    for (const before = compactions; compactions < before + 3 || !(await isSwept());) {
      if (compactions >= before + 2) clock.leap(GRACE);
      expect(nextId, "the rows written before maintenance got through").toBeLessThan(10_000);
      await writeAtOnce();
    }
    expect(await idsOf(claimed)).toEqual(rowsThen);
  });

  await lake.maintenance.run(lake.id);
  clock.leap(200 * HOUR);
  await vi.waitFor(async () => {
    await lake.maintenance.run(lake.id);
    clock.leap(GRACE);
    const { dataFiles, deleteFiles, retiredSnapshots, snapshots } = await lake.maintenance.health(lake.id);
    expect([dataFiles, deleteFiles, retiredSnapshots, snapshots]).toEqual([2, 0, 0, 1]);
  }, PATIENTLY);
  expect([await lake.ids(), (await lake.stored("/data")).length]).toEqual([expected(), 2]);
});
