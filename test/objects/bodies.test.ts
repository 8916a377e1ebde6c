import { expect, test } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { removeKey } from "../../src/objects/purge.js";
import { type PutCondition, listAll } from "../../src/storage/store.js";
import { WatchedStore, gate } from "../engine/watched-store.js";
import { DAY, HOUR, all, bucket, refused, testBucket } from "./test-bucket.js";

const patterned = (size: number) => Buffer.alloc(size, Buffer.from(Array.from({ length: 251 }, (_, i) => i)));

/** Holds the next commit back, after its body has been stored. */
function holdCommit(store: WatchedStore) {
  const [reached, release] = [gate(), gate()];
  store.before = (operation) => {
    if (operation !== "putIf") return undefined;
    store.before = () => {};
    reached.open();
    return release.opened;
  };
  return { reached: reached.opened, release: release.open };
}

test("every range of a streamed body reads back, even if the producer reuses its buffer", async () => {
  const { objects, bytesOf } = await testBucket();
  const whole = patterned(7 * MIB + 5);
  async function* body() {
    const buffer = Buffer.alloc(100_003);
    for (let at = 0; at < whole.length; at += buffer.length) yield buffer.subarray(0, whole.copy(buffer, 0, at));
  }
  await objects.put({ bucket, key: "a", body: body() });
  for (const first of [0, 65_535, 65_536, 2 * MIB - 1, 7 * MIB + 4]) {
    for (const length of [1, 2, 65_536, 8 * MIB]) {
      const read = await bytesOf("a", { range: { first, last: first + length - 1 } });
      expect(read.equals(whole.subarray(first, first + length))).toBe(true);
    }
  }
});

test.each([10, 3 * MIB])("a body of %i bytes that fails its checksum changes nothing", async (size) => {
  const { objects, put, textOf, storedBodies } = await testBucket();
  await put("a", "old");
  const failure = new Error("bad digest");
  async function* body() {
    yield patterned(size);
    throw failure;
  }
  await expect(objects.put({ bucket, key: "a", body: body() })).rejects.toBe(failure);
  expect(await textOf("a")).toBe("old");
  expect(await storedBodies()).toHaveLength(1);
});

test("a flipped bit, a lost end and a lost body are errors that name the stored object", async () => {
  const { objects, store, bytesOf, storedBodies } = await testBucket();
  await objects.put({ bucket, key: "a", body: patterned(200_000) });
  const [objectKey = ""] = await storedBodies();
  const bytes = Buffer.from((await store.get(objectKey))!.bytes);
  const fails = (first: number) =>
    expect(bytesOf("a", { range: { first, last: first } })).rejects.toMatchObject({ code: "corrupt", objectKey });
  bytes[100_000]! ^= 1;
  await store.put(objectKey, bytes.subarray(0, -1));
  expect([...(await bytesOf("a", { range: { first: 5, last: 5 } }))]).toEqual([5]);
  await fails(70_000);
  await fails(199_999);
  await store.delete(objectKey);
  await fails(0);
});

test("of writers racing on two nodes to create a key, one wins and the others leave no body", async () => {
  const { objects, other, textOf, storedBodies } = await testBucket();
  const results = await Promise.allSettled(
    [objects, other, objects, other].map((node, i) =>
      node.put({ bucket, key: "a", body: Buffer.from(`${i}`), conditions: { ifNoneMatch: ["*"] } }),
    ),
  );
  expect(results.flatMap(({ status }, i) => (status === "fulfilled" ? [`${i}`] : []))).toEqual([await textOf("a")]);
  expect(await storedBodies()).toHaveLength(1);
});

test("after a commit of unknown outcome, the body stays if it landed and is swept if it did not", async () => {
  class LossyStore extends WatchedStore {
    override async putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
      if (!fault) return super.putIf(key, bytes, condition);
      if (fault === "reply") await super.putIf(key, bytes, condition);
      this.before = () => Promise.reject(new Error("unreachable"));
      return { outcome: "unknown", cause: new Error("timeout") } as const;
    }
  }
  let fault: string | undefined;
  const { store, put, keys, textOf, storedBodies, pass } = await testBucket({ store: new LossyStore() });
  await put("first");
  for (const lost of ["reply", "request"]) {
    fault = lost;
    await expect(put(lost)).rejects.toMatchObject({ code: "unknown_outcome" });
    [fault, store.before] = [undefined, () => {}];
  }
  expect(await storedBodies()).toHaveLength(3);
  await pass(3 * DAY);
  expect(await keys()).toEqual(["first", "reply"]);
  expect(await textOf("reply")).toBe("reply");
  expect(await storedBodies()).toHaveLength(2);
});

