// Passages and answers.
import { z } from "zod";
import { ERROR_CODES } from "../errors.js";
import { named } from "../schemas.js";
import { read } from "./reads.js";
import { amount, component, count, flag, metadata, text, texts, warnings } from "./values.js";

const source = {
  source: text.describe("The document's name, or the row's key."),
  origin: text.optional().describe("Where the document lies: a bucket's name, or the URL of a folder."),
  version: text.optional(),
  title: text.optional(),
  text,
  startOffset: count.describe("In the document's extracted text, in UTF-16 code units."),
  endOffset: count,
  metadata,
};

const passage = component("Passage", {
  number: count.describe("From 1, the best first. An answer cites it as `[number]`."),
  ...source,
  heading: text.optional(),
  page: count.optional(),
  keys: texts.describe("Of its rows, in the order of the text."),
  score: amount.optional().describe("That of its best row. Higher is better."),
  similarity: amount.optional().describe("The cosine of its nearest row to the question."),
  tokens: count.describe("An estimate, which leans to too many."),
  truncated: z.literal(true).optional().describe("Present if its end was cut off to fit the budget."),
});

const citation = component("Citation", {
  number: count.describe("Always that of a passage."),
  startOffset: count.describe("The sentence of the answer that it stands for, in UTF-16 code units."),
  endOffset: count,
  supported: flag.describe("Whether the passages that it cites have half the sentence's words and all its numbers."),
  quote: text.optional().describe("The sentence of the passage that is most like it."),
});

const retrieved = {
  passages: z.array(passage),
  tokens: count,
  relevant: flag.describe("False if no row is near enough, and no passage has all the question's words."),
  relevance: z.object({ judgedBy: z.enum(["reranker", "similarity"]), best: amount, needed: amount }).optional(),
  ...read,
};

const conclusion = {
  outcome: z.enum(["answered", "nothing_relevant", "no_model", "failed"]),
  answer: text.describe("What the chat model wrote; after a failure, as far as it got."),
  citations: z.array(citation),
  message: text.optional().describe('For every outcome but "answered": why, in words for a person.'),
  error: z.object({ code: z.enum(ERROR_CODES), message: text }).optional(),
  model: text.optional(),
  usage: z.object({ promptTokens: count, answerTokens: count }).optional(),
  warnings,
};

export const answerEvent = named(
  "AnswerEvent",
  z.discriminatedUnion("type", [
    component("PassagesEvent", { type: z.literal("passages"), ...retrieved }),
    component("TextEvent", { type: z.literal("text"), text }),
    component("DoneEvent", { type: z.literal("done"), ...conclusion }),
  ]),
);

export const RAG_REPLIES = {
  retrieve: component("RetrieveReply", retrieved),
  answer: component("AnswerReply", { ...retrieved, ...conclusion }),
  readSource: component("SourceReply", { ...source, hasMore: flag.describe("If so, ask again from `endOffset`.") }),
};
