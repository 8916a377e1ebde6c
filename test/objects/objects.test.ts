import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { beginGeneration, changeWork, readWork } from "../../src/objects/work-queue.js";
import { DAY, bucket, refused, testBucket } from "./test-bucket.js";

const md5 = (bytes: string | Uint8Array) => createHash("md5").update(bytes).digest("hex");

test("a bucket is made once, deleted only when empty, and starts afresh under the same name", async () => {
  const { objects, other, put } = await testBucket();
  await refused(other.buckets.create(bucket), "BucketAlreadyOwnedByYou");
  for (const name of ["ab", "Docs", "a..b", "../x", "10.0.0.1", "xn--a"]) {
    await refused(objects.buckets.create(name), "InvalidBucketName");
    await refused(objects.buckets.get(name), "NoSuchBucket");
  }
  await other.buckets.create("docs-2");
  await objects.buckets.setTags(bucket, [["team", "a"]]);
  await put("a");
  await objects.uploads.create({ bucket, key: "open" });
  await refused(other.buckets.delete(bucket), "BucketNotEmpty");
  await other.delete({ bucket, key: "a" });
  await other.buckets.delete(bucket);
  await refused(put("a"), "NoSuchBucket");
  expect((await objects.buckets.list()).map(({ name }) => name)).toEqual(["docs-2"]);
  expect(await objects.namesEverUsed()).toEqual(["docs", "docs-2"]);
  expect((await objects.buckets.create(bucket)).tags).toEqual([]);
  expect((await other.uploads.list({ bucket })).items).toEqual([]);
});

test("an object comes back with its attributes, and bad ones are refused", async () => {
  const { other, put, keys } = await testBucket();
  const checksum = { algorithm: "CRC32", value: "AAAAAA==", type: "FULL_OBJECT" } as const;
  const given = { headers: { contentType: "text/x" }, metadata: [["__proto__", "é"]], tags: [["a", "b"]] } as const;
  await put("a", "hello", { ...given, checksum: () => checksum });
  const { version } = await other.head({ bucket, key: "a" });
  expect(version).toMatchObject({ ...given, checksum, size: 5, etag: md5("hello"), versionId: "null" });
  await refused(put("é".repeat(513)), "KeyTooLongError");
  await refused(put("\ud800"), "InvalidArgument");
  await refused(put("b", "", { metadata: [["n", "x".repeat(2048)]] }), "MetadataTooLarge");
  await refused(put("b", "", { tags: Array.from({ length: 11 }, (_, i) => [`t${i}`, ""]) }), "InvalidTag");
  expect(await keys()).toEqual(["a"]);
});

test("reads, writes and deletes obey their conditions and ranges", async () => {
  const { objects, put, textOf } = await testBucket();
  await refused(put("a", "x", { conditions: { ifMatch: ["*"] } }), "NoSuchKey");
  const { etag, modifiedAtMs } = await put("a", "0123456789", { conditions: { ifNoneMatch: ["*"] } });
  await refused(put("a", "x", { conditions: { ifNoneMatch: ["*"] } }), "PreconditionFailed");
  await refused(textOf("a", { conditions: { ifNoneMatch: [etag] } }), "NotModified");
  await refused(textOf("a", { conditions: { ifModifiedSinceMs: modifiedAtMs } }), "NotModified");
  await refused(textOf("a", { conditions: { ifUnmodifiedSinceMs: 0 } }), "PreconditionFailed");
  const conditions = { ifMatch: [etag], ifUnmodifiedSinceMs: 0 };
  expect(await textOf("a", { conditions, range: { first: 7, last: 99 } })).toBe("789");
  expect(await textOf("a", { range: { suffix: 2 } })).toBe("89");
  await refused(textOf("a", { range: { first: 10 } }), "InvalidRange");
  await refused(textOf("a", { partNumber: 2 }), "InvalidPartNumber");
  const targets = [{ key: "a", ifMatch: ["no"] }, { key: "absent" }, { key: "a", ifMatch: [etag] }];
  expect(await objects.deleteMany(bucket, targets)).toMatchObject([
    { error: { kind: "PreconditionFailed" } },
    { deleteMarker: false },
    { deleteMarker: false },
  ]);
  await refused(textOf("a"), "NoSuchKey");
});

test("a copy takes the source's metadata and tags unless told to replace them, and outlives its source", async () => {
  const { objects, put, textOf, pass } = await testBucket();
  await put("a", "text", { metadata: [["m", "1"]], tags: [["t", "1"]] });
  const source = { bucket, key: "a" };
  const copy = await objects.copy({ bucket, key: "b", source, metadata: [["m", "2"]], replaceTags: true });
  expect(copy.version).toMatchObject({ metadata: [["m", "1"]], tags: [] });
  await refused(objects.copy({ ...source, source }), "InvalidRequest");
  const same = await objects.copy({ ...source, source, replaceMetadata: true, metadata: [["m", "2"]] });
  expect(same.version).toMatchObject({ metadata: [["m", "2"]], tags: [["t", "1"]], etag: md5("text") });
  await objects.delete(source);
  await pass(3 * DAY);
  expect(await textOf("b")).toBe("text");
});

