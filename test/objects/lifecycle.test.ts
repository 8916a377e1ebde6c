import { expect, test } from "vitest";
import type { LifecycleRule } from "../../src/objects/records.js";
import { DAY, HOUR, bucket, refused, testBucket } from "./test-bucket.js";

const rule = (parts: Partial<LifecycleRule>): LifecycleRule => ({ enabled: true, filter: {}, ...parts });

test("objects that pass a rule's filter expire at the midnight after their days, unless they are locked", async () => {
  const { objects, clock, put, keys, pass } = await testBucket();
  const tags = [["kind", "log"]] as const;
  await objects.buckets.setLifecycle(bucket, [
    rule({ filter: { prefix: "tmp/", tags, sizeGreaterThan: 1 }, expiration: { days: 2 } }),
    rule({ enabled: false, expiration: { days: 1 } }),
  ]);
  await pass(HOUR);
  await Promise.all(Array.from({ length: 600 }, (_, i) => put(`tmp/${i}`, "xx", { tags })));
  await put("elsewhere", "xx", { tags });
  await put("tmp/held", "xx", { tags, legalHold: true });
  await put("tmp/retained", "xx", { tags, retention: { mode: "GOVERNANCE", untilMs: clock.now() + 5 * DAY } });
  await put("tmp/small", "x", { tags });
  await put("tmp/untagged");
  await pass(3 * DAY - HOUR - 1);
  expect(await keys()).toHaveLength(605);
  await pass(1);
  expect(await keys()).toEqual(["elsewhere", "tmp/held", "tmp/retained", "tmp/small", "tmp/untagged"]);
  await pass(10 * DAY);
  expect(objects.upkeepDueAtMs(bucket)).toBeUndefined();
  expect(await keys()).toEqual(["elsewhere", "tmp/held", "tmp/small", "tmp/untagged"]);
  await objects.setLegalHold({ bucket, key: "tmp/held" }, false);
  await pass(DAY);
  expect(await keys()).toEqual(["elsewhere", "tmp/small", "tmp/untagged"]);
});

test("noncurrent versions expire but for the newest few, and then a marker that hides nothing", async () => {
  const { objects, clock, put, pass } = await testBucket({ versioned: true });
  for (const text of ["1", "22", "333", "4444", "55555"]) await put("a", text, { legalHold: text === "1" });
  await put("b");
  await objects.buckets.setLifecycle(bucket, [
    rule({ filter: { prefix: "a" }, noncurrentExpiration: { days: 1, newerVersions: 2 } }),
    rule({ filter: { prefix: "b" }, expiration: { dateMs: clock.now() + DAY }, noncurrentExpiration: { days: 1 } }),
    rule({ expiration: { expiredDeleteMarkers: true } }),
  ]);
  const versions = async () =>
    (await objects.listVersions({ bucket })).items.map((v) => `${v.key}${v.deleteMarker ? "-" : v.size}`);
  await pass(DAY);
  expect(await versions()).toEqual(["a5", "a4", "a3", "a2", "a1", "b-", "b1"]);
  await pass(5 * DAY);
  expect(await versions()).toEqual(["a5", "a4", "a3", "a1"]);
});

test("an upload is aborted after seven days, or when a rule says", async () => {
  const { objects, storedBodies, pass } = await testBucket();
  await objects.buckets.setLifecycle(bucket, [rule({ filter: { prefix: "soon" }, abortUploadsAfterDays: 1 })]);
  for (const key of ["soon", "late"]) {
    const { uploadId } = await objects.uploads.create({ bucket, key });
    await objects.uploads.putPart({ bucket, key, uploadId, partNumber: 1, body: Buffer.from(key) });
  }
  await pass(7 * DAY - 1);
  expect((await objects.uploads.list({ bucket })).items).toMatchObject([{ key: "late" }]);
  expect(await storedBodies()).toHaveLength(1);
  await pass(2 * HOUR);
  expect(await storedBodies()).toEqual([]);
});

test.each<Partial<LifecycleRule>>([
  {},
  { expiration: { days: 0 } },
  { expiration: { days: 1, dateMs: 0 } },
  { expiration: { dateMs: HOUR } },
  { filter: { tags: [["a", "b"]] }, abortUploadsAfterDays: 1 },
])("the rule %j is refused", async (parts) => {
  const { objects } = await testBucket();
  await refused(objects.buckets.setLifecycle(bucket, [rule(parts)]), "InvalidArgument");
  expect((await objects.buckets.get(bucket)).lifecycle).toEqual([]);
});
