// The replies about documents, buckets of objects, and their embedding policies.
import { z } from "zod";
import { named } from "../schemas.js";
import { amount, component, count, flag, forEach, metadata, next, text, texts, time } from "./values.js";

const chunking = { model: text, chunkSize: count, chunkOverlap: count };
const target = { vectorBucket: text, index: text };

const policy = component("EmbeddingPolicy", {
  ...target,
  ...chunking,
  prefix: text,
  suffixes: texts,
  excludeSuffixes: texts,
});

const bucket = component("BucketSummary", { bucket: text, created: time, policy: policy.optional() });

const state = z.enum(["pending", "indexed", "skipped", "failed"]);
const progress = {
  reason: text.optional().describe("Why it is skipped or failed, or why its last attempt failed."),
  attempts: count.optional(),
  chunks: count.optional(),
};
const objectStatus = component("ObjectStatus", { key: text, state, ...progress });

const bucketStatus = component("BucketStatus", {
  state: state.exclude(["skipped"]),
  reason: text.optional(),
  counts: forEach(state.options, count),
  rebuild: z
    .object({ serving: z.object(chunking) })
    .optional()
    .describe("Present while a change of model or chunking is built."),
});

const object = component("ObjectSummary", {
  key: text,
  size: count,
  modified: time,
  version: text.describe("As in its chunks."),
  contentType: text.optional(),
  contentEncoding: text.optional(),
  state: state.optional().describe("In a listing of a bucket that has an embedding policy."),
  ...progress,
});

const problems = component("ObjectStatusPage", { objects: z.array(objectStatus), next });

const chunks = {
  chunkCount: count,
  chunks: z.array(component("Chunk", { key: text, metadata, vector: z.array(amount).optional() })),
};

const indexed = z.object({
  state: z.literal("indexed"),
  chunks: count,
  embedded: count.describe("The chunks whose text was new."),
  changed: flag,
});
const unindexed = z.object({ state: z.enum(["skipped", "failed"]), reason: text });

export const OBJECT_REPLIES = {
  prepareDocuments: component("DocumentSettings", chunking),
  putDocument: named("PutDocumentReply", z.discriminatedUnion("state", [indexed, unindexed])),
  deleteDocument: component("DeleteDocumentReply", { deleted: count.describe("In chunks.") }),
  listBuckets: component("BucketPage", { buckets: z.array(bucket), next }),
  createBucket: bucket,
  listObjects: component("ObjectPage", { objects: z.array(object), next }),
  putObject: object,
  setEmbeddingPolicy: policy,
  getEmbeddingPolicy: policy,
  bucketStatus: z.union([objectStatus, bucketStatus]),
  listFailed: problems,
  listSkipped: problems,
  retry: component("RetryReply", { queued: count }),
  listDerived: component("DerivedReply", {
    indexes: z.array(z.object({ ...target, role: z.enum(["serving", "building", "former"]), ...chunks })),
    kept: z.array(z.object({ versionId: text, ...chunks })).describe("The copies that are kept with locked versions."),
  }),
  purge: component("PurgeReply", {
    purged: count,
    notFound: texts,
    removedTags: z.array(z.object({ ...target, tag: text })).describe("The tags whose snapshots had to go."),
  }),
};
