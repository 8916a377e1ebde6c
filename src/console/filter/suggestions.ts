// What may come next in a condition, judged by the text before the caret.
import type { Facet } from "../../query/facets.js";
import { countText, valueText } from "../format.js";
import { type Field, isList, nameSql, valueSql } from "./conditions.js";
import { contentOf, type Piece, piecesOf, tagOf } from "./pieces.js";

type Need =
  | { readonly kind: "field" | "connective" | "nothing" }
  | { readonly kind: "operator"; readonly field: Field }
  | { readonly kind: "value"; readonly field: Field; readonly opensList: boolean };

/** The stretch of the text that a suggestion replaces, and what of it lies before the caret. */
export interface Slot {
  readonly need: Need;
  readonly typed: string;
  readonly start: number;
  readonly end: number;
}

export interface Suggestion {
  readonly sql: string;
  readonly note: string;
}

const MOST_SUGGESTIONS = 50;
const COMPARISONS = ["=", "<>", "!=", "<", "<=", ">", ">=", "BETWEEN", "@>", "&&"];
const NULL_TESTS = { "IS NULL": "is missing", "IS NOT NULL": "is present" };
const EQUALITIES = { "=": "is", "<>": "is not", "IN (": "is one of" };
const RANGES = { ">=": "is at least", "<=": "is at most", BETWEEN: "… AND …" };
const CONNECTIVES = { AND: "both hold", OR: "either holds" };

export function slotAt(where: string, caret: number, fields: readonly Field[]): Slot {
  const pieces = piecesOf(where).filter(({ start }) => start < caret);
  const last = pieces.at(-1);
  const current = last && last.end >= caret && last.kind !== "symbol" ? pieces.pop() : undefined;
  const before = pieces.filter(({ kind }) => kind !== "comment");
  const need = current?.kind === "comment" ? { kind: "nothing" as const } : needAfter(before, fields);
  if (!current) return { need, typed: "", start: caret, end: caret };
  const typed = contentOf({ ...current, text: where.slice(current.start, caret) });
  // An opening quote reaches to the next one, over text that is not its own.
  const isQuoted = current.kind === "string" || current.kind === "quoted";
  const hasStrayQuote = isQuoted && piecesOf(`${where}\n`).at(-1)!.end > where.length;
  return { need, typed, start: current.start, end: hasStrayQuote ? caret : current.end };
}

function needAfter(pieces: readonly Piece[], fields: readonly Field[]): Need {
  const tags = pieces.map(tagOf);
  const fieldAt = (position: number): Field | undefined => {
    const piece = pieces[position];
    const isName = piece?.kind === "word" || piece?.kind === "quoted";
    return isName ? fields.find(({ name }) => name === contentOf(piece)) : undefined;
  };
  const valueOf = (position: number, opensList = false): Need => {
    const field = fieldAt(tags[position] === "NOT" ? position - 1 : position);
    return field ? { kind: "value", field, opensList } : { kind: "nothing" };
  };
  const last = pieces.length - 1;
  const tag = tags[last];
  const opening = tags.findLastIndex((each) => each === "(" || each === "[");
  const isInList = tags[opening] === "[" || tags[opening - 1] === "IN";

  if (tag === "," || opening === last) {
    if (isInList) return valueOf(opening - 2);
    if (tag === ",") return { kind: "nothing" };
  }
  if (tag === "AND" && tags[last - 2] === "BETWEEN") return valueOf(last - 3);
  if (tag === "NOT" && (tags[last - 1] === "IS" || fieldAt(last - 1))) return { kind: "nothing" };
  if (tag === undefined || ["AND", "OR", "NOT", "("].includes(tag)) return { kind: "field" };
  if (COMPARISONS.includes(tag)) return valueOf(last - 1, tag === "@>" || tag === "&&");
  const field = fieldAt(last);
  if (field) return { kind: "operator", field };
  const isConstant = pieces[last]!.kind === "string" || pieces[last]!.kind === "number";
  const isListOpen = isInList && !tags.slice(opening).some((each) => each === ")" || each === "]");
  const isWhole = (isConstant && !isListOpen) || [")", "]", "TRUE", "FALSE", "NULL"].includes(tag);
  return { kind: isWhole ? "connective" : "nothing" };
}

function operatorsFor(field: Field): Record<string, string> {
  if (isList(field)) return { "@>": "has all of", "&&": "has any of", ...NULL_TESTS };
  if (field.type === "boolean") return { "=": "is", ...NULL_TESTS };
  if (/^(?:object|struct|map)/.test(field.type)) return NULL_TESTS;
  return { ...EQUALITIES, ...RANGES, ...(field.type === "string" && { ILIKE: "matches '%this%'" }), ...NULL_TESTS };
}

/** `values` are those of the field whose value the slot needs. Those that begin with what was typed come first. */
export function suggestionsFor({ need, typed }: Slot, fields: readonly Field[], values: Facet["values"]): Suggestion[] {
  const wanted = typed.toLowerCase();
  const found = candidatesFor(need, fields, values).map((each) => ({
    ...each,
    at: each.plain.toLowerCase().indexOf(wanted),
  }));
  return [...found.filter(({ at }) => at === 0), ...found.filter(({ at }) => at > 0)]
    .slice(0, MOST_SUGGESTIONS)
    .map(({ sql, note }) => ({ sql, note }));
}

function candidatesFor(
  need: Need,
  fields: readonly Field[],
  values: Facet["values"],
): (Suggestion & { plain: string })[] {
  switch (need.kind) {
    case "field":
      return fields.map(({ name, type }) => ({ plain: name, sql: nameSql(name), note: type }));
    case "operator":
    case "connective": {
      const words = need.kind === "operator" ? operatorsFor(need.field) : CONNECTIVES;
      return Object.entries(words).map(([sql, note]) => ({ plain: sql, sql, note }));
    }
    case "value":
      return values.map(({ value, count }) => ({
        plain: valueText(value),
        sql: need.opensList ? `[${valueSql(value)}]` : valueSql(value),
        note: countText(count, "row"),
      }));
    case "nothing":
      return [];
  }
}

/** The text with the suggestion in its slot, and the caret after that. */
export function accepted(where: string, { start, end }: Slot, { sql }: Suggestion): { where: string; caret: number } {
  const gap = /(?:^|[\s([])$/.test(where.slice(0, start)) ? "" : " ";
  const head = `${where.slice(0, start)}${gap}${sql}${sql.endsWith("(") ? "" : " "}`;
  return { where: head + where.slice(end).trimStart(), caret: head.length };
}
