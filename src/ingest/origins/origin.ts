// A place whose documents are indexed where they lie.
import { SeracError } from "../../base/errors.js";
import type { DocumentName, SourceDocument } from "../chunks/chunk-rows.js";

export type OpenDocument = Omit<SourceDocument, keyof DocumentName>;

export interface Entry {
  /** Its path below the origin, with `/`. */
  readonly source: string;
  readonly version: string;
  readonly size: number;
  /** The document as it is now, which may be a later version. Undefined if it has gone since the listing. */
  open(): Promise<OpenDocument | undefined>;
}

export interface Remark {
  readonly source: string;
  readonly reason: string;
}

export interface Listing {
  readonly entries: readonly Entry[];
  /** What is there, and is no document. */
  readonly skipped: readonly Remark[];
  /** The files and folders that could not be looked at. */
  readonly failed: readonly Remark[];
  /** Nothing was found, which is also how a disk that is not mounted looks. */
  readonly isEmpty: boolean;
  /** Whether a document would be among the entries if it existed. Only then does its absence mean anything. */
  covers(source: string): boolean;
}

export interface Watcher {
  onChange(): void;
  /** Some changes will go unreported. */
  onError(error: unknown): void;
}

export interface Origin {
  readonly url: string;
  /** Rejects if the origin as a whole cannot be listed. */
  list(): Promise<Listing>;
  /** Reports changes from the next listing on. An origin without it has to be polled. */
  watch?(watcher: Watcher): void;
  close(): Promise<void>;
}

/** A document is no longer the version that was opened. Opening it again gives the new one. */
export class DocumentChanged extends SeracError {
  constructor() {
    super("unavailable", "it changed while it was being read");
  }
}

export const isS3Url = (location: string): boolean => /^s3:\/\//i.test(location);

/** For "a/b/c": "a", "a/b" and "a/b/c". */
export function pathsDownTo(source: string): string[] {
  const names = source.split("/");
  return names.map((_, at) => names.slice(0, at + 1).join("/"));
}
