import { z } from "zod";
import { quote } from "../../base/errors.js";
import type { IndexInfo } from "../../vectors/catalog/indexes.js";
import { LIMITS } from "../../vectors/limits.js";
import { encryption, refuseKms, warnOfAes256 } from "./encryption.js";
import { refuseField } from "./errors.js";
import { API_LIMITS, DEFAULT_PAGE_SIZE } from "./limits.js";
import { indexMode, jsonObject, list, optional, wholeNumber } from "./members.js";
import { arnOf, bucketMembers, bucketOf, indexMembers, indexOf } from "./names.js";
import { type Operation, operation } from "./operation.js";
import { namePageMembers, positionOf, tokenOf } from "./paging.js";
import { checkTags } from "./tags.js";
import { refuseTextSearch, textSearchEntries } from "./text-search.js";

const KEY_LENGTH = { error: `must be 1 to ${API_LIMITS.nonFilterableKeyCharacters} characters long` };
const nonFilterableKey = z.string().min(1, KEY_LENGTH).max(API_LIMITS.nonFilterableKeyCharacters, KEY_LENGTH);
const textSearchChange = optional(z.object({ textSearchConfigurations: textSearchEntries }));

const createMembers = {
  ...bucketMembers,
  indexName: z.string(),
  dataType: z.literal("float32"),
  dimension: wholeNumber(1, LIMITS.dimension),
  distanceMetric: z.enum(["cosine", "euclidean"]),
  metadataConfiguration: optional(
    z.object({
      nonFilterableMetadataKeys: optional(list(nonFilterableKey, 0, LIMITS.nonFilterableFields)),
      textSearchConfigurations: textSearchEntries,
    }),
  ),
  encryptionConfiguration: encryption,
  tags: optional(jsonObject),
};

function summaryOf(region: string, info: IndexInfo): object {
  const { bucket, index, createdAtMs } = info;
  return {
    vectorBucketName: bucket,
    indexName: index,
    indexArn: arnOf(region, info),
    creationTime: createdAtMs / 1000,
  };
}

export const indexOperations: Record<string, Operation> = {
  CreateIndex: operation(createMembers, async (input, call) => {
    const { dimension, distanceMetric: metric, metadataConfiguration, encryptionConfiguration } = input;
    const name = { bucket: bucketOf(input), index: input.indexName };
    refuseKms(encryptionConfiguration);
    refuseTextSearch(
      "/metadataConfiguration/textSearchConfigurations",
      metadataConfiguration?.textSearchConfigurations,
    );
    const nonFilterableFields = [...new Set(metadataConfiguration?.nonFilterableMetadataKeys)];
    await call.engine.indexes.create(name, { dimension, metric, nonFilterableFields }, { tags: checkTags(input.tags) });
    warnOfAes256(call, encryptionConfiguration, `index ${quote(`${name.bucket}/${name.index}`)}`);
    return { indexArn: arnOf(call.region, name) };
  }),

  GetIndex: operation(indexMembers, async (input, { engine, region }) => {
    const info = await engine.indexes.get(indexOf(input));
    const { dimension, metric, nonFilterableFields: keys } = info.definition;
    return {
      index: {
        ...summaryOf(region, info),
        dataType: "float32",
        dimension,
        // "dot" is not among AWS's metrics, but the SDKs pass it through, and any other name would mislead.
        distanceMetric: metric,
        metadataConfiguration: keys.length > 0 ? { nonFilterableMetadataKeys: keys } : undefined,
        indexMode: info.attributes.mode,
      },
    };
  }),

  ListIndexes: operation({ ...bucketMembers, ...namePageMembers }, async (input, { engine, region }) => {
    const { prefix, maxResults: limit = DEFAULT_PAGE_SIZE, nextToken } = input;
    const bucket = bucketOf(input);
    const listing = ["indexes", bucket];
    const { items, next } = await engine.indexes.list(bucket, { prefix, after: positionOf(listing, nextToken), limit });
    return { indexes: items.map((info) => summaryOf(region, info)), nextToken: tokenOf(listing, next) };
  }),

  DeleteIndex: operation(indexMembers, (input, { engine }) => engine.dropIndex(indexOf(input))),

  UpdateIndexMode: operation({ ...indexMembers, indexMode }, (input, { engine }) =>
    engine.indexes.update(indexOf(input), (attributes) => ({ ...attributes, mode: input.indexMode })),
  ),

  UpdateMetadataConfiguration: operation(
    { ...indexMembers, add: textSearchChange, delete: textSearchChange },
    async (input, { engine, region }) => {
      if (!input.add === !input.delete) refuseField("", 'must have either "add" or "delete"');
      const info = await engine.indexes.get(indexOf(input));
      refuseTextSearch("/add/textSearchConfigurations", input.add?.textSearchConfigurations);
      refuseTextSearch("/delete/textSearchConfigurations", input.delete?.textSearchConfigurations);
      return { indexArn: arnOf(region, info) };
    },
  ),
};
