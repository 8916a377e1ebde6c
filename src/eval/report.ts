// What `serac eval --json` prints.
import type { QueryMode } from "../engine/operations.js";
import type { Estimate } from "./estimate.js";
import type { Scores } from "./metrics.js";

/** One way to search one index. */
export interface Setup {
  /** `bucket/index`. */
  readonly index: string;
  readonly mode: QueryMode;
  readonly reranked: boolean;
}

export interface QuestionScores extends Scores {
  readonly id: string;
  readonly latencyMs: number;
  /** The ids of the documents found, the best first. */
  readonly ranking: readonly string[];
}

export interface SetupResult extends Setup, Record<keyof Scores, Estimate> {
  /** Its nDCG less that of the best setup, question by question. The best has none. */
  readonly ndcgGap?: Estimate;
  readonly latencyMs: { readonly median: number; readonly p95: number };
  readonly questions?: readonly QuestionScores[];
}

export interface IndexFacts {
  readonly index: string;
  readonly model?: string;
  readonly rows: number;
  /** What a judged id is compared with: `_key`, or a field. */
  readonly idField: string;
  /** The relevant documents that it lacks. */
  readonly missing: readonly string[];
  /** Those that it has, and that do not pass the condition. */
  readonly excluded: readonly string[];
}

export interface EvalReport {
  readonly topK: number;
  readonly questions: number;
  readonly relevantDocuments: number;
  readonly indexes: readonly IndexFacts[];
  readonly results: readonly SetupResult[];
  /** The setups that do not apply to their index. */
  readonly skipped: readonly (Setup & { readonly reason: string })[];
  readonly warnings: readonly string[];
}
