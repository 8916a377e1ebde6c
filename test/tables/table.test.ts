import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { creationTimeOf, idsIn } from "../../src/base/ids.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { listAll, type Store } from "../../src/storage/store.js";
import { EntryStatus } from "../../src/tables/manifest.js";
import { readPositionDeletes } from "../../src/tables/position-deletes.js";
import { MAX_MANIFEST_ENTRIES, SMALL_MANIFESTS_TO_MERGE } from "../../src/tables/revise-manifests.js";
import type { NestedField } from "../../src/tables/schema.js";
import { type AddedFile, currentSnapshot, loadTable, pathOf, reachableKeys } from "../../src/tables/table.js";
import { MAX_METADATA_LOG_ENTRIES } from "../../src/tables/table-version.js";
import { KEY, START_MS, TestTable, VECTOR } from "./test-table.js";

const TITLE: NestedField = { id: 4, name: "title", required: false, type: "string" };

const newTable = (): Promise<TestTable> => TestTable.create(new MemoryStore());

/** This layer never opens a data file, so most tests need none. */
function file(name: string, content: AddedFile["content"] = "data", recordCount = 10): AddedFile {
  return { key: `tables/t/data/${name}`, content, metrics: { recordCount, fileSizeBytes: 100, columns: [] } };
}

async function contentsOf(store: Store): Promise<Map<string, Uint8Array>> {
  const contents = new Map<string, Uint8Array>();
  for await (const { key } of listAll(store, "")) contents.set(key, (await store.get(key))!.bytes);
  return contents;
}

async function rewriteMetadata(table: TestTable, from: string | RegExp, to: string): Promise<void> {
  const { store } = table.context;
  const json = Buffer.from((await store.get(table.version.key))!.bytes).toString();
  await store.put(table.version.key, Buffer.from(json.trimEnd().replace(from, to)));
}

const failure = (code: string, text: string): object => ({ code, message: expect.stringContaining(text) });

