import { createHash } from "node:crypto";
import { hasCode, quote } from "../base/errors.js";
import { isJsonObject, type Json, stringifyJson } from "../base/json.js";
import { checkPuts } from "../vectors/check-input.js";
import { valueOf } from "../vectors/columns.js";
import type { IndexDefinition } from "../vectors/root.js";
import { compareKeys, type Metadata } from "../vectors/row.js";
import type { Column, Columns } from "./columns.js";
import type { InputRecord } from "./jsonl.js";
import { badInput } from "./source.js";

export interface TextRow {
  readonly key: string;
  readonly text: string;
  /** Every other field that is not null. The key's column stays, since a filter cannot test the key itself. */
  readonly metadata: Metadata;
}

/** 96 bits. */
const DERIVED_KEY_LENGTH = 24;
/** Lets a row's key and metadata pass through the index's own checks before it has a vector. */
const STAND_IN: IndexDefinition = { dimension: 1, metric: "euclidean", nonFilterableFields: [] };

/** Undefined for a record with no text. Throws for one that an index whose text is in `textField` would refuse. */
export function toRow(record: InputRecord, columns: Columns, textField: string): TextRow | undefined {
  const text = textOf(record, columns.text);
  if (text === undefined) return undefined;
  // A null is left out: no filter can ask for one, and `$exists` would take it for a value.
  const metadata = Object.fromEntries(
    Object.entries(record.fields).filter(([name, value]) => value !== null && !columns.text.spellings.includes(name)),
  );
  if (Object.hasOwn(metadata, textField)) {
    throw badInput(record, `the index keeps its text in ${quote(textField)}, which is another column here`);
  }
  const key = columns.key && keyOf(record, columns.key);
  try {
    checkPuts([{ key: key ?? "row", vector: [1], metadata: { ...metadata, [textField]: text } }], "", STAND_IN);
  } catch (error) {
    throw hasCode(error, "invalid") ? badInput(record, error.message.replace(/ of vector "(\\.|[^"])*"/, "")) : error;
  }
  return { key: key ?? derivedKey(text, metadata), text, metadata };
}

function cellOf({ fields }: InputRecord, { spellings }: Column): Json {
  return spellings.reduce<Json>((found, name) => found ?? valueOf(fields, name) ?? null, null);
}

function textOf(record: InputRecord, column: Column): string | undefined {
  const value = cellOf(record, column);
  if (value === null) return undefined;
  // A spreadsheet turns a text such as "404" into a number.
  if (typeof value !== "object") return String(value).trim() === "" ? undefined : String(value);
  throw badInput(record, `text column ${quote(column.name)} holds ${kindOf(value)}; it must hold a string`);
}

function keyOf(record: InputRecord, column: Column): string {
  const cell = cellOf(record, column);
  // As mongoexport writes an id.
  const value = isJsonObject(cell) && typeof cell.$oid === "string" ? cell.$oid : cell;
  if (typeof value === "string" ? value.trim() !== "" : typeof value === "bigint") return String(value);
  if (typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return String(value);
  throw badInput(
    record,
    `key column ${quote(column.name)} holds ${kindOf(value)}; give each row a string or a number there, or choose another column with --key`,
  );
}

function kindOf(value: Json): string {
  if (value === null || typeof value === "string") return "nothing";
  if (typeof value === "number") return `${value}, which has lost its last digits`;
  if (typeof value !== "object") return String(value);
  return Array.isArray(value) ? "an array" : "an object";
}

/** Stored rows carry these keys, so this must never change. The order of fields does not enter into it. */
function derivedKey(text: string, metadata: Metadata): string {
  const content = stringifyJson([text, canonical(metadata)]);
  return createHash("sha256").update(content).digest("hex").slice(0, DERIVED_KEY_LENGTH);
}

function canonical(value: Json): Json {
  if (Array.isArray(value)) return value.map(canonical);
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).sort(([a], [b]) => compareKeys(a, b));
  return Object.fromEntries(entries.map(([name, item]) => [name, canonical(item)]));
}
