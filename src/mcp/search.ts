import { z } from "zod";
import type { Passage } from "../rag/passage.js";
import { clip, clipDocument, documentShape } from "./clip.js";
import type { Scope } from "./scope.js";
import { type AnyTool, defineTool } from "./tool.js";

const MAX_TOP_K = 30;
const MAX_TOKENS = 8000;
const WARNING_LENGTH = 500;

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);

const inputShape = {
  query: z.string().describe("A question, a description, or exact words such as an error code."),
  where: z
    .string()
    .optional()
    .describe("An SQL condition on the index's fields, such as: customer = :c AND opened >= '2026-01-01'"),
  params: z
    .record(z.string(), z.union([scalar, z.array(scalar)]))
    .optional()
    .describe('The value of each :name in where, such as {"c": "acme"}.'),
  mode: z
    .enum(["hybrid", "vector", "keyword"])
    .optional()
    .describe("By meaning (vector), by words (keyword), or by both, which is the default."),
  rerank: z.boolean().optional().describe("Orders the best rows by a second model: slower, and often better."),
  topK: z.int().min(1).max(MAX_TOP_K).default(10).describe("How many rows to find, before neighbours are merged."),
  maxTokens: z.int().min(50).max(MAX_TOKENS).default(2000).describe("The budget for the texts of all passages."),
};

const passage = z.object({
  number: z.number().describe("From 1, the best first."),
  text: z.string(),
  truncated: z.boolean().optional().describe("Whether its end was cut off to fit the budget."),
  page: z.number().optional(),
  heading: z.string().optional(),
  similarity: z.number().optional().describe("Its cosine to the query."),
  ...documentShape,
});

const output = z.object({
  relevant: z.boolean().describe("If false, the passages are only the nearest, and probably do not answer the query."),
  advice: z.string().optional(),
  warnings: z.array(z.string()).optional(),
  tokens: z.number(),
  passages: z.array(passage),
});

export function searchTool(scope: Scope): AnyTool {
  return defineTool({
    name: "search",
    title: "Search an index",
    description:
      "Finds the passages of an index that best answer a query, by meaning and keywords, each with its source. " +
      "An SQL condition can narrow the search; describe gives the fields and values to write one with.",
    input: z.strictObject({ index: scope.targetArgument(), ...inputShape }),
    output,
    advice: {
      invalid:
        "Call describe with this index for its fields, their values, and how to write a condition. " +
        'If it has no model, search with the mode "keyword".',
    },
    async run({ index, query: text, ...options }, signal) {
      scope.checkCondition(options.where, options.params);
      const reply = await scope.serac.retrieve({ ...scope.nameOf(index), text, ...options }, { signal });
      const { relevant, tokens, passages } = reply;
      const warnings = reply.warnings?.map((warning) => clip(warning, WARNING_LENGTH));
      const advice = relevant ? undefined : adviceFor(passages, options.where);
      return { relevant, advice, warnings, tokens, passages: passages.map(clipPassage) };
    },
  });
}

function adviceFor(passages: readonly Passage[], where: string | undefined): string {
  if (passages.length > 0) return "Nothing is near the query. Try other words, or say that the index has no answer.";
  if (where === undefined) return "No row was found. Try other words.";
  return "No row was found. Loosen the condition, or check its values with describe: letter case matters.";
}

function clipPassage(found: Passage): z.infer<typeof passage> {
  const { number, text, truncated, page, heading, similarity } = found;
  const rounded = similarity && Number(similarity.toFixed(3));
  return {
    number,
    ...clipDocument(found),
    page,
    heading: heading && clip(heading),
    similarity: rounded,
    text,
    truncated,
  };
}
