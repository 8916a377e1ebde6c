import type { Source } from "./source.js";
import type { Target } from "./target.js";

export interface ImportObserver {
  readonly notice: (message: string) => void;
  readonly warn: (message: string) => void;
  /** While copying, `total` is an estimate, and undefined until one segment is done. */
  readonly progress: (step: "Copying" | "Checking" | "Indexing", rows: number, total?: number) => void;
}

/** What the steps of one run share. */
export interface Run {
  readonly source: Source;
  readonly target: Target;
  /** How many segments are worked on at once. Each holds one page. */
  readonly parallel: number;
  readonly observer: ImportObserver;
  readonly signal: AbortSignal;
}
