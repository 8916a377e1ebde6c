import { z } from "zod";
import { quote } from "../../base/errors.js";
import { suggestName } from "../../base/nearest-name.js";
import type { IndexInfo } from "../../vectors/catalog/indexes.js";
import { LIMITS } from "../../vectors/limits.js";
import { checkEncryption, encryption, encryptionConfigurationOf } from "../aws-json/encryption.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { jsonObject, list, optional, wholeNumber } from "../aws-json/members.js";
import { positionOf, tokenOf } from "../aws-json/page-tokens.js";
import { checkTags } from "../aws-json/tags.js";
import { shownPage, showsIndex } from "../rights/listings.js";
import { type Guarded, guarded } from "./guarded.js";
import { DEFAULT_PAGE_SIZE } from "./limits.js";
import { indexMode, metadataKey, namePageMembers } from "./members.js";
import { arnOf, bucketMembers, bucketOf, indexMembers, indexOf } from "./names.js";
import { configurationOf, textConfigurations, textKeys, withTextFields } from "./text-search.js";

const createMembers = {
  ...bucketMembers,
  indexName: z.string(),
  dataType: z.literal("float32"),
  dimension: wholeNumber(1, LIMITS.dimension),
  distanceMetric: z.enum(["cosine", "euclidean"]),
  metadataConfiguration: optional(
    z.object({
      nonFilterableMetadataKeys: optional(list(metadataKey, 0, LIMITS.nonFilterableFields)),
      textSearchConfigurations: textConfigurations,
    }),
  ),
  encryptionConfiguration: encryption,
  tags: optional(jsonObject),
};

const reconfigureMembers = {
  ...indexMembers,
  add: optional(z.object({ textSearchConfigurations: textConfigurations })),
  delete: optional(z.object({ textSearchConfigurations: textKeys })),
};

const listMembers = { ...bucketMembers, ...namePageMembers };

type InBucket = Parameters<typeof bucketOf>[0];
const newIndexOf = (input: InBucket & { indexName: string }) => ({ bucket: bucketOf(input), index: input.indexName });
const someIndexOf = (input: InBucket) => ({ bucket: bucketOf(input), extent: "some" }) as const;

function metadataConfigurationOf({ definition, attributes }: IndexInfo): object | undefined {
  const keys = definition.nonFilterableFields;
  const texts = attributes.textFields.map(configurationOf);
  if (keys.length + texts.length === 0) return undefined;
  return {
    nonFilterableMetadataKeys: keys.length > 0 ? keys : undefined,
    textSearchConfigurations: texts.length > 0 ? texts : undefined,
  };
}

function summaryOf(region: string, info: IndexInfo): object {
  const { bucket, index, createdAtMs } = info;
  return {
    vectorBucketName: bucket,
    indexName: index,
    indexArn: arnOf(region, info),
    creationTime: createdAtMs / 1000,
  };
}

export const indexOperations: Record<string, Guarded> = {
  CreateIndex: guarded("s3vectors:CreateIndex", createMembers, newIndexOf, async (name, input, call) => {
    const { dimension, distanceMetric: metric, metadataConfiguration, encryptionConfiguration } = input;
    checkEncryption(call, encryptionConfiguration);
    const nonFilterableFields = [...new Set(metadataConfiguration?.nonFilterableMetadataKeys)];
    const attributes = { tags: checkTags(input.tags), textFields: metadataConfiguration?.textSearchConfigurations };
    await call.engine.indexes.create(name, { dimension, metric, nonFilterableFields }, attributes);
    return { indexArn: arnOf(call.region, name) };
  }),

  GetIndex: guarded("s3vectors:GetIndex", indexMembers, indexOf, async (name, _, call) => {
    const info = await call.engine.indexes.get(name);
    const { dimension, metric } = info.definition;
    return {
      index: {
        ...summaryOf(call.region, info),
        dataType: "float32",
        dimension,
        // "dot" is not among AWS's metrics, but the SDKs pass it through, and any other name would mislead.
        distanceMetric: metric,
        metadataConfiguration: metadataConfigurationOf(info),
        indexMode: info.attributes.mode,
        encryptionConfiguration: encryptionConfigurationOf(call),
      },
    };
  }),

  ListIndexes: guarded(
    "s3vectors:ListIndexes",
    listMembers,
    someIndexOf,
    async ({ bucket }, input, { engine, permit, region }) => {
      const { prefix, maxResults: limit = DEFAULT_PAGE_SIZE, nextToken } = input;
      const listing = ["indexes", bucket];
      const { items, next } = await shownPage<IndexInfo>(
        permit,
        {
          read: (page) => engine.indexes.list(bucket, { prefix, ...page }),
          positionOf: ({ index }) => index,
          shows: (info) => showsIndex(permit, info),
        },
        { after: positionOf(listing, nextToken), limit },
      );
      return { indexes: items.map((info) => summaryOf(region, info)), nextToken: tokenOf(listing, next) };
    },
  ),

  DeleteIndex: guarded("s3vectors:DeleteIndex", indexMembers, indexOf, (name, _, { engine }) => engine.dropIndex(name)),

  UpdateIndexMode: guarded(
    "s3vectors:UpdateIndexMode",
    { ...indexMembers, indexMode },
    indexOf,
    (name, input, { engine }) =>
      engine.indexes.update(name, (attributes) => ({ ...attributes, mode: input.indexMode })),
  ),

  UpdateMetadataConfiguration: guarded(
    "s3vectors:UpdateMetadataConfiguration",
    reconfigureMembers,
    indexOf,
    async (name, input, { engine, region, warn }) => {
      if (!input.add === !input.delete) refuseField("", 'must have either "add" or "delete"');
      const added = input.add?.textSearchConfigurations ?? [];
      const deleted = input.delete?.textSearchConfigurations.map(({ field }) => field) ?? [];
      let configured: string[] = [];
      await engine.changeTextFields(name, (fields) => {
        configured = fields.map(({ field }) => field);
        return withTextFields(fields, added).filter(({ field }) => !deleted.includes(field));
      });
      // It is no error, since an SDK's retry finds the key gone.
      const absent = deleted.find((field) => !configured.includes(field));
      if (absent !== undefined) {
        warn(`metadata key ${quote(absent)} had no text search configuration${suggestName(absent, configured)}`);
      }
      return { indexArn: arnOf(region, name) };
    },
  ),
};
