import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";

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

/** `count` items at even steps, or all if there are fewer. */
export function spaced<T>(items: readonly T[], count: number): T[] {
  const length = Math.min(count, items.length);
  return Array.from({ length }, (_, i) => items[Math.floor((i * items.length) / length)]!);
}
