import type { Json, JsonObject } from "../base/json.js";
import type { TablePins } from "./cursor.js";
import type { FieldResolver } from "./field-resolver.js";
import { bindJsonFilter, parseJsonFilter } from "./json-filter.js";
import { allOf, ALWAYS, type Predicate } from "./predicate.js";
import { parseWhere } from "./sql/where.js";

/** Which rows a request is about. With both `where` and `filter`, a row must pass both. */
export interface Selector {
  /** An SQL condition. */
  readonly where?: string;
  /** The values of its `:name` parameters. */
  readonly params?: JsonObject;
  /** In S3 Vectors' filter language. */
  readonly filter?: Json;
}

/** A `where` whose subqueries have been run. */
export interface Answered {
  bind(fields: FieldResolver): Predicate;
  readonly pins: TablePins;
}

/** A `where` that has subqueries can be bound only with `answered`. */
export interface AnsweredSelector extends Selector {
  readonly answered?: Answered;
}

/** Gives the predicate, once an index's fields and the time are known. */
export type Binder = (fields: FieldResolver, nowMs: number) => Predicate;

/** Finds the faults that need no look at the index. */
export function parseSelector(
  { where, params = {}, filter, answered }: AnsweredSelector,
  { judgesLaterRows = false } = {},
): Binder {
  const bindWhere = answered?.bind ?? (where === undefined ? undefined : parseWhere(where, params));
  const parsed = filter === undefined ? undefined : parseJsonFilter(filter);
  return (fields, nowMs) => {
    const fromWhere = bindWhere?.(fields, nowMs);
    const fromFilter = parsed && bindJsonFilter(parsed, fields, judgesLaterRows);
    return fromWhere && fromFilter ? allOf([fromWhere, fromFilter]) : (fromWhere ?? fromFilter ?? ALWAYS);
  };
}
