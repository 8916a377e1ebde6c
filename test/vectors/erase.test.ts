import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import type { Engine } from "../../src/engine/engine.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import { DOCS, failure, putAndFlush, storedKeys, testNode } from "../engine/test-node.js";
import { ask, keysFor, ORIGIN } from "../engine/test-service.js";
import { testEngine, testFolder } from "../support/engines.js";
import { countLeftoverBytes, findInCache, findInStore, kindsOf } from "../support/stored-content.js";
import {
  createIndex,
  expectNoSecret,
  expectRows,
  hideSecrets,
  PARTITIONED,
  PLAIN,
  plainRow,
  plainRows,
  PREFIX,
  SECRET,
  secretRow,
  SETTINGS,
  SURVIVORS,
} from "./secret-rows.js";

const IN_EVERY_TABLE = [
  "data file columns: text",
  "data file columns: vector",
  "data file footer: text",
  "log: text",
  "log: vector",
  "manifest: text",
  "root: text",
  "segment header: text",
  "segment metadata: text",
  "segment postings: term",
  "state: text",
];
const IN_CACHE = ["cache: term", "cache: text", "cache: vector"];

const segmentIds = async (engine: Engine) => (await engine.indexes.open(DOCS)).root.segments.map(({ id }) => id);

async function nodeWithSecrets(definition = PLAIN, clock?: SteppedClock) {
  const engine = await testNode({ settings: SETTINGS, clock });
  await createIndex(engine, definition);
  await hideSecrets(engine);
  return engine;
}

async function expectCleanCache(folder: string) {
  expect([await findInCache(folder, SECRET), countLeftoverBytes(folder)]).toEqual([[], 0]);
}

describe.each([
  ["a plain index", PLAIN, IN_EVERY_TABLE],
  ["a partitioned index", PARTITIONED, [...IN_EVERY_TABLE, "manifest list: text"].sort()],
])("an erase in %s", (_, definition, kinds) => {
  it.each(["memory store with a disk cache", "folder"])("leaves nothing of the rows on a %s", async (place) => {
    const cacheFolder = testFolder();
    const location = place === "folder" ? join(testFolder(), "store") : new MemoryStore();
    const engine = await testEngine({ store: location, cacheFolder, settings: SETTINGS });
    const { store } = engine.parts.vectors;
    await createIndex(engine, definition);
    await hideSecrets(engine);
    expect(await keysFor(engine, { text: SECRET.term, mode: "keyword", asOf: "during" })).toHaveLength(3);
    expect(kindsOf(await findInStore(store, SECRET))).toEqual(kinds);
    expect(kindsOf(await findInCache(cacheFolder, SECRET))).toEqual(place === "folder" ? [] : IN_CACHE);
    const graphs = await storedKeys(store, /\.graph$/);
    expect(graphs).toHaveLength(1);

    expect(await engine.erase(DOCS, [PREFIX])).toEqual({ removedTags: ["during"] });
    await expectNoSecret(engine);
    await expectCleanCache(cacheFolder);
    for (const chunk of [0, 2, 3]) expect(await findInStore(store, { text: `${PREFIX}${chunk}` })).toEqual([]);
    expect(await store.get(graphs[0])).toBeUndefined();
    await expectRows(engine, SURVIVORS);
    expect((await engine.count({ ...DOCS, asOf: "before" })).count).toBe(10);
  });

  it("finds what is left of rows that were merged away before it", async () => {
    const engine = await nodeWithSecrets(definition);
    await engine.optimize(DOCS);
    await engine.createTag(DOCS, "after");
    await putAndFlush(engine, plainRows(40, 41));
    const before = await segmentIds(engine);

    // The entries of removed files still name their partitions.
    const { removedTags } = await engine.erase(DOCS, [PREFIX]);
    expect(removedTags).toEqual(definition.schema ? ["after", "during"] : ["during"]);
    expect(await segmentIds(engine)).toEqual(before);
    await expectNoSecret(engine);
    await expectRows(engine, [...SURVIVORS, ...plainRows(40, 41)]);
  });

  it("can take every row", async () => {
    const engine = await testNode();
    await createIndex(engine, definition);
    await putAndFlush(engine, [secretRow(0)]);
    await engine.delete(DOCS, [secretRow(0).key]);
    await engine.erase(DOCS, [PREFIX]);
    await expectNoSecret(engine);
    await putAndFlush(engine, plainRows(0, 2));
    await expectRows(engine, plainRows(0, 2));
  });
});

