// The requests that read an index's rows.
import { z } from "zod";
import type { AsOf } from "../../../vectors/history/snapshots.js";
import { flagOr, jsonObject, list, named, satisfying, strict, vector } from "../schemas.js";
import { amount, flag, type RequestShapes, text, texts, whole } from "./shape.js";

export const asOf = satisfying<AsOf>(
  "a time, a snapshot id or a tag",
  (input) => ["string", "number", "bigint"].includes(typeof input),
  () => z.union([z.string(), z.number()]),
)
  .optional()
  .describe("An ISO time or epoch milliseconds, a snapshot's id, or a tag.");

const effort = satisfying<number | "exact">(
  'a number or "exact"',
  (input) => typeof input === "number" || input === "exact",
  () => z.union([z.number(), z.literal("exact")]),
).optional();

export const indexName = { bucket: z.string().describe("The vector bucket."), index: z.string() };

export const selector = {
  where: text.describe("An SQL condition, such as `customer = :c`."),
  params: jsonObject.optional().describe("The values of its `:name` parameters. They are never read as SQL."),
  filter: jsonObject.optional().describe("An S3 Vectors filter. With `where`, a row must pass both."),
};

const read = {
  ...selector,
  asOf,
  maxStalenessMs: amount.describe("How old the answer may be. The default, 0, sees every acknowledged write."),
  explain: flag.describe("Adds `plan` to the reply."),
};

export const lookupShape = named(
  "Lookup",
  strict({ table: z.string(), field: z.string(), column: text, select: texts, as: text, all: flag }),
);

const select = texts.describe("The metadata fields to return; all by default.");
const fusion = strict({ method: z.enum(["scores", "ranks"]).optional(), vectorWeight: amount });
const mode = z.enum(["vector", "keyword", "hybrid"]);

const query = {
  ...indexName,
  ...read,
  text: text.describe("Searched for by meaning and by keywords."),
  vector: vector.optional().describe("Your own query vector. It takes the place of the text's embedding."),
  like: text.describe("The key of a row whose vector is the query's."),
  mode: mode.optional().describe("For a text the default is hybrid, if the index has a text field and a model."),
  topK: whole.describe("How many hits; 10 by default."),
  select,
  includeVectors: flag,
  effort: effort.describe("Scales the work of a vector search: 1 by default, up to 1000."),
  maxDistance: amount.describe("Leaves out hits that are farther."),
  fusion: fusion.optional().describe("How a hybrid query makes one ranking of two."),
  rerank: flagOr(strict({ candidates: whole }))
    .optional()
    .describe("Orders the best candidates by a cross-encoder."),
  mmr: flagOr(strict({ lambda: amount, candidates: whole }))
    .optional()
    .describe("Maximal marginal relevance. A `lambda` of 1 is relevance alone, and 0 diversity alone."),
  groupBy: text.describe("At most `groupSize` hits, by default one, share a value of this field."),
  groupSize: whole,
  lookup: list(lookupShape).optional().describe("Adds columns of other tables to each hit."),
  cursor: text.describe("The `nextCursor` of the page before, with the same request."),
};

const retrieve = {
  ...indexName,
  ...read,
  text: z.string().describe("The question."),
  vector: query.vector,
  mode: query.mode,
  topK: whole.describe("How many rows are searched for, before they are merged and packed; 10 by default."),
  select,
  effort: query.effort,
  fusion: query.fusion,
  rerank: query.rerank,
  mmr: query.mmr,
  maxTokens: whole.describe("The budget for the passages' texts; 2,000 by default."),
  minRelevance: amount.describe("Unless a row reaches this cosine, or this score of the reranker, none is relevant."),
};

const turn = named("Turn", strict({ role: z.enum(["user", "assistant"]), content: z.string() }));

const answer = {
  ...retrieve,
  history: list(turn).optional().describe("The conversation before the question, oldest first."),
  instructions: text.describe("Added to what the chat model is told: a tone, a language, a length."),
  maxAnswerTokens: whole,
  temperature: amount,
};

export const READ_REQUESTS = {
  query,
  queryBatch: { queries: list(named("QueryRequest", strict(query))) },
  retrieve,
  answer,
  streamAnswer: answer,
  readSource: {
    ...selector,
    asOf,
    source: z.string().describe("A passage's `source`: a document's name, or a row's key."),
    origin: text.describe("Needed only if documents of two origins have that name."),
    startOffset: whole.describe("Where to begin, in the units of a passage's offsets; 0 by default."),
    maxCharacters: whole.describe("20,000 by default."),
  },
  count: {
    ...read,
    facets: texts.describe("The fields whose values are counted."),
    facetSize: whole.describe("How many of each field's most frequent values are returned."),
  },
  recall: {
    ...selector,
    vectors: list(vector).optional().describe("Your own queries, in place of `samples` and `seed`."),
    samples: whole.describe("How many rows serve as queries; 100 by default."),
    seed: whole,
    topK: whole,
    effort: amount,
  },
  exportArrow: { ...selector, asOf, select, includeVectors: flag.describe("True by default.") },
} satisfies Partial<RequestShapes>;
