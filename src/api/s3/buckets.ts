import { checkTags } from "../../objects/check-input.js";
import { MAX_BUCKET_TAGS } from "../../objects/limits.js";
import type { Bucket } from "../../objects/records.js";
import { shownPage, showsBucket } from "../rights/listings.js";
import { ACL_HEADERS, checkPrivate, OWNER } from "./access.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { continuationIn, tokenAfter } from "./paging.js";
import { smallPayload, xmlPayload } from "./payload.js";
import { readXml } from "./read-xml.js";
import { choiceIn, countIn, flagIn } from "./request.js";
import { fail } from "./s3-error.js";
import { tagsOf } from "./tagging.js";
import { isoTime, writeXml } from "./write-xml.js";

const MAX_BUCKETS = 10_000;
const STATUSES = { unversioned: undefined, enabled: "Enabled", suspended: "Suspended" } as const;

export const bucketOperations: Operation[] = [
  {
    name: "ListBuckets",
    action: "filtered",
    method: "GET",
    on: "service",
    parameters: ["max-buckets", "continuation-token", "prefix", "bucket-region"],
    run: listBuckets,
  },
  {
    name: "CreateBucket",
    action: "s3:CreateBucket",
    method: "PUT",
    on: "bucket",
    headers: [...ACL_HEADERS, "x-amz-bucket-object-lock-enabled", "x-amz-object-ownership"],
    run: createBucket,
  },
  {
    name: "HeadBucket",
    action: "s3:ListBucket",
    method: "HEAD",
    on: "bucket",
    async run({ objects, bucket, region }: Call): Promise<Answer> {
      await objects.buckets.get(bucket);
      return { headers: { "x-amz-bucket-region": region } };
    },
  },
  {
    name: "DeleteBucket",
    action: "s3:DeleteBucket",
    method: "DELETE",
    on: "bucket",
    run: ({ objects, bucket }) => objects.buckets.delete(bucket).then(() => NO_CONTENT),
  },
  {
    name: "GetBucketLocation",
    action: "s3:GetBucketLocation",
    method: "GET",
    on: "bucket",
    subresource: "location",
    async run({ objects, bucket, region }: Call): Promise<Answer> {
      await objects.buckets.get(bucket);
      // S3 leaves its first region unnamed.
      return { xml: writeXml("LocationConstraint", region === "us-east-1" ? "" : region) };
    },
  },
  {
    name: "GetBucketVersioning",
    action: "s3:GetBucketVersioning",
    method: "GET",
    on: "bucket",
    subresource: "versioning",
    async run({ objects, bucket }: Call): Promise<Answer> {
      const { versioning } = await objects.buckets.get(bucket);
      return { xml: writeXml("VersioningConfiguration", { Status: STATUSES[versioning] }) };
    },
  },
  {
    name: "PutBucketVersioning",
    action: "s3:PutBucketVersioning",
    method: "PUT",
    on: "bucket",
    subresource: "versioning",
    run: putVersioning,
  },
];

async function listBuckets(call: Call): Promise<Answer> {
  const { objects, permit, query, region } = call;
  const limit = countIn(query, "max-buckets") ?? MAX_BUCKETS;
  if (limit < 1 || limit > MAX_BUCKETS)
    fail("InvalidArgument", `max-buckets is from 1 to ${MAX_BUCKETS}, not ${limit}`);
  const prefix = query.get("prefix");
  const read = async (page: { after?: string; limit: number }): Promise<{ items: Bucket[]; next?: string }> => {
    const items = await objects.buckets.list({ prefix, after: page.after, limit: page.limit + 1 });
    return { items, next: items.splice(page.limit).length > 0 ? items.at(-1)?.name : undefined };
  };
  const { items: page, next } = await shownPage(
    permit,
    { read, positionOf: ({ name }) => name, shows: ({ name }) => showsBucket(permit, name) },
    { after: continuationIn(call), limit },
  );
  const BucketRegion = query.get("bucket-region") ?? region;
  const xml = writeXml("ListAllMyBucketsResult", {
    Owner: OWNER,
    Buckets: { Bucket: page.map((one) => ({ Name: one.name, CreationDate: isoTime(one.createdAtMs), BucketRegion })) },
    ContinuationToken: next && tokenAfter(next),
    Prefix: prefix,
  });
  return { xml };
}

async function createBucket(call: Call): Promise<Answer> {
  const { objects, bucket, headers } = call;
  checkPrivate(call);
  // With one account the three come to the same.
  choiceIn(headers, "x-amz-object-ownership", ["BucketOwnerEnforced", "BucketOwnerPreferred", "ObjectWriter"]);
  const body = await smallPayload(call);
  const given = body.length > 0 ? readXml(body, "CreateBucketConfiguration") : undefined;
  const tagSet = given?.only("LocationConstraint", "Tags").child("Tags");
  const tags = tagSet ? tagsOf(tagSet.only("Tag")) : [];
  // Beforehand, so that a wrong tag leaves no bucket.
  checkTags(tags, MAX_BUCKET_TAGS);
  await objects.buckets.create(bucket, { objectLock: flagIn(headers, "x-amz-bucket-object-lock-enabled") });
  if (tags.length > 0) await objects.buckets.setTags(bucket, tags);
  return { headers: { location: `/${bucket}` } };
}

async function putVersioning(call: Call): Promise<Answer> {
  const given = (await xmlPayload(call, "VersioningConfiguration")).only("Status", "MfaDelete");
  if (given.choice("MfaDelete", ["Enabled", "Disabled"]) === "Enabled") {
    fail("NotImplemented", "Serac does not support MfaDelete; use Object Lock to protect versions");
  }
  const status = given.choice("Status", ["Enabled", "Suspended"]) ?? given.missing("Status");
  await call.objects.buckets.setVersioning(call.bucket, status === "Enabled" ? "enabled" : "suspended");
  return {};
}