test("a replaced body stays for its readers, then goes, and the bucket falls idle", async () => {
  const { objects, put, storedBodies, pass } = await testBucket();
  const old = await put("a", "old");
  await put("a", "new");
  await pass(HOUR - 1);
  expect(String(Buffer.concat(await all(objects.readBody(bucket, old))))).toBe("old");
  await pass(1);
  await refused(all(objects.readBody(bucket, old)), "NoSuchKey");
  await pass(3 * DAY);
  expect(await storedBodies()).toHaveLength(1);
  expect(objects.upkeepDueAtMs(bucket)).toBeUndefined();
});

test("an upload may stream for hours, but is refused once a sweep's cutoff has passed it", async () => {
  const { other, pass, put, keys } = await testBucket();
  const slowly = (key: string, ms: number) => {
    async function* body() {
      await put("busy");
      await pass(ms);
      yield Buffer.from(key);
    }
    return other.put({ bucket, key, body: body() });
  };
  await slowly("slow", 23 * HOUR);
  await refused(slowly("stalled", 3 * DAY), "RequestTimeout");
  expect(await keys()).toEqual(["busy", "slow"]);
});

test("kept bytes replace earlier ones and go with their version", async () => {
  const { objects, put, storedBodies, pass } = await testBucket();
  const { id } = await put("a");
  for (const text of ["one", "two"]) await objects.keep(bucket, "a", id, Buffer.from(text));
  await pass(3 * DAY);
  const { version } = await objects.head({ bucket, key: "a" });
  expect(String(await objects.readKept(bucket, version))).toBe("two");
  await objects.delete({ bucket, key: "a" });
  await objects.keep(bucket, "a", id, Buffer.from("late"));
  await pass(HOUR);
  expect(await storedBodies()).toEqual([]);
});

test("a purge is refused under a hold, and otherwise leaves nothing of the key in the store", async () => {
  const { objects, store, clock, put, counters } = await testBucket({ versioned: true });
  const key = "secret";
  const held = await put(key, "secret 1", { legalHold: true });
  await objects.keep(bucket, key, held.id, Buffer.from("secret chunks"));
  await put(key, "secret 2");
  await objects.delete({ bucket, key });
  const { uploadId } = await objects.uploads.create({ bucket, key });
  await objects.uploads.putPart({ bucket, key, uploadId, partNumber: 1, body: Buffer.from("secret part") });
  await put("other");
  const ledger = await objects.ledgerOf(bucket);
  const purge = () => ledger.transact((txn) => removeKey(txn, key, clock.now()));
  await expect(purge()).rejects.toThrow(`version ${held.versionId} of "secret" is under a legal hold`);
  await objects.setLegalHold({ bucket, key, versionId: held.versionId }, false);
  await purge();
  await objects.eraseBodies(bucket, key, clock.now());
  await ledger.scrub();
  for await (const stored of listAll(store, "")) {
    expect(Buffer.from((await store.get(stored.key))!.bytes).includes(key), stored.key).toBe(false);
  }
  expect(await counters()).toEqual({
    objects: 1,
    bytes: 5,
    noncurrentVersions: 0,
    noncurrentBytes: 0,
    deleteMarkers: 0,
  });
});

test.each([0, 3 * HOUR])("a write whose body is erased %i ms before its commit is not acknowledged", async (ms) => {
  const { objects, other, store, clock, put, keys, pass } = await testBucket();
  await put("first");
  const { reached, release } = holdCommit(store);
  const writing = other.put({ bucket, key: "a", body: Buffer.from("x") });
  await reached;
  await objects.eraseBodies(bucket, "a", clock.now());
  await pass(ms);
  release();
  await expect(writing).rejects.toThrow();
  expect(await keys()).toEqual(["first"]);
});

test("erasing spares a write that began later, and one that has committed", async () => {
  const { objects, other, store, clock, put, textOf } = await testBucket();
  await put("first");
  const { reached, release } = holdCommit(store);
  const writing = other.put({ bucket, key: "a", body: Buffer.from("new") });
  await reached;
  await objects.eraseBodies(bucket, "a", clock.now() - 1);
  release();
  await writing;
  await objects.eraseBodies(bucket, "a", clock.now());
  expect(await textOf("a")).toBe("new");
});