it("rewrites only the segments that hold a deleted row with one of the prefixes", async () => {
  const engine = await testNode();
  await createIndex(engine);
  for (const key of ["a/1", "é/1", "doc/70", "live/1"])
    await putAndFlush(engine, [plainRow(key), plainRow(`other ${key}`)]);
  await engine.delete(DOCS, ["a/1", "é/1", "doc/70", "other live/1"]);
  const before = await segmentIds(engine);
  await engine.erase(DOCS, ["a/", "é", PREFIX, "live/"]);
  expect((await segmentIds(engine)).filter((id) => before.includes(id))).toEqual(before.slice(2));
});

it("changes no segment and removes no later tag when it is repeated", async () => {
  const engine = await nodeWithSecrets(PARTITIONED);
  await engine.erase(DOCS, [PREFIX]);
  await engine.createTag(DOCS, "later");
  await putAndFlush(engine, plainRows(40, 41));
  const before = await segmentIds(engine);
  expect(await engine.erase(DOCS, [PREFIX])).toEqual({ removedTags: [] });
  expect(await segmentIds(engine)).toEqual(before);
  expect((await engine.snapshots(DOCS)).map(({ tags }) => tags)).toEqual([["before"], ["later"], []]);
});

it("refuses a time, a snapshot, a tag or a cursor from before it, on any node", async () => {
  const clock = new SteppedClock();
  const engine = await nodeWithSecrets(PLAIN, clock);
  const other = await testNode({ store: engine.parts.vectors.store, clock });
  const request = { vector: ORIGIN, topK: 5 };
  const { nextCursor: cursor } = await ask(other, request);
  await engine.put(DOCS, plainRows(0, 1));
  const { snapshot } = await ask(other, { ...request, asOf: "during" });
  const earlierMs = clock.now();
  await clock.advance(1000);
  await engine.erase(DOCS, [PREFIX]);

  for (const node of [engine, other]) {
    for (const [asOf, words] of [
      ["during", "no tag"],
      [snapshot!.id, "has expired"],
      [earlierMs, "has expired"],
    ] as const)
      await expect(ask(node, { ...request, asOf })).rejects.toMatchObject(failure("not_found", words));
    await expect(ask(node, { ...request, cursor })).rejects.toMatchObject(failure("invalid", "cursor has expired"));
  }
});

it("frees no slot's name, and leaves the log to be trimmed as ever", async () => {
  const clock = new SteppedClock();
  const engine = await nodeWithSecrets(PLAIN, clock);
  const { store, settings } = engine.parts.vectors;
  const slots = await storedKeys(store, /\.log$/);
  await engine.erase(DOCS, [PREFIX]);
  expect(await storedKeys(store, /\.log$/)).toEqual(slots);
  for (let round = 0; round < 3; round++) {
    await engine.optimize(DOCS);
    await clock.advance(settings.retentionMs);
  }
  expect(await storedKeys(store, /\.log$/)).toEqual([]);
  await expectRows(engine, SURVIVORS);
});

it("builds a damaged segment again, since it may hold the rows", async () => {
  const { store } = (await nodeWithSecrets()).parts.vectors;
  for (const key of await storedKeys(store, /\.segment$/)) await store.delete(key);
  const engine = await testNode({ store });
  await engine.erase(DOCS, [PREFIX]);
  await expectNoSecret(engine);
  await expectRows(engine, SURVIVORS);
});

