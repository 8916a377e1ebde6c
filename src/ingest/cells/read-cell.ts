// The value that the text of a cell stands for.
import { formatInstant, parseInstant } from "../../base/instants.js";
import { type Json, parseJson } from "../../base/json.js";
import { type ColumnType, digitsOf, isListType } from "../../vectors/fields/column-types.js";
import type { DateOrder, DecimalMark } from "../options.js";
import { dateOfNumber, readDate } from "./dates.js";
import { INFINITY, loosened, numberOf, plainNumber, SHORT_INTEGER } from "./numbers.js";

export interface CellFormat {
  /** "array" is JSON's, with elements of any type. */
  readonly type: ColumnType | "array";
  readonly decimal: DecimalMark;
  readonly dateOrder: DateOrder;
}

/** How databases, data frames, spreadsheets and people write a missing value. */
export const NULL_SPELLING =
  /^(?:|null|\(null\)|none|nil|n\/?a|n\.a\.|<na>|nan|nat|\\N|--?|[–—.?]|0000-00-00(?: 00:00:00)?|#n\/a|#(?:div\/0|value|ref|num|null)!|#name\?)$/i;
const TRUE = /^(?:true|t|yes|y|1)$/i;
const FALSE = /^(?:false|f|no|n|0)$/i;
const MIDNIGHT = "T00:00:00Z";

/** Null for a missing value. A cell that does not fit the type stays the string that it is. */
export function readCell(cell: string, format: CellFormat): Json {
  if (format.type === "string") return cell;
  const text = cell.trim();
  return NULL_SPELLING.test(text) ? null : (typedValueOf(text, format) ?? cell);
}

function typedValueOf(text: string, format: CellFormat): Json | undefined {
  const { type, decimal } = format;
  if (type === "boolean") return TRUE.test(text) || (FALSE.test(text) ? false : undefined);
  if (type === "date" || type === "timestamp") return instantOf(text, format);
  if (type === "array" || isListType(type)) return arrayOf(text);
  if (SHORT_INTEGER.test(text)) return Number(text);
  if (INFINITY.test(text)) return text.startsWith("-") ? "-Infinity" : "Infinity";
  const plain = plainNumber(text, decimal) ?? plainNumber(loosened(text), decimal);
  return plain === undefined || digitsOf(type) ? plain : numberOf(plain);
}

function instantOf(text: string, { type, decimal, dateOrder }: CellFormat): string | undefined {
  const iso = readDate(text)?.readings[dateOrder] ?? dateOfNumber(plainNumber(text, decimal) ?? "");
  if (type === "date" && iso === text && !text.includes(":")) return iso;
  const micros = iso === undefined ? undefined : parseInstant(iso);
  if (micros === undefined) return undefined;
  const instant = formatInstant(micros);
  if (type === "timestamp") return instant;
  return instant.endsWith(MIDNIGHT) ? instant.slice(0, -MIDNIGHT.length) : undefined;
}

export function arrayOf(text: string): Json[] | undefined {
  if (!text.startsWith("[") || !text.endsWith("]")) return undefined;
  try {
    const value = parseJson(text);
    return Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
