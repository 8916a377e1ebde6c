import { type LifecycleRule, paginateListBuckets } from "@aws-sdk/client-s3";
import { describe, expect, test } from "vitest";
import { send } from "../wire.js";
import { AT, Bucket, expectRefusal, serverWithBucket, testS3Client } from "./fixtures.js";

describe("buckets", () => {
  test("a bucket is created once, and deleted only when it is empty", async () => {
    const { s3 } = await serverWithBucket();
    await expectRefusal(s3.createBucket({ Bucket }), "BucketAlreadyOwnedByYou", 409);
    await expectRefusal(s3.createBucket({ Bucket: "No_Good" }), "InvalidBucketName", 400, "No_Good");
    await s3.putObject({ ...AT, Body: "-" });
    await expectRefusal(s3.deleteBucket({ Bucket }), "BucketNotEmpty", 409);
    await s3.deleteObject(AT);
    await s3.deleteBucket({ Bucket });
    await expectRefusal(s3.headBucket({ Bucket }), "NotFound", 404);
    await expectRefusal(s3.listObjectsV2({ Bucket }), "NoSuchBucket", 404, Bucket);
  });

  test("buckets named like the server's own routes work, and the routes still do", async () => {
    const { s3, url } = await serverWithBucket();
    for (const name of ["v1x", "healthz", "tags"]) {
      await s3.createBucket({ Bucket: name });
      await s3.putObject({ Bucket: name, Key: "query", Body: "not JSON" });
      expect((await s3.listObjectsV2({ Bucket: name })).KeyCount).toBe(1);
    }
    expect((await send(url, "/healthz")).json()).toEqual({ status: "ok" });
  });

  test("ListBuckets pages in order of name, under a prefix", async () => {
    const { s3 } = await serverWithBucket();
    for (const name of ["logs-c", "logs-a", "logs-b"]) await s3.createBucket({ Bucket: name });
    const pages = [];
    for await (const page of paginateListBuckets({ client: s3, pageSize: 2 }, { Prefix: "logs" })) {
      pages.push(page.Buckets?.map(({ Name }) => Name));
    }
    expect(pages).toEqual([["logs-a", "logs-b"], ["logs-c"]]);
    expect((await s3.listBuckets()).Buckets?.[0]).toMatchObject({ Name: Bucket, CreationDate: expect.any(Date) });
  });

  test("a bucket is in whatever region the client signs for", async () => {
    const { s3, url } = await serverWithBucket();
    const europe = testS3Client(url, { region: "eu-west-1" });
    await europe.createBucket({ Bucket: "far", CreateBucketConfiguration: { LocationConstraint: "eu-west-1" } });
    expect((await europe.getBucketLocation({ Bucket: "far" })).LocationConstraint).toBe("eu-west-1");
    expect((await europe.headBucket({ Bucket })).BucketRegion).toBe("eu-west-1");
    expect((await s3.getBucketLocation({ Bucket })).LocationConstraint).toBeFalsy();
  });

  test("tags are set, read and removed, and a wrong one at creation leaves no bucket", async () => {
    const { s3 } = await serverWithBucket();
    const TagSet = [{ Key: "__proto__", Value: "é b" }];
    await s3.putBucketTagging({ Bucket, Tagging: { TagSet } });
    expect((await s3.getBucketTagging({ Bucket })).TagSet).toEqual(TagSet);
    await s3.deleteBucketTagging({ Bucket });
    await expectRefusal(s3.getBucketTagging({ Bucket }), "NoSuchTagSet", 404);

    const create = (Tags: typeof TagSet) => s3.createBucket({ Bucket: "tagged", CreateBucketConfiguration: { Tags } });
    await expectRefusal(create([...TagSet, ...TagSet]), "InvalidTag", 400);
    await create(TagSet);
    expect((await s3.getBucketTagging({ Bucket: "tagged" })).TagSet).toEqual(TagSet);
  });
});

