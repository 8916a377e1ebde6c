import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

export { spaced } from "../../dist/base/spaced.js";

export interface Document {
  readonly key: string;
  readonly text: string;
}

export interface JudgedQuery {
  readonly text: string;
  /** The keys of the documents that answer it. All count the same. */
  readonly relevant: ReadonlySet<string>;
}

export interface QuerySet {
  readonly name: string;
  readonly queries: readonly JudgedQuery[];
}

/** Texts to search, and queries whose answers are known. */
export interface Collection {
  readonly name: string;
  readonly documents: readonly Document[];
  readonly querySets: readonly QuerySet[];
}

export function readLines(path: string): string[] {
  const bytes = readFileSync(path);
  return (path.endsWith(".gz") ? gunzipSync(bytes) : bytes).toString().trim().split(/\r?\n/);
}
