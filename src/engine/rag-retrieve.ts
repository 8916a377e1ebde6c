import { quote, refuse, unless } from "../base/errors.js";
import { withoutAbsent } from "../base/without-absent.js";
import { DEFAULT_MODEL, DEFAULT_RERANKER } from "../models/models.js";
import { type Excerpt, withoutDuplicates } from "../rag/excerpt.js";
import { pack } from "../rag/pack.js";
import type { Passage } from "../rag/passage.js";
import { shareIn, subjectOf, wordsOf } from "../rag/words.js";
import type { Language } from "../text/language.js";
import { checkCount } from "../vectors/check-input.js";
import { LIMITS } from "../vectors/limits.js";
import type { Engine } from "./engine.js";
import { DEFAULT_TOP_K, type QueryReply } from "./operations.js";
import { excerptsOf, type IndexTraits } from "./rag-excerpts.js";
import { DEFAULT_MAX_TOKENS, type Relevance, type RetrieveReply, type RetrieveRequest } from "./rag-operations.js";
import { searchedTextOf } from "./to-search.js";

/** When copies of a few texts fill the hits, one more search goes this many times as deep. */
const DEEPER = 8;

export interface Retrieval {
  readonly reply: RetrieveReply;
  /** Of the index's text. */
  readonly language: Language;
}

interface Found {
  readonly reply: QueryReply;
  readonly index: IndexTraits;
  /** Distinct, the best first. */
  readonly excerpts: readonly Excerpt[];
  readonly lacksText: boolean;
}

/** `inContext` is the question with what was asked before it. Its hits take turns with those of the question alone. */
export async function retrieve(engine: Engine, request: RetrieveRequest, inContext?: string): Promise<Retrieval> {
  const { text, topK = DEFAULT_TOP_K, maxTokens = DEFAULT_MAX_TOKENS, minRelevance = 0 } = request;
  checkCount('"topK"', topK, LIMITS.passages);
  checkCount('"maxTokens"', maxTokens, LIMITS.passageTokens);
  if (!(minRelevance >= 0 && minRelevance <= 1)) refuse(`"minRelevance" must be from 0 to 1, not ${minRelevance}`);
  if (text.trim() === "") refuse("the question is empty; say what to search for");

  const texts = inContext === undefined || inContext.length > LIMITS.queryTextLength ? [text] : [inContext, text];
  const searches = await Promise.all(texts.map((each) => find(engine, request, each, topK)));
  const { reply, index, lacksText } = searches[0]!;
  const excerpts = searches.length === 1 ? searches[0]!.excerpts : takingTurns(searches).slice(0, topK);
  const { field, language } = searchedTextOf(index);
  const relevance = excerpts.length > 0 ? judge(engine, request, index, excerpts) : undefined;
  const isTooFar = relevance !== undefined && relevance.needed > 0 && relevance.best < relevance.needed;

  const passages = pack(excerpts, maxTokens);
  const missing = lacksText ? [`some rows have no text in the field ${quote(field)}, and are left out`] : [];
  const warnings = [...(reply.warnings ?? []), ...missing];
  return {
    language,
    reply: withoutAbsent({
      passages,
      tokens: passages.reduce((sum, { tokens }) => sum + tokens, 0),
      relevant: passages.length > 0 && (!isTooFar || hasEveryWord(text, packed(excerpts, passages), language)),
      relevance,
      snapshot: reply.snapshot,
      tables: reply.tables,
      plan: reply.plan,
      warnings: warnings.length > 0 ? warnings : undefined,
    }),
  };
}

async function find(engine: Engine, request: RetrieveRequest, text: string, topK: number): Promise<Found> {
  const { bucket, index, vector, mode, where, params, filter, asOf, maxStalenessMs, explain } = request;
  const { effort, fusion, rerank, mmr, select } = request;
  const search = async (depth: number): Promise<Found> => {
    const { reply, root } = await engine.queryWithRoot({
      bucket,
      index,
      // A search by the caller's vector alone has no use for the question.
      text: vector && mode === "vector" && !rerank ? undefined : text,
      vector,
      mode,
      topK: depth,
      where,
      params,
      filter,
      asOf,
      maxStalenessMs,
      explain,
      effort,
      fusion,
      rerank,
      mmr,
    });
    const all = excerptsOf(reply.hits, root, select);
    const lacksText = all.length < reply.hits.length;
    return { reply, index: root, excerpts: withoutDuplicates(all).slice(0, topK), lacksText };
  };
  const found = await search(topK);
  const isCrowded = found.reply.hits.length === topK && found.excerpts.length <= topK / 2;
  if (!isCrowded) return found;
  // So many large rows may be more than one query can return, and the caller did not ask for them.
  return (await search(Math.min(topK * DEEPER, LIMITS.rerankCandidates)).catch(unless("invalid"))) ?? found;
}

function takingTurns(searches: readonly Found[]): Excerpt[] {
  const placed = searches.flatMap(({ excerpts }) => excerpts.map((excerpt, rank) => ({ excerpt, rank })));
  return withoutDuplicates(placed.sort((a, b) => a.rank - b.rank).map(({ excerpt }) => excerpt));
}

/** A fused score or BM25's only orders the rows: the best of a hundred bad ones scores as high as a good one. */
function judge(
  { models }: Engine,
  { rerank, vector, minRelevance }: RetrieveRequest,
  { definition }: IndexTraits,
  excerpts: readonly Excerpt[],
): Relevance | undefined {
  const values = excerpts.flatMap(({ score, similarity }) => (rerank ? score : similarity) ?? []);
  if (values.length === 0) {
    if (!minRelevance) return undefined;
    refuse('"minRelevance" needs "rerank", or a search by vectors whose cosine is known');
  }
  const best = Math.max(...values);
  if (rerank) return { judgedBy: "reranker", best, needed: minRelevance ?? models.minRelevance(DEFAULT_RERANKER) };
  const model = definition.model ?? (vector ? undefined : DEFAULT_MODEL);
  return { judgedBy: "similarity", best, needed: minRelevance ?? (model ? models.minRelevance(model) : 0) };
}

function packed(excerpts: readonly Excerpt[], passages: readonly Passage[]): Excerpt[] {
  const keys = new Set(passages.flatMap(({ keys }) => keys));
  return excerpts.filter(({ key }) => keys.has(key));
}

/** A model makes little of a bare code or name, such as "INC-1042", though a row that has it is what was asked for. */
function hasEveryWord(question: string, excerpts: readonly Excerpt[], language: Language): boolean {
  const subject = subjectOf(question, language);
  return excerpts.some(({ text }) => shareIn(subject, wordsOf(text, language)) === 1);
}
