import { describe, expect, it } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import { seededRandom } from "../../src/base/random.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { Store } from "../../src/storage/store.js";
import {
  AMPLE_DISK_CACHE,
  copyInto,
  DOCS,
  failure,
  keysOf,
  lazily,
  putAndFlush,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { keysFor } from "../engine/test-service.js";
import { gate } from "../engine/watched-store.js";
import { findInStore } from "../support/stored-content.js";
import {
  createIndex,
  expectNoSecret,
  expectRows,
  hideSecrets,
  PARTITIONED,
  plainRow,
  plainRows,
  PREFIX,
  SECRET,
  secretRow,
  SETTINGS,
  SURVIVORS,
} from "./secret-rows.js";

const original = lazily(async () => {
  const engine = await testNode({ settings: SETTINGS });
  await createIndex(engine, PARTITIONED);
  await hideSecrets(engine);
  return engine.parts.vectors.store;
});

const storeWithSecrets = async () => copyInto(new MemoryStore(), await original());

/** One node's way to a store, on which each request waits for `before`. */
function watched(store: Store, before: (operation: string, key: string) => unknown): Store {
  const send =
    <Rest extends unknown[], Reply>(operation: string, request: (key: string, ...rest: Rest) => Promise<Reply>) =>
    async (key: string, ...rest: Rest) => {
      await before(operation, key);
      return request.call(store, key, ...rest);
    };
  return {
    url: store.url,
    get: send("get", store.get),
    put: send("put", store.put),
    putIf: send("putIf", store.putIf),
    list: send("list", store.list),
    delete: send("delete", store.delete),
    close: async () => {},
  };
}

let nodeCount = 0;

async function nodeOn(store: Store, before: Parameters<typeof watched>[1] = () => {}, diskCacheBytes = 0) {
  const engine = await testNode({ store: watched(store, before), settings: SETTINGS, diskCacheBytes });
  // Each has its own view of the store, and so would draw the same ids as the others.
  Object.assign(engine.parts.vectors.runtime, { random: seededRandom(100 + nodeCount++) });
  return engine;
}

/** A node whose requests stop at the first that matches, from `arm` on, until `resume`. */
async function pausingNode(store: Store, operation: string, pattern: RegExp) {
  const [paused, resumed] = [gate(), gate()];
  let isArmed = false;
  const engine = await nodeOn(store, (each, key) => {
    if (!isArmed || each !== operation || !pattern.test(key)) return;
    paused.open();
    return resumed.opened;
  });
  return { engine, arm: () => (isArmed = true), paused: paused.opened, resume: resumed.open };
}

it("an erase that dies at any request loses no row, and is finished by the next", async () => {
  let requests = 0;
  await (await nodeOn(await storeWithSecrets(), () => requests++)).erase(DOCS, [PREFIX]);
  expect(requests).toBeGreaterThan(100);

  let unreported = 0;
  for (let last = 0; last < requests; last++) {
    const store = await storeWithSecrets();
    let sent = 0;
    const dying = await nodeOn(store, () => {
      if (sent++ >= last) throw new SeracError("unavailable", "the node has died");
    });
    await expect(dying.erase(DOCS, [PREFIX])).rejects.toMatchObject(failure("unavailable"));
    const next = await nodeOn(store);
    await expectRows(next, SURVIVORS);
    if ((await next.erase(DOCS, [PREFIX])).removedTags.join() !== "during") unreported++;
    await expectNoSecret(next);
    await expectRows(next, SURVIVORS);
  }
  // Only the look for dropped indexes comes after the last commit.
  expect(unreported).toBe(1);
});

describe("a node that still trusts the root from before an erase", () => {
  async function staleNode(diskCacheBytes = 0) {
    const store = await storeWithSecrets();
    const [engine, stale] = [await nodeOn(store), await nodeOn(store, undefined, diskCacheBytes)];
    await stale.get(DOCS, ["doc/1"], {});
    return { engine, stale };
  }

  it.each([0, AMPLE_DISK_CACHE])("reads the present, with a cache of %i bytes", async (bytes) => {
    const { engine, stale } = await staleNode(bytes);
    await engine.erase(DOCS, [PREFIX]);
    await expectRows(stale, SURVIVORS);
    expect(await keysFor(stale, { text: SECRET.term, mode: "keyword" })).toEqual([]);
  });

  it("passes over the blank slots that it has not read, to write and to flush", async () => {
    const { engine, stale } = await staleNode();
    await engine.put(DOCS, plainRows(40, 42));
    await engine.erase(DOCS, [PREFIX]);
    await putAndFlush(stale, [plainRow(`${PREFIX}0`)]);
    await stale.optimize(DOCS);
    for (const node of [engine, stale])
      await expectRows(node, [...SURVIVORS, ...plainRows(40, 42), plainRow(`${PREFIX}0`)]);
    await expectNoSecret(engine);
  });

  it("does not flush the blanks that stand for its memtable", async () => {
    const { engine, stale } = await staleNode();
    await engine.erase(DOCS, [PREFIX]);
    await stale.flush(DOCS);
    await expectRows(stale, SURVIVORS);
  });
});

describe("when an erase deletes the files under it,", () => {
  it("a query runs again", async () => {
    const store = await storeWithSecrets();
    const { engine, arm, paused, resume } = await pausingNode(store, "get", /\.parquet$/);
    arm();
    const keys = keysFor(engine, { vector: [3, 1, 2, 3], topK: 2, where: "owner = 'team1' AND text LIKE '%3%'" });
    await paused;
    await (await nodeOn(store)).erase(DOCS, [PREFIX]);
    resume();
    expect(await keys).toEqual(["doc/3", "doc/13"]);
  });

  it("an export that has begun fails, and sends no row twice", async () => {
    const store = await storeWithSecrets();
    const [engine, other] = [await nodeOn(store), await nodeOn(store)];
    const sent: string[] = [];
    const exported = engine.export(DOCS, { returnVectors: true }, async ({ batches }) => {
      sent.push("header");
      await other.erase(DOCS, [PREFIX]);
      for await (const rows of batches) sent.push(...keysOf(rows));
    });
    await expect(exported).rejects.toMatchObject(failure("unavailable", "purge"));
    expect(sent).toEqual([...new Set(sent)]);
  });
});

describe("a build on another node that began before an erase is refused and deletes its files:", () => {
  it.each([
    ["a merge that has yet to write its rows", "put", /-0\.parquet$/],
    ["a merge that has yet to write its manifests", "put", /\.(avro|state)$/],
    ["a merge that is about to commit", "putIf", /docs\.json$/],
  ])("%s", async (_, operation, pattern) => {
    const store = new MemoryStore();
    const engine = await nodeOn(store);
    await createIndex(engine, PARTITIONED);
    await putAndFlush(engine, plainRows(0, 5));
    await putAndFlush(engine, [...plainRows(5, 10), secretRow(0)]);
    const slow = await pausingNode(store, operation, pattern);
    slow.arm();
    const optimized = slow.engine.optimize(DOCS);
    await slow.paused;
    await engine.delete(DOCS, [secretRow(0).key]);
    await engine.erase(DOCS, [PREFIX]);
    slow.resume();
    await optimized;
    await expectNoSecret(engine);
    await expectRows(engine, plainRows(0, 10));
  });

  it("a flush of other rows, whose files the erase took for orphans", async () => {
    const store = await storeWithSecrets();
    const eraser = await pausingNode(store, "list", /^vectors\/data\/[^/]*\/$/);
    eraser.arm();
    const erased = eraser.engine.erase(DOCS, [PREFIX]);
    await eraser.paused;
    const slow = await pausingNode(store, "putIf", /docs\.json$/);
    await slow.engine.put(DOCS, plainRows(40, 45));
    slow.arm();
    const flushed = slow.engine.flush(DOCS);
    await slow.paused;
    eraser.resume();
    await erased;
    slow.resume();
    await flushed;
    await expectRows(await nodeOn(store), [...SURVIVORS, ...plainRows(40, 45)]);
  });
});

it("an erase removes what a build left when its node died", async () => {
  const store = new MemoryStore();
  let isDead = false;
  const dying = await nodeOn(store, (_, key) => {
    if ((isDead ||= key.endsWith(".state"))) throw new SeracError("unavailable", "the node has died");
  });
  await createIndex(dying);
  await dying.put(DOCS, [secretRow(0)]);
  await expect(dying.flush(DOCS)).rejects.toThrow("died");
  const [orphan] = await storedKeys(store, /\.segment$/);
  expect((await findInStore(store, SECRET)).map(({ where }) => where)).toContain(orphan);

  const engine = await nodeOn(store);
  await engine.delete(DOCS, [secretRow(0).key]);
  await engine.erase(DOCS, [PREFIX]);
  await expectNoSecret(engine);
});

it("erases on several nodes at once all end, beside writes to the same prefix", async () => {
  const store = await storeWithSecrets();
  const nodes = [await nodeOn(store), await nodeOn(store), await nodeOn(store)];
  const write = async () => {
    for (let n = 1; n <= 5; n++) await putAndFlush(nodes[0], [plainRow(`${PREFIX}9`, n)]);
  };
  await Promise.all([write(), ...nodes.map((node) => node.erase(DOCS, [PREFIX]))]);
  await expectNoSecret(nodes[0]);
  await expectRows(nodes[1], [...SURVIVORS, plainRow(`${PREFIX}9`, 5)]);
});