describe("lifecycle rules", () => {
  const Rules: LifecycleRule[] = [
    { ID: "old logs", Status: "Enabled", Filter: { Prefix: "logs/" }, Expiration: { Days: 30 } },
    {
      ID: "large drafts",
      Status: "Disabled",
      Filter: { And: { Prefix: "d", Tags: [{ Key: "draft", Value: "yes" }], ObjectSizeGreaterThan: 0 } },
      Expiration: { Date: new Date("2040-01-01T00:00:00Z") },
    },
    {
      ID: "tidy",
      Status: "Enabled",
      Filter: {},
      Expiration: { ExpiredObjectDeleteMarker: true },
      NoncurrentVersionExpiration: { NoncurrentDays: 7, NewerNoncurrentVersions: 2 },
      AbortIncompleteMultipartUpload: { DaysAfterInitiation: 1 },
    },
  ];

  test("they come back as they were put, and an object says when it expires", async () => {
    const { s3 } = await serverWithBucket();
    await s3.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration: { Rules } });
    expect((await s3.getBucketLifecycleConfiguration({ Bucket })).Rules).toEqual(Rules);
    const { Expiration } = await s3.putObject({ Bucket, Key: "logs/1", Body: "-" });
    expect(Expiration).toMatch(/^expiry-date=".* 00:00:00 GMT", rule-id="old%20logs"$/);
    expect((await s3.headObject({ Bucket, Key: "logs/1" })).Expiration).toBe(Expiration);
    await s3.deleteBucketLifecycle({ Bucket });
    await expectRefusal(s3.getBucketLifecycleConfiguration({ Bucket }), "NoSuchLifecycleConfiguration", 404);
  });

  test.each<[string, Partial<LifecycleRule>, string, number]>([
    ["Transition", { Transitions: [{ Days: 1, StorageClass: "GLACIER" }] }, "NotImplemented", 501],
    ["NoncurrentVersionTransition", { NoncurrentVersionTransitions: [{ NoncurrentDays: 1 }] }, "NotImplemented", 501],
    ["lacks Filter", { Filter: undefined }, "MalformedXML", 400],
    ["inside And", { Filter: { Prefix: "a", ObjectSizeLessThan: 5 } }, "MalformedXML", 400],
  ])("a refusal says %j, and keeps the old rules", async (cause, change, name, status) => {
    const { s3 } = await serverWithBucket();
    await s3.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration: { Rules } });
    const LifecycleConfiguration = { Rules: [{ ...Rules[0], ...change }] };
    await expectRefusal(s3.putBucketLifecycleConfiguration({ Bucket, LifecycleConfiguration }), name, status, cause);
    expect((await s3.getBucketLifecycleConfiguration({ Bucket })).Rules).toEqual(Rules);
  });
});

describe("versioning", () => {
  test("each write is a version, and a delete is a marker that can be taken away", async () => {
    const { s3, raw, textOf } = await serverWithBucket();
    expect((await s3.getBucketVersioning({ Bucket })).Status).toBeUndefined();
    expect((await s3.putObject({ ...AT, Body: "before" })).VersionId).toBeUndefined();
    await s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: "Enabled" } });
    expect((await s3.getBucketVersioning({ Bucket })).Status).toBe("Enabled");
    const { VersionId } = await s3.putObject({ ...AT, Body: "after" });
    const marker = await s3.deleteObject(AT);
    expect(marker.DeleteMarker).toBe(true);

    const headers = { "x-amz-delete-marker": "true", "x-amz-version-id": marker.VersionId };
    expect(await raw("GET", "/docs/a.txt")).toMatchObject({ status: 404, code: "NoSuchKey", headers });
    expect(await raw("GET", `/docs/a.txt?versionId=${marker.VersionId}`)).toMatchObject({ status: 405, headers });
    expect([await textOf(AT.Key, "null"), await textOf(AT.Key, VersionId)]).toEqual(["before", "after"]);
    const copy = await s3.copyObject({ Bucket, Key: "b", CopySource: `docs/a.txt?versionId=${VersionId}` });
    expect(copy).toMatchObject({ CopySourceVersionId: VersionId, VersionId: expect.any(String) });

    const { Deleted } = await s3.deleteObjects({
      Bucket,
      Delete: { Objects: [{ Key: AT.Key, VersionId: marker.VersionId }, { Key: "b" }] },
    });
    expect(Deleted).toEqual([
      { Key: AT.Key, VersionId: marker.VersionId, DeleteMarker: true, DeleteMarkerVersionId: marker.VersionId },
      { Key: "b", DeleteMarker: true, DeleteMarkerVersionId: expect.any(String) },
    ]);
    expect(await textOf()).toBe("after");
  });
});