describe("a table", () => {
  it("begins empty, at its store's location", async () => {
    const table = await TestTable.create(new MemoryStore(), [KEY, VECTOR]);
    expect(table.version.metadata).toMatchObject({
      location: `${table.context.store.url}/tables/t`,
      "last-column-id": 3,
      properties: { owner: "test" },
      snapshots: [],
    });
    expect(await reachableKeys(table.context, table.version)).toEqual(new Set([table.version.key]));
  });

  it("names each file by one id that tells its age", async () => {
    const table = await newTable();
    await table.commit({ added: [file("a"), file("d", "position-deletes")] });
    const keys = [...(await contentsOf(table.context.store)).keys()];
    expect(keys.map((key) => idsIn(key).map(creationTimeOf))).toEqual(Array(5).fill([START_MS]));
    expect(new Set(keys.flatMap(idsIn)).size).toBe(5);
    expect(table.version.key).toMatch(/^tables\/t\/metadata\/00001-.*\.metadata\.json$/);
  });

  it("writes the same bytes from the same seed, without a turn of the event loop", async () => {
    async function run(): Promise<Map<string, Uint8Array>> {
      const table = await newTable();
      const data = await table.append([{ key: "a" }, { key: "b" }]);
      const deletes = await table.writeDeletes(data, [1]);
      await table.commit({ added: [deletes] });
      await readPositionDeletes((await table.context.store.get(deletes.key))!.bytes);
      await table.commit({ removedKeys: [data.key, deletes.key] });
      await table.expire(START_MS + 1);
      await reachableKeys(table.context, table.version);
      return contentsOf(table.context.store);
    }
    const first = await run();
    let second;
    void run().then((contents) => (second = contents));
    for (let i = 0; i < 10_000 && !second; i++) await undefined;
    expect(second).toEqual(first);
  });

  it("opens and commits after its files have moved to another store and prefix", async () => {
    const table = await newTable();
    await table.commit({ added: [file("a"), file("b")] });
    const oldPath = pathOf(table.version.metadata, table.context, file("b").key);
    const moved = (key: string): string => key.replace("tables/t", "elsewhere");
    const store = Object.assign(new MemoryStore(), { url: "s3://other" });
    for (const [key, bytes] of await contentsOf(table.context.store)) await store.put(moved(key), bytes);
    table.context = { ...table.context, store, prefix: "elsewhere" };
    await table.open(moved(table.version.key));
    await table.commit({ added: [{ ...file("c"), key: "elsewhere/data/c" }], removedKeys: ["elsewhere/data/a"] });
    expect(await table.liveKeys()).toEqual(new Set(["elsewhere/data/b", "elsewhere/data/c"]));
    expect(pathOf(table.version.metadata, table.context, "elsewhere/data/b")).toBe(oldPath);
  });

  it("reads small and large snapshot ids as bigints, and -1 as no snapshot", async () => {
    const table = await newTable();
    await rewriteMetadata(table, '"refs"', '"current-snapshot-id":-1,"refs"');
    await table.open(table.version.key);
    const id = await table.commit({ added: [file("a")] });
    expect(id).toBeGreaterThan(2n ** 53n);
    expect(table.version.metadata.refs).toEqual({ main: { "snapshot-id": id, type: "branch" } });
    await rewriteMetadata(table, new RegExp(`:${id}`, "g"), ":42");
    expect(currentSnapshot(await loadTable(table.context, table.version.key))?.["snapshot-id"]).toBe(42n);
  });

  it.each([
    ['"format-version":2', '"format-version":3', "unsupported", "has format version 3"],
    ['"type":"string"', '"type":"interval"', "unsupported", '"interval"'],
    ['"location"', '"place"', "corrupt", "at location"],
    ['"current-schema-id":0', '"current-schema-id":5', "corrupt", "lacks its current schema"],
    ['"refs"', '"current-snapshot-id":8,"refs"', "corrupt", "lacks its current snapshot"],
    ["{", "", "corrupt", "is not valid JSON"],
  ])("is refused when %s becomes %s", async (from, to, code, text) => {
    const table = await newTable();
    await rewriteMetadata(table, from, to);
    await expect(loadTable(table.context, table.version.key)).rejects.toMatchObject(failure(code, text));
  });

  it("names a file of its own that is missing or cut short", async () => {
    const table = await newTable();
    await table.commit({ added: [file("a")] });
    const { store } = table.context;
    const walk = async (): Promise<unknown> =>
      reachableKeys(table.context, { ...table.version, metadata: await loadTable(table.context, table.version.key) });
    const needed = [...(await contentsOf(store))].filter(([key]) => !key.includes("/00000-"));
    expect(needed).toHaveLength(3);
    for (const [key, bytes] of needed) {
      await store.delete(key);
      await expect(walk()).rejects.toMatchObject(failure("corrupt", key));
      // For an Avro file this leaves exactly its header, which is valid by itself.
      await store.put(
        key,
        bytes.subarray(0, key.endsWith(".avro") ? Buffer.from(bytes).indexOf(bytes.subarray(-16)) + 16 : 9),
      );
      await expect(walk()).rejects.toMatchObject(failure("corrupt", key));
      await store.put(key, bytes);
    }
  });
});

