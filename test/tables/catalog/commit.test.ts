import { describe, expect, it } from "vitest";
import { hasCode } from "../../../src/base/errors.js";
import { seededRandom } from "../../../src/base/random.js";
import { CountingStore } from "../../../src/storage/counting-store.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import type { DataFile } from "../../../src/tables/manifest.js";
import { manifestsOf } from "../../../src/tables/open-table.js";
import { encodeTableMetadata } from "../../../src/tables/table-metadata.js";
import { applyUpdates } from "../../../src/tables/updates/apply-updates.js";
import { produceSnapshot } from "../../../src/tables/write/produce-snapshot.js";
import { FaultyStore, NO_FAULTS } from "../../simulator/faulty-store.js";
import { Scheduler } from "../../simulator/scheduler.js";
import {
  append,
  catalogOn,
  DB,
  DEFINITION,
  failure,
  livePaths,
  PARQUET,
  prepareAppend,
  setProperties,
  T,
  testCatalog,
  writeFile,
} from "./test-catalog.js";

const U = { ...DB, name: "u" };

async function withTable() {
  const context = await testCatalog();
  await context.catalog.createTable(T, DEFINITION);
  return { ...context, before: await append(context.catalog, T) };
}

describe("a commit", () => {
  it("that is stale is a conflict, and leaves no file", async () => {
    const { catalog, other, before, pathsBelow } = await withTable();
    const late = await prepareAppend(catalog, T);
    const { record } = await append(other, T);
    const paths = await pathsBelow(before.record.location);
    await expect(catalog.commit(T, late.commit)).rejects.toMatchObject(failure("conflict", /branch "main" is at/));
    expect([await catalog.getTable(T), await pathsBelow(record.location)]).toEqual([record, paths]);
  });

  it("is worked out again on top of one that another node slips in", async () => {
    const { catalog, other, before, pathsBelow } = await withTable();
    let checks = 0;
    const check = async () => void (checks++ === 0 && (await other.commit(T, setProperties({ theirs: "1" }))));
    const { metadata, metadataLocation } = await catalog.commit(T, setProperties({ ours: "1" }), { check });
    expect([metadata.properties, checks]).toEqual([{ theirs: "1", ours: "1" }, 2]);
    const stored = (await pathsBelow(before.record.location)).filter((path) => path.endsWith(".json"));
    expect(stored).toEqual([...metadata["metadata-log"].map((entry) => entry["metadata-file"]), metadataLocation]);
  });

  it("changes all of its tables or none", async () => {
    const { catalog, before } = await withTable();
    await catalog.createTable(U, DEFINITION);
    const [first, stale] = [await prepareAppend(catalog, T), await prepareAppend(catalog, U)];
    await append(catalog, U);
    const both = (second: typeof first) =>
      catalog.commitAll([
        { table: T, ...first.commit },
        { table: U, ...second.commit },
      ]);
    await expect(both(stale)).rejects.toMatchObject(failure("conflict"));
    expect(await catalog.getTable(T)).toEqual(before.record);
    expect((await both(await prepareAppend(catalog, U))).map(({ metadata }) => metadata.snapshots.length)).toEqual([
      2, 2,
    ]);
    const twice = [T, { id: before.record.id }].map((table) => ({ table, ...setProperties({ a: "b" }) }));
    await expect(catalog.commitAll(twice)).rejects.toMatchObject(failure("invalid", /twice/));
  });

  it.each(["data file", "manifest", "manifest list"])(
    "names a missing or damaged %s, and changes nothing",
    async (kind) => {
      const { catalog, files, before } = await withTable();
      const { commit, snapshot, dataPath, paths } = await prepareAppend(catalog, T);
      const list = snapshot["manifest-list"];
      const path =
        kind === "data file" ? dataPath : paths.find((path) => (path === list) === (kind === "manifest list"))!;
      const bytes = await files.read(path);
      for (const damage of [
        () => files.delete(path),
        () => files.write(path, bytes.subarray(0, -3)),
        () => files.write(path, Buffer.alloc(bytes.length)),
      ]) {
        await damage();
        await expect(catalog.commit(T, commit)).rejects.toMatchObject({
          code: "invalid",
          message: expect.stringContaining(path),
        });
      }
      expect(await catalog.getTable(T)).toEqual(before.record);
      await files.write(path, bytes);
      expect(await livePaths(await catalog.commit(T, commit))).toContain(dataPath);
    },
  );

  it.each<[Partial<DataFile>, RegExp]>([
    [{ null_value_counts: [{ key: 1, value: 3 }] }, /null in the required column "id"/],
    [{ value_counts: [{ key: 2, value: 1 }] }, /field id 2/],
    [{ lower_bounds: [{ key: 1, value: Buffer.from("abc") }] }, /not of its type, long/],
    [{ content: 2 }, /names no column/],
    [{ content: 1, file_format: "PUFFIN" }, /need format version 3/],
  ])("refuses a file with %j", async (more, message) => {
    const { catalog } = await withTable();
    await expect(append(catalog, T, more)).rejects.toMatchObject(failure("invalid", message));
  });

  it("does not take the word of an entry that says its file exists already", async () => {
    const { catalog, files, before } = await withTable();
    const { runtime } = catalog.context;
    const { commit, added, dataPath } = await prepareAppend(catalog, T);
    const kept = await writeFile(before, runtime);
    // The snapshots between are never committed, so the table has not seen the first file.
    const next = async (metadata: typeof before.metadata, change: Parameters<typeof produceSnapshot>[2]) =>
      produceSnapshot({ ...before, metadata }, runtime, change);
    const pair = await next(before.metadata, { operation: "append", added: [added, kept] });
    const { snapshot } = await next(applyUpdates(before.metadata, pair.commit.updates, { nowMs: 0 }), {
      operation: "delete",
      removed: [kept],
    });
    await files.delete(dataPath);
    const grafted = { ...snapshot, "parent-snapshot-id": before.metadata["current-snapshot-id"] };
    await expect(
      catalog.commit(T, { ...commit, updates: [{ action: "add-snapshot", snapshot: grafted }] }),
    ).rejects.toMatchObject({ objectKey: dataPath });
  });

  it("keeps a partition spec that a snapshot's files have", async () => {
    const { catalog } = await withTable();
    const committing = catalog.commit(T, {
      requirements: [],
      updates: [
        { action: "add-spec", spec: { fields: [{ "source-id": 1, name: "id", transform: "identity" }] } },
        { action: "set-default-spec", "spec-id": -1 },
        { action: "remove-partition-specs", "spec-ids": [0] },
      ],
    });
    await expect(committing).rejects.toMatchObject(failure("invalid", /spec 0 cannot be removed/));
  });

  it("costs the same requests however many came before", async () => {
    const { store, clock } = await withTable();
    const counting = new CountingStore(store);
    const { catalog } = catalogOn(counting, { clock, random: seededRandom(3) });
    const costs = new Set<string>();
    await append(catalog, T);
    for (let i = 0; i < 12; i++) {
      const { commit } = await prepareAppend(catalog, T);
      Object.assign(counting.counters.requests, { get: 0, put: 0, putIf: 0, list: 0 });
      await catalog.commit(T, commit);
      costs.add(JSON.stringify(counting.counters.requests));
    }
    expect([...costs].map((cost) => JSON.parse(cost))).toEqual([{ get: 7, put: 1, putIf: 1, list: 0, delete: 0 }]);
  });

  it("is slowed and told why, unless it is maintenance or adds no snapshot", async () => {
    const { catalog, clock } = await withTable();
    const sleeps: number[] = [];
    Object.assign(clock, { sleep: async (ms: number) => void sleeps.push(ms) });
    catalog.throttle = async () => ({ delayMs: 70, warning: "behind" });
    const results = [
      await append(catalog, T),
      await catalog.commit(T, (await prepareAppend(catalog, T)).commit, { isMaintenance: true }),
      await catalog.commit(T, setProperties({ a: "b" })),
    ];
    expect([results.map(({ warning }) => warning), sleeps]).toEqual([["behind", undefined, undefined], [70]]);
  });

  it("deletes no earlier metadata file from a location that another table shares", async () => {
    const { catalog, before } = await withTable();
    await catalog.registerTable(U, before.metadataLocation);
    const properties = {
      "write.metadata.delete-after-commit.enabled": "true",
      "write.metadata.previous-versions-max": "1",
    };
    for (const n of "123") await catalog.commit(U, setProperties({ ...properties, n }));
    expect(await before.files.stat(before.metadataLocation)).toBeDefined();
  });

  it("is stale if it expires a snapshot that a rollback has made current meanwhile", async () => {
    const { catalog, before } = await withTable();
    await append(catalog, T);
    const id = before.metadata.snapshots[0]["snapshot-id"];
    const rollback = { action: "set-snapshot-ref", "ref-name": "main", type: "branch", "snapshot-id": id } as const;
    await catalog.commit(T, { requirements: [], updates: [rollback] });
    await expect(
      catalog.commit(T, { requirements: [], updates: [{ action: "remove-snapshots", "snapshot-ids": [id] }] }),
    ).rejects.toMatchObject(failure("conflict", /branch "main" is at snapshot/));
  });

  it("writes its metadata as the table's properties say", async () => {
    const { catalog, other, before, pathsBelow } = await withTable();
    const properties = {
      "write.metadata.compression-codec": "gzip",
      "write.metadata.previous-versions-max": "1",
      "write.metadata.delete-after-commit.enabled": "true",
    };
    const { metadataLocation } = await catalog.commit(T, setProperties(properties));
    expect(metadataLocation).toMatch(/\/metadata\/00002-[\w-]+\.gz\.metadata\.json$/);
    expect((await other.loadTable(T)).metadata.properties).toEqual(properties);
    expect((await pathsBelow(before.record.location)).filter((path) => path.endsWith(".json"))).toEqual([
      before.metadataLocation,
      metadataLocation,
    ]);
  });
});