describe("Object Lock", () => {
  test("it needs versioning first", async () => {
    const { s3 } = await serverWithBucket();
    const enabling = s3.putObjectLockConfiguration({
      Bucket,
      ObjectLockConfiguration: { ObjectLockEnabled: "Enabled" },
    });
    await expectRefusal(enabling, "InvalidBucketState", 409, "enable versioning");
  });

  const LOCKED = { Bucket: "vault", Key: "deed" };
  const RetainUntilDate = new Date("2090-01-01T00:00:00Z");

  test("the configuration is read back, and gives new objects their retention", async () => {
    const { s3 } = await serverWithBucket();
    await expectRefusal(s3.getObjectLockConfiguration({ Bucket }), "ObjectLockConfigurationNotFoundError", 404);
    await s3.createBucket({ Bucket: "vault", ObjectLockEnabledForBucket: true });
    const Rule = { DefaultRetention: { Mode: "GOVERNANCE", Days: 2 } } as const;
    const ObjectLockConfiguration = { ObjectLockEnabled: "Enabled", Rule } as const;
    await s3.putObjectLockConfiguration({ Bucket: "vault", ObjectLockConfiguration });
    expect(await s3.getObjectLockConfiguration({ Bucket: "vault" })).toMatchObject({ ObjectLockConfiguration });
    await s3.putObject({ ...LOCKED, Body: "-" });
    expect((await s3.getObjectRetention(LOCKED)).Retention?.Mode).toBe("GOVERNANCE");
    await expectRefusal(s3.getObjectLegalHold(LOCKED), "NoSuchObjectLockConfiguration", 404);
  });

  test("a hold and a retention each stop a delete, which DeleteObjects reports for that key alone", async () => {
    const { s3 } = await serverWithBucket();
    await s3.createBucket({ Bucket: "vault", ObjectLockEnabledForBucket: true });
    const lock = {
      ObjectLockMode: "GOVERNANCE",
      ObjectLockRetainUntilDate: RetainUntilDate,
      ObjectLockLegalHoldStatus: "ON",
    } as const;
    const { VersionId } = await s3.putObject({ ...LOCKED, Body: "-", ...lock });
    expect(await s3.headObject(LOCKED)).toMatchObject(lock);
    const version = { ...LOCKED, VersionId };
    await expectRefusal(s3.deleteObject({ ...version, BypassGovernanceRetention: true }), "AccessDenied", 403);

    await s3.putObjectLegalHold({ ...version, LegalHold: { Status: "OFF" } });
    expect((await s3.getObjectLegalHold(version)).LegalHold).toEqual({ Status: "OFF" });
    const Objects = [{ Key: "deed", VersionId }, { Key: "other" }];
    const { Deleted, Errors } = await s3.deleteObjects({ Bucket: "vault", Delete: { Objects, Quiet: true } });
    expect([Deleted, Errors]).toMatchObject([undefined, [{ Key: "deed", VersionId, Code: "AccessDenied" }]]);

    await expectRefusal(s3.putObjectRetention({ ...version, Retention: {} }), "AccessDenied", 403);
    const Retention = { Mode: "GOVERNANCE", RetainUntilDate: new Date("2080-01-01T00:00:00Z") } as const;
    await s3.putObjectRetention({ ...version, Retention, BypassGovernanceRetention: true });
    expect((await s3.getObjectRetention(version)).Retention).toEqual(Retention);
    expect((await s3.deleteObject({ ...version, BypassGovernanceRetention: true })).VersionId).toBe(VersionId);
  });
});
