import { refuse } from "../base/errors.js";
import type { Reranker } from "../models/reranker.js";
import type { Language } from "../text/language.js";
import { checkCount, checkKey } from "../vectors/check-input.js";
import { LIMITS } from "../vectors/limits.js";
import type { Allowance } from "../vectors/read-rows.js";
import type { RowInput } from "../vectors/row.js";
import type { Cursor } from "./cursor.js";
import type { Diversity } from "./diversify.js";
import type { Fusion } from "./fusion.js";
import type { Grouping } from "./grouping.js";
import type { PlanKind } from "./planner.js";
import type { SelectRequest } from "./read-request.js";

export interface Reranking {
  readonly model: Reranker;
  readonly text: string;
  /** The field that holds a row's text. */
  readonly field: string;
  readonly candidates: number;
}

/** A vector and keywords together are a hybrid search. With neither, the selected rows are listed in key order. */
export interface SearchRequest extends SelectRequest {
  readonly vector?: RowInput["vector"];
  /** In place of `vector`, the key of the row that has it. That row is no hit. */
  readonly like?: string;
  /** Without a language, the field must be one of the index's text fields. */
  readonly keywords?: readonly { readonly field: string; readonly text: string; readonly language?: Language }[];
  readonly topK: number;
  readonly effort?: number | "exact";
  readonly plan?: PlanKind;
  readonly maxDistance?: number;
  readonly fusion?: Fusion;
  readonly grouping?: Grouping;
  readonly reranking?: Reranking;
  readonly diversity?: Diversity;

  readonly returnMetadata?: boolean;
  /** The metadata fields to return; by default, all. */
  readonly select?: readonly string[];
  /** Fields that the caller reads from the hits. They are returned whatever `select` says. */
  readonly needs?: readonly string[];
  readonly returnVectors?: boolean;
  /** Shared by the requests of a batch. */
  readonly allowance?: Allowance;
  /** Asks for a `nextCursor`. `request` is a checksum of all that must be the same on every page. */
  readonly paging?: { readonly request: number; readonly cursor?: string };
  /** For a query that reads tables: what the cursor keeps, so that every page reads the same. */
  readonly joined?: Pick<Cursor, "nowMs" | "tables" | "schemas">;
}

const MAX_EFFORT = 1000;

function checkShare(what: string, share: number | undefined): void {
  if (share !== undefined && !(share >= 0 && share <= 1)) refuse(`${what} must be from 0 to 1, not ${share}`);
}

/** Finds the faults that need no look at the index. */
export function checkSearch(request: SearchRequest): void {
  const { topK, effort = 1, like, keywords = [], grouping, reranking, diversity, select } = request;
  checkCount("topK", topK, LIMITS.topK);
  if (effort !== "exact" && !(effort > 0 && effort <= MAX_EFFORT))
    refuse(`effort must be above 0 and at most ${MAX_EFFORT}, or "exact", not ${effort}`);
  if (like !== undefined) checkKey(like);
  if (keywords.length > 0) checkCount("the number of texts", keywords.length, LIMITS.textFields);
  if (select?.length) checkCount("the number of selected fields", select.length, LIMITS.metadataFields);
  if (Number.isNaN(request.maxDistance)) refuse("maxDistance must be a number, not NaN");
  checkShare("the fusion's vectorWeight", request.fusion?.vectorWeight);
  checkShare("the lambda of mmr", diversity?.lambda);
  if (grouping) checkCount("groupSize", grouping.size, LIMITS.topK);
  if (reranking) checkCandidates("rerank", reranking.candidates, topK, LIMITS.rerankCandidates);
  if (diversity) checkCandidates("mmr", diversity.candidates, topK, LIMITS.mmrCandidates);
}

function checkCandidates(stage: string, candidates: number, topK: number, limit: number): void {
  checkCount(`with ${stage}, topK`, topK, limit);
  checkCount(`the candidates of ${stage}`, candidates, limit);
}

/** How many hits all the pages of a ranking can hold. */
export function deepestHit({ reranking, diversity }: SearchRequest): number {
  return Math.min(
    LIMITS.topK,
    reranking ? LIMITS.rerankCandidates : Infinity,
    diversity ? LIMITS.mmrCandidates : Infinity,
  );
}