describe("the cutoff of orphan cleanup", () => {
  it("refuses older files, even if it is published while they are verified", async () => {
    const { catalog, other, clock, before } = await withTable();
    const { commit } = await prepareAppend(catalog, T);
    await clock.advance(1000);
    const check = async () => void (await other.publishCutoff(T, clock.now()));
    await expect(catalog.commit(T, commit, { check })).rejects.toMatchObject(failure("invalid", /orphan cleanup/));
    expect((await catalog.publishCutoff(T, 5)).record).toEqual({ ...before.record, cutoffMs: clock.now() });
    expect(await livePaths(await append(catalog, T))).toHaveLength(2);
  });

  it("lets through an old file that a snapshot still has", async () => {
    const { catalog, clock, before } = await withTable();
    const { commit, added, dataPath } = await prepareAppend(catalog, T);
    const staged = await catalog.commit(T, { requirements: [], updates: commit.updates.slice(0, 1) });
    await clock.advance(1000);
    await catalog.publishCutoff(T, clock.now());
    const picked = await produceSnapshot(staged, catalog.context.runtime, { operation: "append", added: [added] });
    expect(await livePaths(await catalog.commit(T, picked.commit))).toEqual(
      [...(await livePaths(before)), dataPath].sort(),
    );
  });
});

