import { z } from "zod";
import { quote } from "../../base/errors.js";
import type { BucketRecord } from "../../tables/catalog/records.js";
import { warnOfAes256 } from "../aws-json/encryption.js";
import { optional } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { tokenOf } from "../aws-json/page-tokens.js";
import { ACCOUNT, bucketArnOf } from "./arns.js";
import { inBucket, isoTime, newBucketName, pageMembers, pageOf, pageSize } from "./members.js";
import { BUCKET, type Route } from "./route.js";
import { attributesOf, creationMembers } from "./storage.js";

function summaryOf(region: string, { id, name, createdAtMs }: BucketRecord): object {
  const arn = bucketArnOf(region, name);
  return { arn, name, ownerAccountId: ACCOUNT, createdAt: isoTime(createdAtMs), tableBucketId: id, type: "customer" };
}

const createBucket = operation({ name: newBucketName, ...creationMembers }, async (input, call) => {
  const { name } = await call.engine.lakehouse.catalog.createBucket(input.name, attributesOf(input));
  warnOfAes256(call, input.encryptionConfiguration, `table bucket ${quote(name)}`);
  return { arn: bucketArnOf(call.region, name) };
});

const getBucket = operation(inBucket, async ({ tableBucketARN }, { engine, region }) =>
  summaryOf(region, await engine.lakehouse.catalog.getBucket(tableBucketARN)),
);

const listBuckets = operation(
  { ...pageMembers, maxBuckets: pageSize, type: optional(z.enum(["customer", "aws"])) },
  async (input, { engine, region }) => {
    if (input.type === "aws") return { tableBuckets: [] };
    const listing = ["table buckets"];
    const { items, next } = await engine.lakehouse.catalog.listBuckets(pageOf(listing, input, input.maxBuckets));
    return {
      tableBuckets: items.map((bucket) => summaryOf(region, bucket)),
      continuationToken: tokenOf(listing, next),
    };
  },
);

const deleteBucket = operation(inBucket, ({ tableBucketARN }, { engine }) =>
  engine.lakehouse.catalog.deleteBucket(tableBucketARN),
);

export const bucketRoutes: Route[] = [
  ["PUT", "/buckets", 200, createBucket],
  ["GET", "/buckets", 200, listBuckets],
  ["GET", BUCKET, 200, getBucket],
  ["DELETE", BUCKET, 204, deleteBucket],
];
