import { createHash } from "node:crypto";
import { hasCode, quote } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../base/json.js";
import { compareUtf8 } from "../base/utf8-order.js";
import { checkPuts, checkVector } from "../vectors/check-input.js";
import { conform } from "../vectors/fields/schema.js";
import type { IndexDefinition } from "../vectors/root.js";
import type { Metadata } from "../vectors/row.js";
import { arrayOf, type CellFormat, NULL_SPELLING, readCell } from "./cells/read-cell.js";
import type { Columns } from "./columns.js";
import type { InputRecord } from "./formats/input-record.js";
import type { Plan } from "./plan.js";
import { badInput } from "./source.js";
import type { Column } from "./survey.js";

/** It has a text, a vector or both. */
export interface InputRow {
  readonly key: string;
  readonly text?: string;
  readonly vector?: Float32Array;
  /** Every other field that is not null. The key's column stays, since a filter cannot test the key itself. */
  readonly metadata?: Metadata;
}

export type VectorProblem =
  "a null vector" | "a zero vector" | "a vector of another length" | "a vector that is not all finite numbers";

/** 96 bits. */
const DERIVED_KEY_LENGTH = 24;
/** Lets a row's key and metadata pass through the index's own checks before it has a vector. */
const STAND_IN: IndexDefinition = { dimension: 1, metric: "euclidean", nonFilterableFields: [] };

/** Whether a record has neither a text nor a vector, as a row of totals or units has not. */
export function isBare(record: InputRecord, { text, vector }: Columns): boolean {
  const cell = text ? cellOf(record.fields, text) : null;
  const hasText = cell !== null && (typeof cell !== "string" || cell.trim() !== "");
  return !hasText && !record.exported && (!vector || vectorCellOf(record, vector) === null);
}

/** Why a table's row is left out for its vector, if it is. */
export function vectorProblemOf(record: InputRecord, plan: Plan): VectorProblem | undefined {
  const { columns, dimension, metric, canEmbed } = plan;
  if (!columns.skipsUnfitVectors || !columns.vector) return undefined;
  const cell = vectorCellOf(record, columns.vector);
  if (cell === null) return canEmbed || isBare(record, columns) ? undefined : "a null vector";
  const values = typeof cell === "string" ? arrayOf(cell.trim()) : cell;
  if (
    !Array.isArray(values) ||
    !values.every((value) => typeof value === "number" && Number.isFinite(Math.fround(value)))
  ) {
    return "a vector that is not all finite numbers";
  }
  if (values.length !== dimension) return "a vector of another length";
  return metric === "cosine" && values.every((value) => Math.fround(Number(value)) === 0) ? "a zero vector" : undefined;
}

/** Undefined for a bare record, and for one with a vector's problem. Throws for one that the index would refuse. */
export function toRow(record: InputRecord, plan: Plan): InputRow | undefined {
  const { columns, textField, schema } = plan;
  if (isBare(record, columns) || vectorProblemOf(record, plan)) return undefined;
  // An export's text is a field like any other, so that it comes back just as it was.
  const textColumn = record.exported ? undefined : columns.text;
  const text = textColumn && textOf(record, textColumn);
  const vector = vectorOf(record, plan);
  let metadata = metadataOf(record, plan, textColumn);
  if (text !== undefined && textField !== undefined && Object.hasOwn(metadata, textField)) {
    throw badInput(record, `the index keeps its text in ${quote(textField)}, which is another column here`);
  }
  if (schema) metadata = conform(metadata, schema, (problem, field) => fail(record, `the row ${problem}`, field));
  if (record.exported) return { key: record.exported.key, vector, metadata: record.exported.metadata && metadata };
  const key = columns.key && keyOf(record, metadata, columns.key);
  return { key: key ?? derivedKey(text, metadata, vector), text, vector, metadata };
}

/** Applies the index's own limits, and returns the length of the row's JSON. */
export function checkRow({ key, text, metadata }: InputRow, record: InputRecord, { textField = "text" }: Plan): number {
  const stored = text === undefined ? metadata : { ...metadata, [textField]: text };
  const [put] = placed(record, () => checkPuts([{ key, vector: [1], metadata: stored }], "", STAND_IN));
  return key.length + put!.metadataJson.length;
}