describe("a metadata file that the client wrote", () => {
  it("is verified as a commit is, under the version token", async () => {
    const { catalog, files, before } = await withTable();
    const { commit, dataPath } = await prepareAppend(catalog, T);
    const path = `${before.record.location}/metadata/mine.metadata.json`;
    const set = () => catalog.setMetadataLocation(T, path, before.record.versionToken);
    await expect(set()).rejects.toMatchObject(failure("invalid", /mine.metadata.json" is missing/));
    const metadata = applyUpdates(before.metadata, commit.updates, { nowMs: 0 });
    await files.write(path, encodeTableMetadata({ ...metadata, "table-uuid": "other" }));
    await expect(set()).rejects.toMatchObject(failure("invalid", /UUID other/));
    await files.write(path, encodeTableMetadata(metadata));
    await files.delete(dataPath);
    await expect(set()).rejects.toMatchObject({ code: "invalid", objectKey: dataPath });
    await files.write(dataPath, PARQUET);
    expect(await manifestsOf(files, (await set()).metadata.snapshots[1])).toHaveLength(2);
    await expect(
      catalog.setMetadataLocation(T, before.metadataLocation, before.record.versionToken),
    ).rejects.toMatchObject(failure("conflict", /token/));
  });

  it("is no conflict when a client that lost the reply sends it again, whatever came since", async () => {
    const { catalog, other, files, before } = await withTable();
    const path = `${before.record.location}/metadata/mine.metadata.json`;
    await files.write(path, encodeTableMetadata(before.metadata));
    const first = await catalog.setMetadataLocation(T, path, before.record.versionToken);
    const later = await append(catalog, T);
    const again = await other.setMetadataLocation(T, path, before.record.versionToken);
    expect(again.record.versionToken).toBe(first.record.versionToken);
    expect(await other.getTable(T)).toEqual(later.record);
  });
});

describe("two nodes whose store loses replies", () => {
  it.each([1, 2])("lose no acknowledged commit, and apply no refused one (seed %i)", async (seed) => {
    const scheduler = new Scheduler();
    const clock = scheduler.clock(0, () => true);
    const random = seededRandom(seed);
    const network = { scheduler, random, faults: { ...NO_FAULTS }, counts: {} };
    const store = new MemoryStore(clock);
    const nodes = [0, 1].map(() => catalogOn(new FaultyStore(store, network), { clock, random }).catalog);
    const { catalog: observer } = catalogOn(store, { clock, random });
    await observer.createNamespace(DB, {}, { makeBucket: true });
    for (const table of [T, U]) await observer.createTable(table, DEFINITION);
    Object.assign(network.faults, { throttle: 0.003, lostReply: 0.03, lateArrival: 0.01, stallMs: 2000 });

    const outcomes = { applied: [] as string[][], refused: [] as string[][], unknown: [] as string[][] };
    const write = async (writer: number) => {
      for (let i = 0; i < 14; i++) {
        await clock.sleep(random() * 3000);
        const parts = [await prepareAppend(observer, T), await prepareAppend(observer, U)];
        const outcome = await nodes[writer % 2]
          .commitAll(parts.map(({ commit }, at) => ({ table: [T, U][at], ...commit })))
          .then(
            () => outcomes.applied,
            (error: unknown) => {
              if (hasCode(error, "conflict") || hasCode(error, "unavailable")) return outcomes.refused;
              if (hasCode(error, "unknown_outcome")) return outcomes.unknown;
              throw error;
            },
          );
        outcome.push(parts.map(({ dataPath }) => dataPath));
      }
    };
    await scheduler.finish(Promise.all([0, 1, 2, 3].map(write)));
    await scheduler.runUntil(() => scheduler.isIdle);

    const live = [...(await livePaths(await observer.loadTable(T))), ...(await livePaths(await observer.loadTable(U)))];
    const landed = outcomes.unknown.filter(([path]) => live.includes(path));
    expect(live.sort()).toEqual([...outcomes.applied, ...landed].flat().sort());
    expect(Math.min(outcomes.applied.length, outcomes.refused.length)).toBeGreaterThan(3);
  });
});
