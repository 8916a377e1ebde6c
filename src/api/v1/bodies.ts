// The shapes of request bodies. Limits and meaning are checked by the service, which has callers other than HTTP.
import { z } from "zod";
import type { Operations, QueryRequest, TagRequest } from "../../engine/operations.js";
import type { OperationName } from "./endpoints.js";
import { flagOr, jsonObject, list, number, satisfying, strict, vector } from "./schemas.js";

/** A schema for every property, optional ones too, so that one added to an operation cannot be forgotten here. */
type ShapeOf<Request> = { readonly [Name in keyof Required<Request>]: z.ZodType<Request[Name]> };
type RequestOf<Name extends OperationName> = Parameters<Operations[Name]>[0];
type InPath<Name> = Name extends "query" | "createIndex" | "stats" ? never : keyof TagRequest;

const text = z.string().optional();
const flag = z.boolean().optional();
const amount = number.optional();
const names = list(z.string()).optional();

const asOf = satisfying<NonNullable<QueryRequest["asOf"]>>("a time, a snapshot id or a tag", (input) =>
  ["string", "number", "bigint"].includes(typeof input),
).optional();
const effort = satisfying<number | "exact">(
  'a number or "exact"',
  (input) => typeof input === "number" || input === "exact",
).optional();

const indexName = { bucket: z.string(), index: z.string() };
const selector = { where: text, params: jsonObject.optional(), filter: jsonObject.optional() };
const read = { ...selector, asOf, maxStalenessMs: amount, explain: flag };
const rows = list(strict({ key: z.string(), text, vector: vector.optional(), metadata: jsonObject.optional() }));

export const lookupShape = strict({
  table: z.string(),
  field: z.string(),
  column: text,
  select: names,
  as: text,
  all: flag,
});

const query = {
  ...indexName,
  ...read,
  text,
  vector: vector.optional(),
  like: text,
  mode: z.enum(["vector", "keyword", "hybrid"]).optional(),
  topK: amount,
  select: names,
  includeVectors: flag,
  effort,
  maxDistance: amount,
  fusion: strict({ method: z.enum(["scores", "ranks"]).optional(), vectorWeight: amount }).optional(),
  rerank: flagOr(strict({ candidates: amount })).optional(),
  mmr: flagOr(strict({ lambda: amount, candidates: amount })).optional(),
  groupBy: text,
  groupSize: amount,
  lookup: list(lookupShape).optional(),
  cursor: text,
};

const schema = strict({
  columns: list(strict({ name: z.string(), type: z.string() })),
  partitionBy: list(strict({ column: z.string(), transform: z.string() })).optional(),
  strict: flag,
});

export const BODIES: { readonly [Name in OperationName]: ShapeOf<Omit<RequestOf<Name>, InPath<Name>>> } = {
  query,
  queryBatch: { queries: list(strict(query)) },
  createIndex: {
    ...indexName,
    model: text,
    textField: text,
    language: text,
    dimension: amount,
    metric: z.enum(["cosine", "euclidean", "dot"]).optional(),
    schema: schema.optional(),
    historyHours: amount,
  },
  status: {},
  count: { ...read, facets: names, facetSize: amount },
  recall: {
    ...selector,
    vectors: list(vector).optional(),
    samples: amount,
    seed: amount,
    topK: amount,
    effort: amount,
  },
  upsert: { rows },
  update: { ...selector, keys: names, set: jsonObject.optional(), unset: names },
  delete: { ...selector, keys: names },
  replace: { ...selector, rows },
  snapshots: {},
  createTag: { asOf },
  deleteTag: {},
  flush: {},
  optimize: { merge: z.enum(["full", "tiers"]).optional() },
  stats: { bucket: text, index: text, price: amount },
};
