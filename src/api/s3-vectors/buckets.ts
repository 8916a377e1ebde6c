import { z } from "zod";
import { quote } from "../../base/errors.js";
import type { Bucket } from "../../vectors/catalog/buckets.js";
import { encryption, refuseKms, warnOfAes256 } from "../aws-json/encryption.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { jsonObject, optional } from "../aws-json/members.js";
import { type Operation, operation } from "../aws-json/operation.js";
import { positionOf, tokenOf } from "../aws-json/page-tokens.js";
import { checkTags } from "../aws-json/tags.js";
import { DEFAULT_PAGE_SIZE } from "./limits.js";
import { indexMode, namePageMembers } from "./members.js";
import { arnOf, bucketMembers, bucketOf } from "./names.js";

function summaryOf(region: string, { name, createdAtMs }: Bucket): object {
  return { vectorBucketName: name, vectorBucketArn: arnOf(region, { bucket: name }), creationTime: createdAtMs / 1000 };
}

export const bucketOperations: Record<string, Operation> = {
  CreateVectorBucket: operation(
    { vectorBucketName: z.string(), encryptionConfiguration: encryption, tags: optional(jsonObject) },
    async ({ vectorBucketName: bucket, encryptionConfiguration, tags }, call) => {
      refuseKms(encryptionConfiguration);
      await call.engine.buckets.create(bucket, { tags: checkTags(tags) });
      warnOfAes256(call, encryptionConfiguration, `vector bucket ${quote(bucket)}`);
      return { vectorBucketArn: arnOf(call.region, { bucket }) };
    },
  ),

  GetVectorBucket: operation(bucketMembers, async (input, { engine, region }) => {
    const bucket = await engine.buckets.get(bucketOf(input));
    return { vectorBucket: { ...summaryOf(region, bucket), defaultIndexMode: bucket.attributes.defaultIndexMode } };
  }),

  ListVectorBuckets: operation(namePageMembers, async ({ prefix, maxResults, nextToken }, { engine, region }) => {
    const listing = ["buckets"];
    const after = positionOf(listing, nextToken);
    const { items, next } = await engine.buckets.list({ prefix, after, limit: maxResults ?? DEFAULT_PAGE_SIZE });
    return { vectorBuckets: items.map((bucket) => summaryOf(region, bucket)), nextToken: tokenOf(listing, next) };
  }),

  DeleteVectorBucket: operation(bucketMembers, (input, { engine }) => engine.buckets.delete(bucketOf(input))),

  PutVectorBucketDefaultIndexMode: operation(
    { ...bucketMembers, defaultIndexMode: indexMode },
    ({ defaultIndexMode, ...input }, { engine }) =>
      engine.buckets.update(bucketOf(input), (attributes) => ({ ...attributes, defaultIndexMode })),
  ),

  GetVectorBucketLogging: operation(bucketMembers, async (input, { engine }) => {
    await engine.buckets.get(bucketOf(input));
    return { vectorBucketLoggingStatus: {} };
  }),

  PutVectorBucketLogging: operation(
    { ...bucketMembers, vectorBucketLoggingStatus: z.object({ loggingEnabled: optional(jsonObject) }) },
    async (input, { engine }) => {
      await engine.buckets.get(bucketOf(input));
      if (!input.vectorBucketLoggingStatus.loggingEnabled) return;
      refuseField("/vectorBucketLoggingStatus/loggingEnabled", "is not supported: Serac writes no access logs");
    },
  ),
};