function placed<Result>(record: InputRecord, check: () => Result, column?: string): Result {
  try {
    return check();
  } catch (error) {
    if (!hasCode(error, "invalid")) throw error;
    throw badInput(
      record,
      error.message.replace(/ of vector "(\\.|[^"])*"/, "").replace('index ""', "the index"),
      column,
    );
  }
}

function fail(record: InputRecord, problem: string, column?: string): never {
  throw badInput(record, problem, column);
}

function metadataOf(record: InputRecord, { columns, formats, converted }: Plan, text: Column | undefined): Metadata {
  const entries: [string, Json][] = [];
  for (const name of Object.keys(record.fields)) {
    if (text?.spellings.includes(name) || columns.vector?.spellings.includes(name)) continue;
    let value: Json = record.fields[name]!;
    const format = record.separator !== undefined || converted.has(name) ? formats.get(name) : undefined;
    if (format && typeof value === "string") value = readCell(value, format);
    else if (format && typeof value !== "object" && !isNumeric(format)) value = readCell(String(value), format);
    // A null is left out: no filter can ask for one, and `$exists` would take it for a value.
    if (value !== null || record.exported) entries.push([name, value]);
  }
  return Object.fromEntries(entries);
}

function isNumeric({ type }: CellFormat): boolean {
  return type === "long" || type === "double" || type.startsWith("decimal");
}

function cellOf(fields: JsonObject, { spellings }: Column): Json {
  return spellings.reduce<Json>((found, name) => found ?? (Object.hasOwn(fields, name) ? fields[name]! : null), null);
}

function textOf(record: InputRecord, column: Column): string | undefined {
  const value = cellOf(record.fields, column);
  if (value === null) return undefined;
  // A spreadsheet turns a text such as "404" into a number.
  if (typeof value !== "object") return String(value).trim() === "" ? undefined : String(value);
  throw badInput(record, `text column ${quote(column.name)} holds ${kindOf(value)}; it must hold a string`);
}

function vectorCellOf({ fields }: InputRecord, column: Column): Json {
  const cell = cellOf(fields, column);
  return typeof cell === "string" && NULL_SPELLING.test(cell.trim()) ? null : cell;
}

function vectorOf(record: InputRecord, { columns, dimension = 0, metric, canEmbed }: Plan): Float32Array | undefined {
  const name = columns.vector?.name;
  let values = record.exported?.vector;
  const cell = values || !columns.vector ? null : vectorCellOf(record, columns.vector);
  if (cell !== null) {
    const array = typeof cell === "string" ? arrayOf(cell.trim()) : cell;
    if (Array.isArray(array) && array.every((item) => typeof item === "number")) values = array;
    else
      fail(
        record,
        `${quote(typeof cell === "string" ? cell : stringifyJson(cell))} is not a JSON array of numbers`,
        name,
      );
  }
  if (values) {
    const definition = { dimension, metric, nonFilterableFields: [] };
    return placed(record, () => checkVector(values, "", definition, () => "the vector"), name);
  }
  if (canEmbed) return undefined;
  return fail(record, "the row has no vector; give it one, or name with --model the model that made the others", name);
}

function keyOf(record: InputRecord, metadata: Metadata, column: Column): string {
  // The key may be the text too, which is not among the metadata.
  const cell = cellOf(metadata, column) ?? cellOf(record.fields, column);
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
function derivedKey(text: string | undefined, metadata: Metadata, vector: Float32Array | undefined): string {
  const content = stringifyJson([text ?? null, canonical(metadata), ...(vector ? [Array.from(vector)] : [])]);
  return createHash("sha256").update(content).digest("hex").slice(0, DERIVED_KEY_LENGTH);
}

function canonical(value: Json): Json {
  if (Array.isArray(value)) return value.map(canonical);
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).sort(([a], [b]) => compareUtf8(a, b));
  return Object.fromEntries(entries.map(([name, item]) => [name, canonical(item)]));
}
