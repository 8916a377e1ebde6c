import { z } from "zod";
import { encodePageToken } from "../../tables/catalog/pages.js";
import type { BucketRecord } from "../../tables/catalog/records.js";
import { optional } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { tokenOf } from "../aws-json/page-tokens.js";
import { shownPage, showsTableBucket } from "../rights/listings.js";
import { ACCOUNT, bucketArnOf } from "./arns.js";
import { inBucket, isoTime, newBucketName, pageMembers, pageOf, pageSize } from "./members.js";
import { BUCKET, type Route } from "./route.js";
import { attributesOf, creationMembers } from "./storage.js";

function summaryOf(region: string, { id, name, createdAtMs }: BucketRecord): object {
  const arn = bucketArnOf(region, name);
  return { arn, name, ownerAccountId: ACCOUNT, createdAt: isoTime(createdAtMs), tableBucketId: id, type: "customer" };
}

const createBucket = operation({ name: newBucketName, ...creationMembers }, async (input, call) => {
  await call.permit.demand([{ action: "s3tables:CreateTableBucket", bucket: input.name }]);
  const { name } = await call.engine.lakehouse.catalog.createBucket(input.name, attributesOf(call, input));
  return { arn: bucketArnOf(call.region, name) };
});

const getBucket = operation(inBucket, async ({ tableBucketARN }, { engine, region }) =>
  summaryOf(region, await engine.lakehouse.catalog.getBucket(tableBucketARN)),
);

const listBuckets = operation(
  { ...pageMembers, maxBuckets: pageSize, type: optional(z.enum(["customer", "aws"])) },
  async (input, { engine, permit, region }) => {
    if (input.type === "aws") return { tableBuckets: [] };
    const listing = ["table buckets"];
    const { items, next } = await shownPage<BucketRecord>(
      permit,
      {
        read: (page) => engine.lakehouse.catalog.listBuckets({ ...page, prefix: input.prefix }),
        positionOf: ({ name }) => encodePageToken(name),
        shows: ({ name }) => showsTableBucket(permit, name),
      },
      pageOf(listing, input, input.maxBuckets),
    );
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
  ["CreateTableBucket", "PUT", "/buckets", 200, createBucket],
  ["ListTableBuckets", "GET", "/buckets", 200, listBuckets],
  ["GetTableBucket", "GET", BUCKET, 200, getBucket],
  ["DeleteTableBucket", "DELETE", BUCKET, 204, deleteBucket],
];
