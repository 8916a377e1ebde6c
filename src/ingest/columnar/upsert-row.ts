// How a record of named columns becomes a row of an index.
import { messageOf, quote } from "../../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../../base/json.js";
import { valueOf } from "../../vectors/columns.js";
import type { Metadata } from "../../vectors/row.js";
import { setField } from "./values.js";

/** The columns of a load or an export that are not metadata fields. */
export const BULK_COLUMNS = { key: "key", vector: "vector", extra: "_extra" } as const;

export interface RowMapping {
  /** The index's text field, which is embedded if a record has no vector. */
  readonly textField: string;
  /** Throws the caller's error, which knows where the record stands. */
  fail(problem: string, column: string): never;
}

/** An upsert's row. It has `text` only if it has no vector. */
export interface MappedRow {
  readonly key: string;
  readonly text?: string;
  readonly vector?: Float32Array | readonly number[];
  readonly metadata?: Metadata;
}

/** `floats` stands for the record's vector, where the reader has kept that apart. */
export function toUpsertRow(record: JsonObject, { textField, fail }: RowMapping, floats?: Float32Array): MappedRow {
  const key = keyOf(valueOf(record, BULK_COLUMNS.key) ?? null, fail);
  const vector = floats ?? vectorOf(valueOf(record, BULK_COLUMNS.vector) ?? null, fail);
  const metadata = metadataOf(record, fail);
  if (vector) return { key, vector, metadata };
  const text = valueOf(metadata, textField) ?? "";
  if (typeof text !== "string") return fail(`the text to embed must be a string, not ${describe(text)}`, textField);
  if (text.trim() !== "") return { key, text, metadata };
  return fail(`the row needs a vector, or a text in column ${quote(textField)} to embed`, BULK_COLUMNS.vector);
}

function describe(value: Json): string {
  if (typeof value === "string") return `the string ${quote(value)}`;
  if (typeof value !== "object" || value === null) return stringifyJson(value);
  return Array.isArray(value) ? "a list" : "an object";
}

function keyOf(value: Json, fail: RowMapping["fail"]): string {
  if (typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value)) return String(value);
  const found = value === null ? "but the row has none" : `not ${describe(value)}`;
  return fail(`a key must be a string or an integer, ${found}`, BULK_COLUMNS.key);
}

function vectorOf(value: Json, fail: RowMapping["fail"]): number[] | undefined {
  if (value === null) return undefined;
  const wanted = "a vector must be a list of finite numbers";
  if (!Array.isArray(value)) return fail(`${wanted}, not ${describe(value)}`, BULK_COLUMNS.vector);
  return value.map((item, at) => {
    if (typeof item === "number" || typeof item === "bigint") return Number(item);
    return fail(`${wanted}, but has ${describe(item)} at position ${at}`, BULK_COLUMNS.vector);
  });
}

/** Undefined for a record with no field and no `_extra`, so that no metadata and empty metadata stay apart. */
function metadataOf(record: JsonObject, fail: RowMapping["fail"]): Metadata | undefined {
  let metadata: Metadata | undefined;
  for (const name of Object.keys(record)) {
    if (isBulkColumn(name) || record[name] === null) continue;
    setField((metadata ??= {}), name, record[name]!);
  }
  const extra = extraOf(valueOf(record, BULK_COLUMNS.extra) ?? null, fail);
  if (!extra) return metadata;
  const repeated = Object.keys(extra).find((name) => valueOf(metadata, name) !== undefined);
  if (repeated === undefined) return { ...metadata, ...extra };
  return fail(`field ${quote(repeated)} also has a value in its own column; give only one`, BULK_COLUMNS.extra);
}

export function isBulkColumn(name: string): boolean {
  return name === BULK_COLUMNS.key || name === BULK_COLUMNS.vector || name === BULK_COLUMNS.extra;
}

function extraOf(value: Json, fail: RowMapping["fail"]): JsonObject | undefined {
  if (value === null) return undefined;
  let extra: Json;
  try {
    extra = typeof value === "string" ? parseJson(value) : value;
  } catch (error) {
    return fail(`it is not valid JSON: ${messageOf(error)}`, BULK_COLUMNS.extra);
  }
  return isJsonObject(extra) ? extra : fail(`it must be a JSON object, not ${describe(extra)}`, BULK_COLUMNS.extra);
}
