// From a query as its caller wrote it to a search: the mode, the defaults, and the options that cannot go together.
import { asBuffer, checksum } from "../base/bytes.js";
import { refuse } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import type { QueryPlan } from "../query/explain.js";
import type { SearchRequest } from "../query/search.js";
import { parseSelector } from "../query/selector.js";
import { DEFAULT_LANGUAGE } from "../text/language.js";
import { LIMITS } from "../vectors/limits.js";
import { type LiveRoot, type TextField, textFieldOf } from "../vectors/root.js";
import { hasEmbedder, type ModelSource } from "./embedding.js";
import { DEFAULT_TEXT_FIELD, DEFAULT_TOP_K, type QueryRequest } from "./operations.js";

export type Mode = Exclude<QueryPlan["mode"], "count">;

const RERANK_CANDIDATES = 30;
const MMR_LAMBDA = 0.5;
/** For each hit. */
const MMR_CANDIDATES = 5;

/** The options that mean something in some modes only. */
const MODES_OF: readonly (readonly [keyof QueryRequest, readonly Mode[]])[] = [
  ["effort", ["vector", "hybrid"]],
  ["maxDistance", ["vector", "hybrid"]],
  ["fusion", ["hybrid"]],
  ["mmr", ["vector", "keyword", "hybrid"]],
  ["groupBy", ["vector", "keyword", "hybrid"]],
];

/** What decides the rows and their order, beside the mode and the vector. */
const SAME_ON_EVERY_PAGE: readonly (keyof QueryRequest)[] = [
  "text",
  "like",
  "where",
  "params",
  "filter",
  "asOf",
  "maxDistance",
  "fusion",
  "rerank",
  "mmr",
  "groupBy",
  "groupSize",
];

export function chooseMode(request: QueryRequest, root: LiveRoot, models: ModelSource): Mode {
  const { text, vector, like, mode, where, filter } = request;
  const hasVector = vector !== undefined || like !== undefined;
  if (vector !== undefined && like !== undefined) refuse('a query takes "vector" or "like", not both');
  if (text === undefined) {
    if (mode !== undefined && (mode !== "vector" || !hasVector))
      refuse(`mode "${mode}" needs ${mode === "vector" ? '"text", "vector" or "like"' : '"text"'}`);
    if (!hasVector && where === undefined && filter === undefined)
      refuse('a query needs "text" or "vector", or "like", or a "where" to list rows by; "where": "true" lists all');
    return hasVector ? "vector" : "scan";
  }
  if (text.trim() === "") refuse("the query's text is empty; say what to search for");
  if (text.length > LIMITS.queryTextLength)
    refuse(`the query's text has ${text.length} characters; the limit is ${LIMITS.queryTextLength}`);
  if (hasVector && mode === "keyword") refuse('mode "keyword" uses no vector; leave it out, or ask for "hybrid"');
  if (hasVector && mode === "vector" && !request.rerank)
    refuse('mode "vector" takes "text" or a vector, not both; "hybrid" uses the two');
  if (mode !== undefined || hasVector) return mode ?? "hybrid";
  if (textFieldOf(root) === undefined) return "vector";
  return hasEmbedder(models, root.definition) ? "hybrid" : "keyword";
}

/** The field that a query's text is searched in. An index without a text field has the default one stand in. */
export function searchedTextOf(root: Pick<LiveRoot, "definition" | "attributes">): TextField {
  const field = textFieldOf(root) ?? DEFAULT_TEXT_FIELD;
  return root.attributes.textFields.find((each) => each.field === field) ?? { field, language: DEFAULT_LANGUAGE };
}

/** The vector of a text is still to be added. */
export function toSearch(request: QueryRequest, mode: Mode, root: LiveRoot, models: ModelSource): SearchRequest {
  const { text, topK = DEFAULT_TOP_K, groupBy, groupSize, rerank, mmr, cursor } = request;
  for (const [option, modes] of MODES_OF) {
    if (request[option] !== undefined && request[option] !== false && !modes.includes(mode))
      refuse(`"${option}" does not apply to a ${mode === "scan" ? "listing" : `${mode} query`}; leave it out`);
  }
  if (groupSize !== undefined && groupBy === undefined) refuse('"groupSize" needs "groupBy"');
  if (rerank && text === undefined) refuse('"rerank" needs the query\'s "text"');

  const { field, language } = searchedTextOf(root);
  const { candidates: reranked = RERANK_CANDIDATES } = typeof rerank === "object" ? rerank : {};
  const { lambda = MMR_LAMBDA, candidates = Math.min(topK * MMR_CANDIDATES, LIMITS.mmrCandidates) } =
    typeof mmr === "object" ? mmr : {};
  // Properties that follow a spread take V8 microseconds to add, which a warm query notices.
  return Object.assign({}, request, {
    topK,
    keywords: mode === "keyword" || mode === "hybrid" ? [{ field, language, text: text! }] : undefined,
    grouping: groupBy === undefined ? undefined : { field: groupBy, size: groupSize ?? 1 },
    reranking: rerank ? { model: models.reranker(), text: text!, field, candidates: reranked } : undefined,
    diversity: mmr ? { lambda, candidates } : undefined,
    returnMetadata: true,
    returnVectors: request.includeVectors,
    paging: { request: checksumOf(request, mode), cursor },
  });
}

function checksumOf(request: QueryRequest, mode: Mode): number {
  const { vector = [] } = request;
  const vectorSum = checksum(asBuffer(vector instanceof Float32Array ? vector : new Float32Array(vector)));
  try {
    return checksum(Buffer.from(stringifyJson([mode, vectorSum, ...SAME_ON_EVERY_PAGE.map((name) => request[name])])));
  } catch {
    // Only nesting makes it fail. The parsers say more of where that is, if they meet it.
    parseSelector(request);
    return refuse(
      '"params" is nested too deeply; a parameter is a string, number, boolean or null, or an array of those',
    );
  }
}