describe("a snapshot", () => {
  it("keeps untouched manifests, and marks what it removes", async () => {
    const table = await newTable();
    const first = await table.commit({ added: [file("a"), file("b")] });
    await table.commit({ added: [file("c")] });
    const [untouched] = await table.manifests();
    const third = await table.commit({ operation: "delete", removedKeys: [file("a").key] });
    expect(await table.manifests()).toMatchObject([
      { sequence_number: 3, min_sequence_number: 1, existing_files_count: 1, deleted_rows_count: 10 },
      untouched,
    ]);
    const entries = await table.entries();
    const numbers = { sequence_number: 1, file_sequence_number: 1 };
    expect(entries.get(file("a").key)).toMatchObject({ status: EntryStatus.deleted, snapshot_id: third, ...numbers });
    expect(entries.get(file("b").key)).toMatchObject({ status: EntryStatus.existing, snapshot_id: first, ...numbers });
  });

  it("reads no data manifest to replace a delete file", async () => {
    const table = await newTable();
    await table.commit({ added: [file("a"), file("d1", "position-deletes")] });
    const get = vi.spyOn(table.context.store, "get");
    await table.commit({ added: [file("d2", "position-deletes")], removedKeys: [file("d1").key] });
    const manifestsRead = get.mock.calls.flatMap(([key]) => /-m\d\.avro$/.exec(key) ?? []);
    expect(manifestsRead).toEqual(["-m1.avro"]);
  });

  it("sums up its change and the table", async () => {
    const table = await newTable();
    const parent = await table.commit({ added: [file("a"), file("b"), file("d1", "position-deletes", 2)] });
    await table.commit({
      added: [file("c", "data", 7), file("d2", "position-deletes", 3)],
      removedKeys: [file("a").key, file("d1").key],
      summary: { note: "kept", operation: "ignored" },
    });
    const snapshot = currentSnapshot(table.version.metadata)!;
    expect(snapshot).toMatchObject({ "parent-snapshot-id": parent, "sequence-number": 2 });
    expect(snapshot.summary).toEqual({
      note: "kept",
      operation: "overwrite",
      "added-data-files": "1",
      "deleted-data-files": "1",
      "total-data-files": "2",
      "added-records": "7",
      "deleted-records": "10",
      "total-records": "17",
      "added-delete-files": "1",
      "removed-delete-files": "1",
      "total-delete-files": "1",
      "added-position-delete-files": "1",
      "removed-position-delete-files": "1",
      "added-position-deletes": "3",
      "removed-position-deletes": "2",
      "total-position-deletes": "3",
      "total-equality-deletes": "0",
      "added-files-size": "200",
      "removed-files-size": "200",
      "total-files-size": "300",
      "changed-partition-count": "1",
    });
  });

  it("adds a schema version only when the fields differ", async () => {
    const table = await newTable();
    await table.commit({ fields: [{ ...KEY }] });
    await table.commit({ fields: [KEY, TITLE] });
    await table.commit({ fields: [KEY, TITLE] });
    const { schemas, snapshots, "last-column-id": lastColumnId } = table.version.metadata;
    expect(schemas.map((schema) => schema.fields)).toEqual([[KEY], [KEY, TITLE]]);
    expect(snapshots.map((snapshot) => snapshot["schema-id"])).toEqual([0, 1, 1]);
    expect(lastColumnId).toBe(4);
  });

  it.each<[string, string, Parameters<TestTable["commit"]>[0]]>([
    ["conflict", "data/gone", { removedKeys: [file("gone").key] }],
    ["conflict", "data/never", { removedKeys: [file("a").key, file("never").key] }],
    ["invalid", "outside the table", { added: [{ ...file("x"), key: "tables/t2/data/x" }] }],
    ["invalid", "appears twice", { added: [file("x"), file("x")] }],
    ["invalid", "only adds data files", { operation: "append", added: [file("d", "position-deletes")] }],
    ["invalid", "adds no data files", { operation: "delete", added: [file("x")] }],
    ["invalid", "cannot change its type", { fields: [{ ...KEY, type: "double" }] }],
    ["invalid", "cannot become required", { fields: [KEY, { ...TITLE, required: true }] }],
    ["invalid", "field id 1 is used twice", { fields: [KEY, { ...TITLE, id: 1 }] }],
    ["invalid", '"key" is used twice', { fields: [KEY, { ...TITLE, name: "key" }] }],
  ])("is refused as %s, with nothing written: %s", async (code, text, change) => {
    const table = await newTable();
    await table.commit({ added: [file("a"), file("gone")] });
    await table.commit({ removedKeys: [file("gone").key] });
    const put = vi.spyOn(table.context.store, "put");
    await expect(table.commit(change)).rejects.toMatchObject(failure(code, text));
    expect(put).not.toHaveBeenCalled();
  });

  it("is never dated before its parent", async () => {
    const table = await newTable();
    for (const offsetMs of [500.7, -9000, 600]) {
      table.nowMs = START_MS + offsetMs;
      await table.commit({});
    }
    const offsets = (log: { "timestamp-ms": number }[]): number[] => log.map((e) => e["timestamp-ms"] - START_MS);
    expect(offsets(table.version.metadata["snapshot-log"])).toEqual([500, 500, 600]);
    expect(offsets(table.version.metadata["metadata-log"])).toEqual([0, 500, 500]);
  });

  it("keeps manifests few and bounded, and the metadata log short", async () => {
    const table = await newTable();
    await table.commit({ added: Array.from({ length: MAX_MANIFEST_ENTRIES + 1 }, (_, i) => file(`bulk${i}`)) });
    const [full] = await table.manifests();
    expect(full!.added_files_count).toBe(MAX_MANIFEST_ENTRIES);
    for (let i = 0; i < MAX_METADATA_LOG_ENTRIES + 5; i++) {
      await table.commit({ operation: "append", added: [file(`f${i}`)] });
      expect((await table.manifests()).length).toBeLessThanOrEqual(SMALL_MANIFESTS_TO_MERGE + 1);
    }
    expect(await table.manifests()).toContainEqual(full);
    expect((await table.liveKeys()).size).toBe(MAX_MANIFEST_ENTRIES + MAX_METADATA_LOG_ENTRIES + 6);
    expect(table.version.metadata["metadata-log"]).toHaveLength(MAX_METADATA_LOG_ENTRIES);
  });
});

