import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { CountingStore } from "../../../../src/storage/counting-store.js";
import { MemoryStore } from "../../../../src/storage/memory-store.js";
import { commitRewrite } from "../../../../src/tables/maintenance/commit-rewrite.js";
import { MAINTENANCE, updateMaintenanceRecord } from "../../../../src/tables/maintenance/job-status.js";
import { currentSnapshot } from "../../../../src/tables/table-metadata.js";
import {
  HOUR,
  type Lake,
  type LakeOptions,
  MINUTE,
  NAME,
  PATIENTLY,
  range,
  rowOf,
  testLake,
} from "../../../tables/maintenance/test-lake.js";
import { SteppedClock } from "../../stepped-clock.js";

const ORDERS = { bucket: "lake", namespace: ["sales"], name: "orders" };

/** Three commits, and no compaction, whose worker would not keep to the clock. */
async function onSteppedClock(options: LakeOptions<SteppedClock> = {}) {
  const [clock, notices] = [new SteppedClock(), new Array<string>()];
  const store = new CountingStore(new MemoryStore(clock));
  const lake = await testLake({ clock, store, background: true, onNotice: (text) => notices.push(text), ...options });
  await lake.maintenance.configureBucket("lake", { compaction: { enabled: false } });
  for (const id of range(0, 3)) await lake.append([id]);
  const pass = async (ms: number, steps = 20) => {
    for (let step = 0; step < steps; step++) {
      await clock.advance(ms / steps);
      for (let turn = 0; turn < 20; turn++) await nextTurn();
    }
  };
  const states = async () => Object.values(await lake.maintenance.status(lake.id)).map(({ state }) => state);
  return { ...lake, store, notices, pass, states };
}

describe("maintenance in the background", () => {
  it("works a table off as time allows, and then holds no timer and makes no request", async () => {
    const lake = await onSteppedClock();
    await lake.files.write(`${lake.location}/data/stray.parquet`, Uint8Array.of(1));
    expect(await lake.states()).toEqual(["disabled", "never_run", "never_run", "never_run"]);
    await lake.pass(HOUR);
    expect(await lake.states()).toEqual(["disabled", "successful", "successful", "never_run"]);
    expect(await lake.maintenance.health(lake.id)).toMatchObject({ manifests: 1, snapshots: 4, smallFiles: 3 });

    await lake.pass(20 * 24 * HOUR, 100);
    expect(await lake.maintenance.health(lake.id)).toMatchObject({ snapshots: 1, retiredSnapshots: 0 });
    expect([await lake.ids(), (await lake.stored("/data")).length, lake.notices]).toEqual([[0, 1, 2], 3, []]);
    const requests = structuredClone(lake.store.counters.requests);
    await lake.pass(100 * 24 * HOUR);
    expect([lake.store.counters.requests, lake.clock.pendingTimers]).toEqual([requests, 0]);

    const status = await lake.maintenance.status(lake.id);
    await (await lake.openNode()).lakehouse.resume();
    await lake.pass(HOUR);
    expect(await lake.maintenance.status(lake.id)).toEqual(status);
  });

  it("does nothing on a node without background work, and is taken up by the next node that has it", async () => {
    const lake = await onSteppedClock({ background: false });
    await lake.pass(HOUR);
    expect(await lake.states()).toEqual(["disabled", "never_run", "never_run", "never_run"]);
    await (await lake.openNode({ background: true })).lakehouse.resume();
    await lake.pass(HOUR);
    expect(await lake.states()).toEqual(["disabled", "successful", "successful", "never_run"]);
  });

  it("keeps the metadata bounded under a stream of commits", async () => {
    const lake = await onSteppedClock({ properties: { "write.metadata.previous-versions-max": "2" } });
    await lake.maintenance.configureTable(lake.id, { snapshotExpiry: { maxSnapshotsToKeep: 3 } });
    for (const id of range(3, 23)) {
      await lake.append([id]);
      await lake.pass(HOUR, 3);
    }
    // Over 100 were written.
    expect((await lake.stored("/metadata")).length).toBeLessThan(30);
    expect([await lake.ids(), lake.notices]).toEqual([range(0, 23), []]);
  });

  it("reports a damaged table once, by the file's name, and forgets a dropped one", async () => {
    const lake = await onSteppedClock();
    const path = currentSnapshot((await lake.load()).metadata)!["manifest-list"];
    await lake.files.delete(path);
    await lake.pass(HOUR);
    const { manifestRewrite } = await lake.maintenance.status(lake.id);
    expect(manifestRewrite).toMatchObject({ state: "failed", message: expect.stringContaining(path) });
    expect(lake.notices).toEqual([expect.stringContaining("manifest rewrite of lake/sales.orders failed")]);

    await lake.catalog.dropTable(ORDERS, { purge: false });
    await lake.pass(HOUR);
    expect(await lake.catalog.ledger.read((records) => records.get(MAINTENANCE, lake.id))).toBeUndefined();
  });

  it("leaves a registered table alone, and compaction to the node that is at it", async () => {
    const lake = await onSteppedClock();
    const { record } = await lake.catalog.registerTable(
      { ...ORDERS, name: "twin" },
      (await lake.load()).metadataLocation,
    );
    await lake.maintenance.configureTable(lake.id, { compaction: { enabled: true } });
    const lease = { nodeId: "another", untilMs: lake.clock.now() + 2 * HOUR };
    await updateMaintenanceRecord(lake.catalog.ledger, lake.id, () => ({ lease }));
    await lake.pass(HOUR);
    expect((await lake.catalog.getTable(record)).metadataLocation).toBe(record.metadataLocation);
    expect(await lake.maintenance.health(lake.id)).toMatchObject({
      dataFiles: 3,
      jobs: { orphanCleanup: { state: "disabled", message: expect.stringContaining("another table") } },
    });
  });
});

