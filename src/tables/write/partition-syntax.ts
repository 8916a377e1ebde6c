import { quote, refuse } from "../../base/errors.js";

/** A column, and what is made of its values. */
export interface NamedTerm {
  readonly column: string;
  readonly transform: string;
}

const CALL = /^\s*(identity|void|year|month|day|hour|bucket|truncate)s?\s*\((.*)\)\s*$/is;

/** As in Spark's SQL: `region`, `day(at)`, `bucket(16, id)` or `truncate(4, name)`. */
export function parsePartitionTerm(text: string): NamedTerm {
  const [, name, inside = ""] = CALL.exec(text) ?? [];
  // Anything else is a column, which may be named "price (usd)".
  if (name === undefined) return { column: text, transform: "identity" };
  const transform = name.toLowerCase();
  if (transform !== "bucket" && transform !== "truncate") return { column: inside.trim(), transform };
  const [, size, column] = /^\s*([1-9]\d*)\s*,(.+)$/s.exec(inside) ?? [];
  if (column === undefined) refuse(`${quote(text)} needs a number and then a column, as in ${transform}(16, customer)`);
  return { column: column.trim(), transform: `${transform}[${size}]` };
}

export function formatPartitionTerm({ column, transform }: NamedTerm): string {
  if (transform === "identity" && !CALL.test(column)) return column;
  const [, name = transform, size] = /^(\w+)\[(\d+)\]$/.exec(transform) ?? [];
  return `${name}(${size === undefined ? "" : `${size}, `}${column})`;
}