describe("expiry", () => {
  /** Snapshots made 1, 2 and 3 seconds after the table. */
  async function threeSnapshots(): Promise<[TestTable, bigint[]]> {
    const table = await newTable();
    const ids = [];
    for (const name of "abc") {
      table.nowMs += 1000;
      ids.push(await table.commit({ added: [file(name)] }));
    }
    table.nowMs += 1000;
    return [table, ids];
  }
  const idsOf = (list: { "snapshot-id": bigint }[]): bigint[] => list.map((item) => item["snapshot-id"]);

  it("goes by when a snapshot or a metadata file was replaced, not by when it was made", async () => {
    const [table, ids] = await threeSnapshots();
    expect(await table.expire(START_MS + 2000)).toBe(false);
    expect(await table.expire(START_MS + 2001)).toBe(true);
    const { snapshots, "snapshot-log": snapshotLog, "metadata-log": metadataLog } = table.version.metadata;
    expect([idsOf(snapshots), idsOf(snapshotLog)]).toEqual([ids.slice(1), ids.slice(1)]);
    expect(metadataLog.map((entry) => entry["timestamp-ms"] - START_MS)).toEqual([2000, 3000]);
  });

  it("keeps the current snapshot, and then leaves an idle table alone", async () => {
    const [table, ids] = await threeSnapshots();
    expect(await table.expire(Infinity)).toBe(true);
    expect(idsOf(table.version.metadata.snapshots)).toEqual([ids[2]]);
    expect(await table.expire(Infinity)).toBe(false);
  });

  it("keeps a tagged snapshot, but no log entry before a gap", async () => {
    const [table, ids] = await threeSnapshots();
    await rewriteMetadata(table, '"refs":{', `"refs":{"v1":{"snapshot-id":${ids[0]},"type":"tag"},`);
    await table.open(table.version.key);
    await table.expire(Infinity);
    expect(idsOf(table.version.metadata.snapshots)).toEqual([ids[0], ids[2]]);
    expect(idsOf(table.version.metadata["snapshot-log"])).toEqual([ids[2]]);
  });
});

describe("reachable keys", () => {
  it("cost one read of each manifest", async () => {
    const table = await newTable();
    for (const name of "abcd") await table.commit({ added: [file(name)] });
    const get = vi.spyOn(table.context.store, "get");
    await reachableKeys(table.context, table.version);
    expect(get).toHaveBeenCalledTimes(4 + 4);
  });

  it("are the files of the retained snapshots and enough to read them, after any history", async () => {
    const step = fc.record({
      data: fc.nat(2),
      deletes: fc.nat(2),
      removals: fc.oneof(fc.constant<number[]>([]), fc.array(fc.nat(), { maxLength: 2 })),
      keepMs: fc.option(fc.nat(8), { freq: 2 }),
    });
    const property = fc.asyncProperty(fc.array(step, { maxLength: 45, size: "max" }), async (steps) => {
      const table = await newTable();
      const history = new Map<bigint, Set<string>>();
      const addedAt = new Map<string, number>();
      let live: string[] = [];
      for (const [i, { data, deletes, removals, keepMs }] of steps.entries()) {
        const added = Array.from({ length: data + deletes }, (_, n) =>
          file(`${i}-${n}`, n < data ? "data" : "position-deletes"),
        );
        const removedKeys = removals.flatMap((n) => live[n % live.length] ?? []);
        live = [...live.filter((key) => !removedKeys.includes(key)), ...added.map(({ key }) => key)];
        for (const { key } of added) addedAt.set(key, i + 1);
        table.nowMs++;
        history.set(await table.commit({ added, removedKeys }), new Set(live));
        if (keepMs !== null) await table.expire(table.nowMs - keepMs);
      }
      const needed = await reachableKeys(table.context, table.version);
      for (const key of (await contentsOf(table.context.store)).keys()) {
        if (!needed.has(key)) await table.context.store.delete(key);
      }
      const { snapshots } = table.version.metadata;
      for (const snapshot of snapshots)
        expect(await table.liveKeys(snapshot)).toEqual(history.get(snapshot["snapshot-id"]));
      for (const [key, entry] of await table.entries()) expect(entry.sequence_number).toBe(addedAt.get(key));
      const files = snapshots.flatMap((snapshot) => [...history.get(snapshot["snapshot-id"])!]);
      expect(needed).toEqual(new Set([...files, ...(await contentsOf(table.context.store)).keys()]));
    });
    await fc.assert(property, { seed: 5, numRuns: 25 });
  });
});
