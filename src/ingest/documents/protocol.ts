import type { ErrorCode } from "../../base/errors.js";
import type { Chunk, Extracted, ExtractRequest, Unindexed } from "./document.js";
import type { DOCUMENT_LIMITS } from "./limits.js";

/** The readers hold the other limits fixed. */
export type ExtractionLimits = {
  readonly [Name in Exclude<keyof typeof DOCUMENT_LIMITS, "expandedBytes" | "textLength">]: number;
};

/** Fixed for the life of a process. */
export interface WatchdogOrders {
  readonly parentPid: number;
  readonly residentBytes: number;
}

export interface Job extends Omit<ExtractRequest, "read"> {
  readonly maxChunks: number;
}

/**
 *     parent   begin, bytes..., end
 *     child                          started, chunks..., done | error
 *
 * A "begin" drops a job that has not reached its "end".
 */
export type Order =
  | { readonly kind: "begin"; readonly job: Job }
  | { readonly kind: "bytes"; readonly bytes: Uint8Array }
  | { readonly kind: "end" };

export type Outcome = Omit<Extracted, "chunks"> | Unindexed;

export type Report =
  | { readonly kind: "started" }
  | { readonly kind: "chunks"; readonly chunks: readonly Chunk[] }
  | { readonly kind: "done"; readonly outcome: Outcome; readonly residentBytes: number }
  /** A fault that is not the document's. */
  | { readonly kind: "error"; readonly code: ErrorCode; readonly message: string };

/** What the watchdog writes to standard error before it kills its process. */
export const OVER_MEMORY_NOTICE = "serac: over the limit on resident memory";
