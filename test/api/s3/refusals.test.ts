import type { PutObjectRequest } from "@aws-sdk/client-s3";
import { expect, test, vi } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import { AT, Bucket, expectRefusal, serverWithBucket } from "./fixtures.js";

test("a subresource that is not supported is refused by name, and never taken for another operation", async () => {
  const { s3, raw, textOf } = await serverWithBucket();
  await s3.putObject({ ...AT, Body: "old" });
  await s3.createBucket({ Bucket: "empty" });
  const requests = [
    ...["cors", "website", "replication", "notification"].map((name) => `PUT /fresh?${name}`),
    ...["cors", "versioning", "object-lock"].map((name) => `DELETE /empty?${name}`),
    ...["renameObject", "annotation", "encryption", "partNumber"].map((name) => `PUT /docs/a.txt?${name}`),
    ...["DELETE /docs/a.txt?annotation", "DELETE /docs/a.txt?retention", "POST /docs/a.txt?restore"],
    ...["GET /docs/a.txt?torrent", "GET /docs?inventory"],
  ];
  for (const request of requests) {
    const [method, path] = request.split(" ");
    const { status, code, text } = await raw(method, path);
    expect([status, code, text], request).toEqual([501, "NotImplemented", expect.stringContaining(path.split("?")[1])]);
  }
  for (const method of ["POST", "PATCH", "PROPFIND"]) {
    expect((await raw(method, "/docs/a.txt")).code).toBe("MethodNotAllowed");
  }
  expect((await s3.listBuckets()).Buckets?.map(({ Name }) => Name)).toEqual([Bucket, "empty"]);
  expect(await textOf()).toBe("old");
});

test("a header that is not honoured is refused by name, and nothing is written", async () => {
  const { s3, raw, keys } = await serverWithBucket();
  const cases: [Partial<PutObjectRequest>, string, number, string][] = [
    [{ ServerSideEncryption: "aws:kms" }, "NotImplemented", 501, "aws:kms"],
    [{ SSECustomerAlgorithm: "AES256" }, "NotImplemented", 501, "customer-algorithm"],
    [{ WriteOffsetBytes: 3 }, "NotImplemented", 501, "x-amz-write-offset-bytes"],
    [{ ACL: "public-read" }, "AccessControlListNotSupported", 400, "public-read"],
    [{ GrantRead: "id=1" }, "AccessControlListNotSupported", 400, "x-amz-grant-read"],
    [{ StorageClass: "SNOW" }, "InvalidStorageClass", 400, "SNOW"],
    [{ ExpectedBucketOwner: "111111111111" }, "AccessDenied", 403, "111111111111"],
    [{ ObjectLockMode: "COMPLIANCE" }, "InvalidArgument", 400, "retain-until-date"],
  ];
  for (const [more, ...refusal] of cases) await expectRefusal(s3.putObject({ ...AT, ...more, Body: "a" }), ...refusal);
  expect((await raw("PUT", "/docs/a.txt", { "content-range": "bytes 1-1/2" }, "a")).code).toBe("NotImplemented");
  expect(await keys()).toEqual([]);
  const VersioningConfiguration = { Status: "Enabled", MFADelete: "Enabled" } as const;
  await expectRefusal(s3.putBucketVersioning({ Bucket, VersioningConfiguration }), "NotImplemented", 501, "MfaDelete");
});

test("encryption that the store does not do is refused with advice, and nothing is written", async () => {
  const { s3, keys } = await serverWithBucket();
  const asked = { ...AT, ServerSideEncryption: "AES256" } as const;
  const Rules = [{ ApplyServerSideEncryptionByDefault: { SSEAlgorithm: "AES256" } } as const];
  for (const call of [
    () => s3.putObject({ ...asked, Body: "-" }),
    () => s3.createMultipartUpload(asked),
    () => s3.putBucketEncryption({ Bucket, ServerSideEncryptionConfiguration: { Rules } }),
  ])
    await expectRefusal(call(), "NotImplemented", 501, "--s3-encryption");
  await expectRefusal(s3.getBucketEncryption({ Bucket }), "ServerSideEncryptionConfigurationNotFoundError", 404);
  expect(await keys()).toEqual([]);
});

test("tools that probe settings learn that all is private and nothing is set", async () => {
  const { s3 } = await serverWithBucket();
  await expectRefusal(s3.getObjectAcl(AT), "NoSuchKey", 404);
  await s3.putObject({ ...AT, Body: "-" });
  const { Owner, Grants = [] } = await s3.getObjectAcl(AT);
  expect(Grants).toMatchObject([{ Grantee: { ID: Owner?.ID, Type: "CanonicalUser" }, Permission: "FULL_CONTROL" }]);
  await s3.putObjectAcl({ ...AT, AccessControlPolicy: { Owner, Grants } });
  await s3.putBucketAcl({ Bucket, ACL: "private" });
  const shared = { Owner, Grants: [{ Grantee: { Type: "CanonicalUser", ID: "1" }, Permission: "READ" } as const] };
  await expectRefusal(s3.putBucketAcl({ Bucket, AccessControlPolicy: shared }), "AccessControlListNotSupported", 400);
  await expectRefusal(s3.getBucketPolicy({ Bucket }), "NoSuchBucketPolicy", 404);
  await expectRefusal(s3.getBucketCors({ Bucket: "none" }), "NoSuchBucket", 404);
  expect((await s3.getBucketPolicyStatus({ Bucket })).PolicyStatus).toEqual({ IsPublic: false });
});

test("a foreign Host or Origin gets S3's XML with a request id, and changes nothing", async () => {
  const { raw, keys } = await serverWithBucket();
  for (const foreign of [{ host: "<site>.invalid" }, { origin: "http://site.invalid" }] as Record<string, string>[]) {
    const { status, code, text, headers } = await raw("PUT", "/docs/a.txt", foreign, "a");
    expect([status, code]).toEqual([403, "AccessDenied"]);
    expect(text).toContain(`<RequestId>${headers["x-amz-request-id"]}</RequestId>`);
    expect(text).not.toContain("<site>");
  }
  expect(await keys()).toEqual([]);
});

test("a busy store is SlowDown, and the cause of a bug goes only to the operator", async () => {
  const { s3, engine, notices } = await serverWithBucket();
  vi.spyOn(engine.objects, "list")
    .mockRejectedValueOnce(new SeracError("unavailable", "the store is throttling"))
    .mockRejectedValueOnce(new TypeError("a private detail"));
  await expectRefusal(s3.listObjectsV2({ Bucket }), "SlowDown", 503, "throttling");
  await expectRefusal(s3.listObjectsV2({ Bucket }), "InternalError", 500, "its log has the cause");
  expect(notices).toEqual([expect.stringMatching(/GET "\/docs\/" failed.*a private detail/)]);
});
