// A document's metadata to a row's, and back. What a row cannot hold as it is goes into one field, the note.
import { quote, refuse } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject } from "../base/json.js";
import { plainRequest } from "../client/plain-request.js";

type Path = readonly string[];

/** `{ dates?: the paths of the strings that were Dates, fields?: the fields whose names are taken }` */
const NOTE = "_langchain";

export interface CheckedMetadata {
  readonly fields: JsonObject;
  readonly dates: readonly Path[];
}

export interface RowLayout {
  readonly textField: string;
  /** Its columns say what each value is, and it has none for a note of dates. */
  readonly isStrict: boolean;
}

/** `name` stands for the metadata in a message. */
export function checkMetadata(metadata: unknown, name: string): CheckedMetadata {
  const fields = plainRequest({ [name]: metadata ?? {} })[name];
  if (!isJsonObject(fields)) refuse(`${quote(name)} must be an object`);
  return { fields, dates: datesIn(metadata, [], name) };
}

/** Also refuses what the client would send, but not get back the same. */
function datesIn(value: unknown, path: Path, name: string): Path[] {
  if (value instanceof Date) return [path];
  if (typeof value !== "object" || value === null) return [];
  if (ArrayBuffer.isView(value) || (Array.isArray(value) && value.includes(undefined)))
    refuse(`${quote([name, ...path].join("."))} must be a plain array, with no undefined in it`);
  if ("toJSON" in value && typeof value.toJSON === "function") return [];
  return Object.entries(value).flatMap(([step, item]) => datesIn(item, [...path, step], name));
}

export function toRowMetadata(text: string, { fields, dates }: CheckedMetadata, layout: RowLayout): JsonObject {
  const isTaken = ([name]: [string, Json]): boolean => [layout.textField, NOTE].includes(name);
  const entries = Object.entries(fields);
  const displaced = entries.filter(isTaken);
  const note: JsonObject = {};
  if (displaced.length > 0) note.fields = Object.fromEntries(displaced);
  if (dates.length > 0 && !layout.isStrict) note.dates = dates.map((path) => [...path]);
  return {
    ...Object.fromEntries(entries.filter((entry) => !isTaken(entry))),
    ...(Object.keys(note).length > 0 && { [NOTE]: note }),
    [layout.textField]: text,
  };
}

/** Anyone may have written the row, so a note that makes no sense is passed over. */
export function fromRowMetadata(stored: JsonObject, textField: string): Record<string, unknown> {
  const { [NOTE]: note, [textField]: _text, ...own } = stored;
  if (!isJsonObject(note)) return own;
  const metadata = structuredClone({ ...own, ...(isJsonObject(note.fields) && note.fields) });
  for (const path of Array.isArray(note.dates) ? note.dates : []) {
    if (Array.isArray(path)) restoreDate(metadata, path.map(String));
  }
  return metadata;
}

function restoreDate(holder: unknown, [name, ...rest]: Path): void {
  if (name === undefined || typeof holder !== "object" || holder === null || !Object.hasOwn(holder, name)) return;
  const value: unknown = Reflect.get(holder, name);
  if (rest.length > 0) return restoreDate(value, rest);
  if (typeof value === "string" && !Number.isNaN(Date.parse(value))) Reflect.set(holder, name, new Date(value));
}