it("refuses a prefix that is no text, and does nothing for none", async () => {
  const engine = await nodeWithSecrets();
  const before = await storedKeys(engine.parts.vectors.store);
  await expect(engine.erase(DOCS, ["\ud83e"])).rejects.toMatchObject(failure("invalid", "not valid Unicode"));
  expect(await engine.erase(DOCS, [])).toEqual({ removedTags: [] });
  expect(await engine.erase({ bucket: "never", index: "made" }, [PREFIX])).toEqual({ removedTags: [] });
  expect(await storedKeys(engine.parts.vectors.store)).toEqual(before);
});

describe("the disk cache is wiped", () => {
  const open = (store: MemoryStore, cacheFolder: string) =>
    testEngine({ store, cacheFolder, diskCacheBytes: 8 * MIB, settings: SETTINGS });

  /** Another node has read the secret into its cache. */
  async function twoNodes() {
    const engine = await testNode({ settings: SETTINGS });
    await createIndex(engine);
    await hideSecrets(engine);
    // The node was given a memory store.
    const [store, folder] = [engine.parts.vectors.store as MemoryStore, testFolder()];
    const other = await open(store, folder);
    await ask(other, { vector: SECRET.vector, asOf: "during" });
    // Blocks are written behind the query.
    await expect.poll(async () => kindsOf(await findInCache(folder, SECRET)), { timeout: 30_000 }).toEqual(IN_CACHE);
    return { engine, other, store, folder };
  }

  /** Wipes take turns, so this one ends after any that has begun. */
  const wipesEnded = (engine: Engine) => engine.parts.vectors.segments.objects.wipe([], new Set());

  it("on another node, when that next reads the root", async () => {
    const { engine, other, folder } = await twoNodes();
    await engine.erase(DOCS, [PREFIX]);
    await other.snapshots(DOCS);
    await wipesEnded(other);
    await expectCleanCache(folder);
  });

  it("on a node that was down, when it opens the index", async () => {
    const { engine, other, store, folder } = await twoNodes();
    await other.close();
    await engine.erase(DOCS, [PREFIX]);
    const restarted = await open(store, folder);
    await restarted.resume();
    await wipesEnded(restarted);
    await expectCleanCache(folder);
  });

  it.each(["gone", "made again"])("with the data of a dropped index that is %s", async (fate) => {
    const { engine, other, store, folder } = await twoNodes();
    await other.close();
    await engine.dropIndex(DOCS);
    if (fate === "made again") {
      await engine.indexes.create(DOCS, PLAIN);
      await engine.put(DOCS, SURVIVORS);
    }
    const slots = await storedKeys(store, /\.log$/);
    const restarted = await open(store, folder);
    await restarted.erase(DOCS, [PREFIX]);
    await expectNoSecret(engine);
    await expectCleanCache(folder);
    expect(await storedKeys(store, /\.log$/)).toEqual(slots);
    if (fate === "made again") await expectRows(engine, SURVIVORS);
  });
});

it("leaves the data of other dropped indexes, and a node that trusts a dropped one writes nothing to it", async () => {
  const engine = await nodeWithSecrets();
  const { store } = engine.parts.vectors;
  const stale = await testNode({ store });
  await stale.status(DOCS);
  const neighbour = { ...DOCS, index: "neighbour" };
  await engine.indexes.create(neighbour, PLAIN);
  await engine.put(neighbour, [plainRow("kept for now")]);
  await engine.put(DOCS, [secretRow(4)]);
  for (const name of [DOCS, neighbour]) await engine.dropIndex(name);
  await engine.erase(DOCS, [PREFIX]);
  await expect(stale.put(DOCS, [secretRow(5)])).rejects.toMatchObject(failure("not_found"));
  await expectNoSecret(engine);
  expect(kindsOf(await findInStore(store, { text: "kept for now" }))).toEqual(["log: text"]);
});

it("is not proved by a search that passes over an unknown object", async () => {
  const store = new MemoryStore();
  await store.put("objects/body", Buffer.from(`a ${SECRET.text}`));
  expect(kindsOf(await findInStore(store, SECRET))).toEqual(["object: text"]);
  await store.put("vectors/data/new.kind", new Uint8Array());
  await expect(findInStore(store, SECRET)).rejects.toThrow("no decoder knows");
});
