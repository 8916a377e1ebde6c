// A search as the address holds it, and the query that it stands for.
import { refuse } from "../../base/errors.js";
import type { QueryMode, QueryRequest } from "../../engine/operations.js";
import type { KnownIndex } from "../indexes/known-index.js";

export interface Search {
  /** Words or, for an index with no model, perhaps a vector. */
  readonly text: string;
  readonly where: string;
  /** Undefined if the index cannot be searched for words. */
  readonly mode?: QueryMode;
  readonly rerank: boolean;
  readonly like?: string;
  readonly asOf?: string;
}

export function searchIn(params: URLSearchParams, { modes, textField }: KnownIndex): Search {
  return {
    text: params.get("q") ?? "",
    where: params.get("where") ?? "",
    mode: modes.find((mode) => mode === params.get("mode")) ?? modes[0],
    rerank: params.has("rerank") && textField !== undefined,
    like: params.get("like") ?? undefined,
    asOf: params.get("asOf") ?? undefined,
  };
}

export function selectionOf(
  { name }: KnownIndex,
  { where, asOf }: Search,
): Pick<QueryRequest, "bucket" | "index" | "where" | "asOf"> {
  return { ...name, where: where.trim() === "" ? undefined : where, asOf };
}

/** With nothing to search for, it lists the rows. */
export function queryOf(index: KnownIndex, search: Search): QueryRequest {
  const { text, mode, rerank, like } = search;
  const selection = selectionOf(index, search);
  if (like !== undefined) return { ...selection, like };
  if (text.trim() === "") return { ...selection, where: selection.where ?? "true" };
  const vector = index.status.model === undefined ? vectorIn(text) : undefined;
  if (vector) return { ...selection, vector };
  if (!mode)
    refuse(
      `this index has no text and no model; give a vector of ${index.status.dimension} numbers, as in [0.1, -0.4, …]`,
    );
  return { ...selection, text, mode, rerank };
}

function vectorIn(text: string): number[] | undefined {
  const numbers = /^\[(.+)\]$/s.exec(text.trim())?.[1]?.split(",");
  const vector = numbers?.map((each) => (each.trim() === "" ? NaN : Number(each)));
  return vector?.every(Number.isFinite) ? vector : undefined;
}