test("a multipart upload checks its parts, reads across them, and can be completed twice", async () => {
  const { objects, other, put, bytesOf, storedBodies, pass } = await testBucket();
  const { uploadId } = await objects.uploads.create({ bucket, key: "big", tags: [["t", "1"]] });
  const name = { bucket, key: "big", uploadId };
  const send = async (partNumber: number, body: Buffer) => {
    const { etag } = await other.uploads.putPart({ ...name, partNumber, body });
    return { partNumber, etag };
  };
  await send(1, Buffer.from("replaced"));
  const [one, two] = [await send(1, Buffer.alloc(5 * MIB, "a")), await send(2, Buffer.from("unused"))];
  await put("source", "wxyz");
  const copying = { ...name, partNumber: 7, source: { bucket, key: "source" } };
  await refused(objects.uploads.copyPart({ ...copying, range: { first: 1, last: 4 } }), "InvalidArgument");
  const { part } = await objects.uploads.copyPart({ ...copying, range: { first: 1, last: 2 } });
  const last = { partNumber: 7, etag: part.etag };
  const page = await objects.uploads.listParts({ ...name, afterPartNumber: 1, limit: 1 });
  expect(page).toMatchObject({ parts: [two], truncated: true });

  const complete = (...parts: (typeof one)[]) => objects.uploads.complete({ ...name, parts });
  await refused(complete(last, one), "InvalidPartOrder");
  await refused(complete({ ...one, etag: two.etag }), "InvalidPart");
  await refused(complete(one, two, last), "EntityTooSmall");
  await refused(objects.uploads.complete({ ...name, parts: [one], conditions: { ifMatch: ["*"] } }), "NoSuchKey");
  const { version } = await complete(one, last);
  expect(version).toMatchObject({ etag: `${md5(Buffer.from(one.etag + last.etag, "hex"))}-2`, tags: [["t", "1"]] });
  expect((await complete(one, last)).version.id).toBe(version.id);
  await refused(send(3, Buffer.from("late")), "NoSuchUpload");
  await pass(3 * DAY);
  expect(await storedBodies()).toHaveLength(3);
  expect(String(await bytesOf("big", { range: { suffix: 4 } }))).toBe("aaxy");
  expect(String(await bytesOf("big", { partNumber: 2 }))).toBe("xy");
});

test("a locked version cannot be destroyed, though it can be hidden", async () => {
  const { objects, put, textOf, clock } = await testBucket({ versioned: true });
  const untilMs = clock.now() + DAY;
  const bypass = { bypassGovernance: true };
  await objects.buckets.setLock(bucket, { defaultRetention: { mode: "COMPLIANCE", days: 1 } });
  const strict = { bucket, key: "a", versionId: (await put("a")).versionId };
  const governed = await put("a", "new", { retention: { mode: "GOVERNANCE", untilMs } });
  const lax = { ...strict, versionId: governed.versionId };
  await objects.delete({ bucket, key: "a" });
  await refused(objects.delete({ ...strict, ...bypass }), "AccessDenied");
  await refused(objects.setRetention(strict, { mode: "COMPLIANCE", untilMs: untilMs - 1 }, bypass), "AccessDenied");
  await objects.setRetention(strict, { mode: "COMPLIANCE", untilMs: untilMs + 1 });
  await refused(objects.delete(lax), "AccessDenied");
  await objects.setLegalHold(lax, true);
  await refused(objects.delete({ ...lax, ...bypass }), "AccessDenied");
  await objects.setLegalHold(lax, false);
  await objects.delete({ ...lax, ...bypass });
  await refused(objects.buckets.setVersioning(bucket, "suspended"), "InvalidBucketState");
  await clock.advance(DAY + 1);
  await objects.delete(strict);
  await refused(textOf("a", strict), "NoSuchVersion");
});

test("a write or delete that would destroy a held null version is refused", async () => {
  const { objects, put, textOf } = await testBucket();
  await put("a", "held", { legalHold: true });
  await refused(put("a"), "AccessDenied");
  await objects.buckets.setVersioning(bucket, "enabled");
  await put("a");
  await objects.buckets.setVersioning(bucket, "suspended");
  await refused(objects.delete({ bucket, key: "a" }), "AccessDenied");
  expect(await textOf("a", { versionId: "null" })).toBe("held");
});

test("a key is queued exactly when its current object changes", async () => {
  const { objects, put } = await testBucket({ versioned: true });
  const ledger = await objects.ledgerOf(bucket);
  await ledger.transact(beginGeneration);
  const taken = () =>
    ledger.transact(async (txn) => {
      const work = await readWork(txn, "a");
      await changeWork(txn, "a", () => undefined);
      return work?.exists;
    });
  const name = { bucket, key: "a" };
  const [old, latest] = [await put("a"), await put("a")];
  expect(await taken()).toBe(true);
  await objects.setTags({ ...name, versionId: old.versionId }, [["t", "1"]]);
  await objects.keep(bucket, "a", latest.id, Buffer.from("chunks"));
  expect(await taken()).toBeUndefined();
  await objects.setLegalHold(name, true);
  expect(await taken()).toBe(true);
  const marker = await objects.delete(name);
  expect(await taken()).toBe(false);
  await objects.delete({ bucket, ...marker });
  expect(await taken()).toBe(true);
});
