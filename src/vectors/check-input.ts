import { quote, refuse } from "../base/errors.js";
import { isJsonObject, stringifyJson } from "../base/json.js";
import { isLanguage, LANGUAGES } from "../text/language.js";
import { conform } from "./fields/schema.js";
import { LIMITS } from "./limits.js";
import type { IndexDefinition, TextField } from "./root.js";
import { bytesOfChange, type Change, type Metadata, type Put, type RowInput } from "./row.js";

const NAME = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;

const SLAB_BYTES = 4 * LIMITS.dimension * 4;
let slab = { buffer: new ArrayBuffer(0), used: 0 };

interface Tally {
  values: number;
}

export function checkName(kind: "bucket" | "index", name: string): void {
  if (NAME.test(name)) return;
  refuse(
    `${kind} name ${quote(name)} must be 3 to 63 lower-case letters, digits, dots or hyphens, and begin and end with a letter or digit`,
  );
}

export function checkCount(what: string, count: number, max: number): void {
  if (!Number.isInteger(count) || count < 1 || count > max)
    refuse(`${what} must be a whole number from 1 to ${max}, not ${count}`);
}

export function checkDefinition({ dimension, nonFilterableFields, historyHours = 1 }: IndexDefinition): void {
  checkCount("historyHours", historyHours, LIMITS.historyHours);
  checkCount("the dimension", dimension, LIMITS.dimension);
  if (nonFilterableFields.length > LIMITS.nonFilterableFields) {
    refuse(
      `${nonFilterableFields.length} fields are marked non-filterable; the limit is ${LIMITS.nonFilterableFields}`,
    );
  }
}

export function checkTextFields(textFields: readonly TextField[]): void {
  if (textFields.length > LIMITS.textFields)
    refuse(`${textFields.length} fields are set up for keyword search; the limit is ${LIMITS.textFields}`);
  for (const [at, { field, language }] of textFields.entries()) {
    if (!isLanguage(language)) refuse(`there is no language ${quote(language)}; they are ${LANGUAGES.join(", ")}`);
    if (textFields.findIndex((each) => each.field === field) < at)
      refuse(`field ${quote(field)} is set up for keyword search twice`);
  }
}

export function checkKey(key: string): void {
  if (key === "") refuse("a key must not be empty");
  if (!key.isWellFormed()) refuse(`key ${quote(key)} holds half of a surrogate pair, which is not valid Unicode`);
  const bytes = Buffer.byteLength(key);
  if (bytes > LIMITS.keyBytes) refuse(`key ${quote(key)} has ${bytes} bytes; the limit is ${LIMITS.keyBytes}`);
}

/** Returns a copy, rounded to float32. `describe` names the vector in a message, and `allocate` makes room for it. */
export function checkVector(
  values: RowInput["vector"],
  index: string,
  { dimension, metric }: IndexDefinition,
  describe: () => string,
  allocate = (length: number): Float32Array => new Float32Array(length),
): Float32Array {
  if (values.length !== dimension) {
    refuse(`${describe()} has ${values.length} dimensions; index ${quote(index)} needs ${dimension}`);
  }
  const vector = allocate(dimension);
  vector.set(values);
  let magnitude = 0;
  for (let i = 0; i < dimension; i++) magnitude += Math.abs(vector[i]!);
  if (!Number.isFinite(magnitude)) {
    const at = vector.findIndex((value) => !Number.isFinite(value));
    refuse(`${describe()} has ${values[at]} at position ${at}; values must be finite numbers that fit a 32-bit float`);
  }
  if (magnitude === 0 && metric === "cosine") {
    refuse(`${describe()} is a zero vector, which has no cosine distance; index ${quote(index)} needs a non-zero norm`);
  }
  return vector;
}

export function checkQueryVector(values: RowInput["vector"], index: string, definition: IndexDefinition): Float32Array {
  return checkVector(values, index, definition, () => "the query vector", cutFromSlab);
}

