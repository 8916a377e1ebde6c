// Writes names and values into a condition, so that whatever they hold stays a name or a value. See docs/where.md.
import type { Json } from "../../base/json.js";
import type { FieldSummary } from "../../engine/browse-operations.js";
import { piecesOf, tagOf } from "./pieces.js";

export type Field = Pick<FieldSummary, "name" | "type">;

const PLAIN_NAME = /^[A-Za-z_][\w$.]*$/;
const RESERVED = /^(?:and|or|not|in|is|like|ilike|between|null|true|false|current_date|current_timestamp|select)$/i;

export const isList = ({ type }: Field): boolean => type.startsWith("list");

export function nameSql(name: string): string {
  return PLAIN_NAME.test(name) && !RESERVED.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** For a string, a number or a boolean. */
export function valueSql(value: Json): string {
  return typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : String(value);
}

/** Passes the rows that a facet counts for this value. */
export function conditionFor(field: Field, value: Json): string {
  const [name, constant] = [nameSql(field.name), valueSql(value)];
  return isList(field) ? `${constant} = ANY(${name})` : `${name} = ${constant}`;
}

/** The parts that are the whole again when joined by AND, with any other part added. */
export function partsOf(where: string): string[] {
  // A comment would swallow what is added after it.
  const text = piecesOf(where)
    .filter(({ kind }) => kind === "comment")
    .reduceRight((rest, { start, end }) => `${rest.slice(0, start)} ${rest.slice(end)}`, where);
  const parts: string[] = [];
  let depth = 0;
  let from = 0;
  for (const piece of piecesOf(text)) {
    const tag = tagOf(piece);
    if (tag === "(" || tag === ")") depth += tag === "(" ? 1 : -1;
    if (depth === 0 && tag === "OR") return [`(${text.trim()})`];
    if (depth !== 0 || tag !== "AND") continue;
    parts.push(text.slice(from, piece.start));
    from = piece.end;
  }
  return [...parts, text.slice(from)].map((part) => part.trim()).filter((part) => part !== "");
}

/** Narrows a filter by the condition, or widens it again if it has that already. */
export function toggled(where: string, condition: string): string {
  const parts = partsOf(where);
  return (parts.includes(condition) ? parts.filter((part) => part !== condition) : [...parts, condition]).join(" AND ");
}