it.each([
  ["format-version", "1", "compaction", "format version 1"],
  ["format-version", "3", "manifestRewrite", "format version 3"],
  ["gc.enabled", "false", "snapshotExpiry", "gc.enabled"],
] as const)("says why a table with %s %s gets no %s", async (name, value, job, reason) => {
  const { maintenance, id } = await testLake({ properties: { [name]: value } });
  const message = expect.stringContaining(reason);
  expect((await maintenance.status(id))[job]).toMatchObject({ state: "disabled", message });
  expect((await maintenance.run(id, { jobs: [job] })).jobs).toEqual({ [job]: { state: "skipped", message } });
});

it("does not say that compaction keeps up while it fails", async () => {
  const lake = await testLake();
  for (const id of range(0, 5)) await lake.append([id]);
  await lake.files.delete((await lake.stored("/data"))[0]);
  await lake.maintenance.run(lake.id, { jobs: ["compaction"] });
  expect(await lake.maintenance.health(lake.id)).toMatchObject({
    keepsUp: false,
    snapshot: expect.stringMatching(/^\d+$/),
    jobs: { compaction: { state: "failed", lastRunAt: expect.stringMatching(/^\d{4}-.*Z$/) } },
  });
});

it("slows writers on every node while compaction falls behind, and tells them", async () => {
  const lake = await testLake({ background: true, tableSettings: { maintenancePeriodMs: 20, leaseMs: 60 * MINUTE } });
  const other = (await lake.openNode({ background: false })).lakehouse;
  const append = async (id: number) => (await other.tables.append({ ...NAME, rows: [rowOf(id)] })).warnings;
  const configure = (enabled: boolean) => other.maintenance.configureTable(lake.id, { compaction: { enabled } });
  const warnings = [];
  for (const id of range(0, 6)) warnings.push(await append(id));

  // The first compaction is outrun, and the second is held up.
  let release = () => {};
  const whileReading = lake.catalog.whileReading.bind(lake.catalog);
  vi.spyOn(lake.catalog, "whileReading")
    .mockImplementationOnce(async (...args) => {
      for (const id of range(6, 12)) warnings.push(await append(id));
      return whileReading(...args);
    })
    .mockImplementationOnce((...args) => new Promise<void>((go) => (release = go)).then(() => whileReading(...args)));
  await lake.maintenance.configureTable(lake.id, { compaction: { maxBacklogFiles: 5 } });
  const health = () => other.maintenance.health(lake.id);
  await vi.waitFor(() => expect(lake.catalog.whileReading).toHaveBeenCalledTimes(2), PATIENTLY);
  try {
    expect(warnings.flatMap((some) => some ?? [])).toEqual([]);
    expect(await health()).toMatchObject({ keepsUp: false, backlogFiles: 6, writerDelayMs: 300 });
    const { lease } = (await lake.catalog.ledger.read((records) => records.get(MAINTENANCE, lake.id)))!;
    expect(lease!.untilMs).toBeLessThanOrEqual(lake.clock.now() + 2 * MINUTE);
    expect(await append(12)).toEqual([expect.stringMatching(/6 files behind.* delayed by 300 ms/)]);
    await configure(false);
    expect((await append(13)) ?? []).toEqual([]);
    await configure(true);
  } finally {
    release();
  }
  await vi.waitFor(async () => expect(await health()).toMatchObject({ keepsUp: true, writerDelayMs: 0 }), PATIENTLY);
  expect(await lake.ids()).toEqual(range(0, 14));
});

it("gets a commit through beside a writer on another node that would win every race", async () => {
  const lake = await testLake();
  const { tables, catalog } = (await lake.openNode()).lakehouse;
  const throttle = vi.fn(catalog.throttle);
  catalog.throttle = throttle;
  let [attempts, appends] = [0, new Array<Promise<unknown>>()];
  await commitRewrite(lake.catalog, lake.id, async () => {
    attempts++;
    // It commits during each attempt, unless it still waits for its last reply.
    if (throttle.mock.settledResults.every(({ type }) => type === "fulfilled")) {
      appends = [...appends, tables.append({ ...NAME, rows: [rowOf(appends.length)] })];
      await vi.waitFor(() => expect(throttle).toHaveBeenCalledTimes(appends.length), PATIENTLY);
    }
    return { operation: "replace" };
  });
  await Promise.all(appends);
  expect(attempts).toBeGreaterThan(3);
  expect(await lake.ids()).toEqual(range(0, appends.length));
});

describe("without background work", () => {
  it.each<[string, (lake: Lake) => Promise<unknown>]>([
    ["a requested round", (lake) => lake.maintenance.run(lake.id, { jobs: ["snapshotExpiry"] })],
    ["closing after many commits", (lake) => lake.engine.close()],
  ])("%s leaves no long log for the next process to read", async (_, end) => {
    const store = new CountingStore(new MemoryStore());
    const lake = await testLake({ store });
    for (const id of range(0, 64)) await lake.append([id]);
    await end(lake);
    const { catalog } = (await lake.openNode()).lakehouse;
    const before = store.counters.requests.get;
    await catalog.loadTable(ORDERS);
    expect(store.counters.requests.get - before).toBeLessThan(40);
  });
});