/** A buffer of its own would cost a query more than all its checks. No part of a slab is handed out twice. */
function cutFromSlab(length: number): Float32Array {
  if (slab.used + length * 4 > slab.buffer.byteLength) slab = { buffer: new ArrayBuffer(SLAB_BYTES), used: 0 };
  slab.used += length * 4;
  return new Float32Array(slab.buffer, slab.used - length * 4, length);
}

export function checkPuts(rows: readonly RowInput[], index: string, definition: IndexDefinition): Put[] {
  checkKeys(rows.map((row) => row.key));
  let bytes = 0;
  const batch = { values: 0 };
  return rows.map(({ key, vector, metadata }) => {
    const put = {
      key,
      vector: checkVector(vector, index, definition, () => `vector ${quote(key)}`),
      metadataJson: metadata === undefined ? "" : checkMetadata(key, metadata, definition, batch),
    };
    bytes += bytesOfChange(put);
    if (bytes > LIMITS.bytesPerWrite) refuse(`the batch holds more than ${LIMITS.bytesPerWrite} bytes; split it`);
    return put;
  });
}

export function checkDeletes(keys: readonly string[]): Change[] {
  checkKeys(keys);
  return keys.map((key) => ({ key }));
}

function checkKeys(keys: readonly string[]): void {
  checkCount("the number of keys in a write", keys.length, LIMITS.rowsPerWrite);
  const seen = new Set<string>();
  for (const key of keys) {
    checkKey(key);
    if (seen.has(key)) refuse(`Request must not contain duplicate keys: ${quote(key)} appears twice`);
    seen.add(key);
  }
}

/** Returns the JSON that is stored. */
export function checkMetadata(
  key: string,
  metadata: Metadata,
  { schema }: Pick<IndexDefinition, "schema">,
  batch: Tally = { values: 0 },
): string {
  const fail = (problem: string): never => refuse(`the metadata of vector ${quote(key)} ${problem}`);
  if (!isJsonObject(metadata)) fail("must be a JSON object");
  const fields = Object.keys(metadata);
  if (fields.length > LIMITS.metadataFields) fail(`has ${fields.length} fields; the limit is ${LIMITS.metadataFields}`);
  const row = { values: 0, characters: 0 };
  for (const field of fields) {
    const problem = problemOf(metadata[field], 1, row);
    if (problem) fail(`${problem}, in field ${quote(field)}`);
  }
  if ((batch.values += row.values) > LIMITS.metadataValuesPerWrite) {
    refuse(`the batch's metadata holds more than ${LIMITS.metadataValuesPerWrite} values; split it`);
  }
  const json = stringifyJson(schema ? conform(metadata, schema, fail) : metadata);
  const bytes = Buffer.byteLength(json);
  if (bytes > LIMITS.metadataBytes) fail(`has ${bytes} bytes as JSON; the limit is ${LIMITS.metadataBytes}`);
  return json;
}

function problemOf(value: unknown, depth: number, row: Tally & { characters: number }): string | undefined {
  if (++row.values > LIMITS.metadataValues) return `holds more than ${LIMITS.metadataValues} values`;
  // Far past the limit, it is not worth the memory of writing it as JSON to learn its exact size.
  if (typeof value === "string" && (row.characters += value.length) > 4 * LIMITS.metadataBytes) {
    return `has several times more than the ${LIMITS.metadataBytes} bytes that are its limit`;
  }
  if (typeof value === "number") return Number.isFinite(value) ? undefined : `holds ${value}, which JSON cannot`;
  if (typeof value !== "object" || value === null) return undefined;
  if (depth >= LIMITS.metadataDepth) return `is nested more than ${LIMITS.metadataDepth} levels deep`;
  for (const item of Object.values(value)) {
    const problem = problemOf(item, depth + 1, row);
    if (problem) return problem;
  }
  return undefined;
}
