import { z } from "zod";
import { amount, component, count, forEach, indexName, text, warnings } from "./values.js";

const stored = { storedBytes: count, monthlyCost: amount.describe("US dollars for storage alone.") };

const multiplied = {
  ...stored,
  sourceBytes: count,
  factor: amount.nullable().describe("Stored bytes per source byte, without the documents themselves."),
  factorWithDocuments: amount.optional(),
};

const tally = { count, bytes: count };

const index = component("IndexStats", {
  ...indexName,
  state: z.enum(["live", "rebuild", "dropped", "unreadable"]),
  rows: count,
  ...multiplied,
  source: z.object({
    documents: z.object({ ...tally, bytesInBuckets: count }),
    text: z.object(tally),
    vectors: z.object(tally),
  }),
  parts: forEach(["text", "vectors", "codes", "graph", "postings", "log", "history", "other"], count).describe(
    "What the stored bytes are for.",
  ),
});

const bucket = component("BucketStats", {
  bucket: text,
  state: z.enum(["live", "deleted", "unreadable"]),
  objects: count,
  noncurrentVersions: count,
  ...stored,
  parts: z.object({ current: count, noncurrent: count, other: count }),
});

export const stats = component("StatsReply", {
  price: amount,
  indexes: z.array(index),
  buckets: z.array(bucket),
  tables: z.object(stored).optional(),
  rest: z.object(stored).optional().describe("What belongs to no index, bucket or table."),
  total: z.object(multiplied),
  warnings,
});
