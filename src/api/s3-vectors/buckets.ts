import { z } from "zod";
import type { Bucket } from "../../vectors/catalog/buckets.js";
import { checkEncryption, encryption, encryptionConfigurationOf } from "../aws-json/encryption.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { jsonObject, optional } from "../aws-json/members.js";
import { positionOf, tokenOf } from "../aws-json/page-tokens.js";
import { checkTags } from "../aws-json/tags.js";
import { shownPage, showsVectorBucket } from "../rights/listings.js";
import { filtered, type Guarded, guarded } from "./guarded.js";
import { DEFAULT_PAGE_SIZE } from "./limits.js";
import { indexMode, namePageMembers } from "./members.js";
import { arnOf, bucketMembers, inBucket } from "./names.js";

function summaryOf(region: string, { name, createdAtMs }: Bucket): object {
  return { vectorBucketName: name, vectorBucketArn: arnOf(region, { bucket: name }), creationTime: createdAtMs / 1000 };
}

export const bucketOperations: Record<string, Guarded> = {
  CreateVectorBucket: guarded(
    "s3vectors:CreateVectorBucket",
    { vectorBucketName: z.string(), encryptionConfiguration: encryption, tags: optional(jsonObject) },
    (input) => ({ bucket: input.vectorBucketName }),
    async ({ bucket }, { encryptionConfiguration, tags }, call) => {
      checkEncryption(call, encryptionConfiguration);
      await call.engine.buckets.create(bucket, { tags: checkTags(tags) });
      return { vectorBucketArn: arnOf(call.region, { bucket }) };
    },
  ),

  GetVectorBucket: guarded("s3vectors:GetVectorBucket", bucketMembers, inBucket, async (name, _, call) => {
    const bucket = await call.engine.buckets.get(name.bucket);
    const { defaultIndexMode } = bucket.attributes;
    const encryptionConfiguration = encryptionConfigurationOf(call);
    return { vectorBucket: { ...summaryOf(call.region, bucket), defaultIndexMode, encryptionConfiguration } };
  }),

  ListVectorBuckets: filtered(
    namePageMembers,
    async ({ prefix, maxResults, nextToken }, { engine, permit, region }) => {
      const listing = ["buckets"];
      const { items, next } = await shownPage<Bucket>(
        permit,
        {
          read: (page) => engine.buckets.list({ prefix, ...page }),
          positionOf: ({ name }) => name,
          shows: ({ name }) => showsVectorBucket(permit, name),
        },
        { after: positionOf(listing, nextToken), limit: maxResults ?? DEFAULT_PAGE_SIZE },
      );
      return { vectorBuckets: items.map((bucket) => summaryOf(region, bucket)), nextToken: tokenOf(listing, next) };
    },
  ),

  DeleteVectorBucket: guarded(
    "s3vectors:DeleteVectorBucket",
    bucketMembers,
    inBucket,
    ({ bucket }, _, { engine, permit }) =>
      engine.buckets.delete(bucket).finally(() => permit.authority.standings.forgetVectorBucket(bucket)),
  ),

  PutVectorBucketDefaultIndexMode: guarded(
    "s3vectors:PutVectorBucketDefaultIndexMode",
    { ...bucketMembers, defaultIndexMode: indexMode },
    inBucket,
    ({ bucket }, { defaultIndexMode }, { engine }) =>
      engine.buckets.update(bucket, (attributes) => ({ ...attributes, defaultIndexMode })),
  ),

  GetVectorBucketLogging: guarded(
    "s3vectors:GetVectorBucketLogging",
    bucketMembers,
    inBucket,
    async ({ bucket }, _, { engine }) => {
      await engine.buckets.get(bucket);
      return { vectorBucketLoggingStatus: {} };
    },
  ),

  PutVectorBucketLogging: guarded(
    "s3vectors:PutVectorBucketLogging",
    { ...bucketMembers, vectorBucketLoggingStatus: z.object({ loggingEnabled: optional(jsonObject) }) },
    inBucket,
    async ({ bucket }, input, { engine }) => {
      await engine.buckets.get(bucket);
      if (!input.vectorBucketLoggingStatus.loggingEnabled) return;
      refuseField("/vectorBucketLoggingStatus/loggingEnabled", "is not supported: Serac writes no access logs");
    },
  ),
};
