// The rows of a file of questions or of judgments, in whichever format it has.
import { stat } from "node:fs/promises";
import { MIB } from "../../base/bytes.js";
import { quote, refuse } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { openBytes } from "../../ingest/formats/file-bytes.js";
import { textOf } from "../../ingest/formats/file-text.js";
import { END_OF_FILE, type InputRecord, type ReadOptions } from "../../ingest/formats/input-record.js";
import { holdsJson, holdsText, recordsOf } from "../../ingest/formats/read-records.js";
import { badInput, unreadable } from "../../ingest/source.js";
import { cellsOf, type Columns, rolesOf } from "./columns.js";
import { readDelimited, type Row } from "./delimited.js";

export interface FileReading {
  readonly encoding?: string;
  warn(message: string): void;
}

const MAX_TEXT_MIB = 64;

/** Each row has the required cells. */
export async function readRows(file: string, columns: Columns, { encoding, warn }: FileReading): Promise<Row[]> {
  const found = await stat(file).catch((cause: unknown) => Promise.reject(unreadable(file, cause)));
  // It is opened once to tell its format, and again to read it.
  if (!found.isFile()) refuse(`${file} is ${found.isDirectory() ? "a folder" : "a stream"}; give a file`);
  const options = { encoding, knownNames: [], onGuess: warn };
  const text = await delimitedTextOf(file, options);
  const rows = text === undefined ? await readNamed(file, columns, options) : readDelimited(file, text, columns, warn);
  if (rows.length === 0) refuse(`${file} has no rows; each should have ${columns.form}`);
  for (const row of rows) {
    const lacking = columns.required.find((role) => row.cells[role] === undefined);
    if (lacking) throw badInput(row, `${quote(columns.names.get(lacking)![0]!)} is missing or empty`);
  }
  return rows;
}

/** Undefined for JSON, Parquet and Arrow, and for what the reader of those refuses by its kind. */
async function delimitedTextOf(file: string, options: ReadOptions): Promise<string | undefined> {
  const bytes = await openBytes(file);
  try {
    if (!holdsText(file, bytes)) return undefined;
    let text = "";
    for await (const chunk of textOf(file, bytes, options)) {
      text += chunk;
      if (text.length > MAX_TEXT_MIB * MIB) refuse(`${file} holds more than ${MAX_TEXT_MIB} MiB of text`);
    }
    // Files that were joined have byte order marks in their middle.
    return holdsJson(file, text) ? undefined : text.replaceAll("\ufeff", "").replaceAll(END_OF_FILE, "");
  } finally {
    bytes.close();
  }
}

async function readNamed(file: string, columns: Columns, options: ReadOptions): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const records of recordsOf({ path: file, files: [file] }, { ...options, onGuess: undefined })) {
    for (const record of records) rows.push(rowOf(record, columns));
  }
  return rows;
}

function rowOf({ fields, file, line, isBinary }: InputRecord, columns: Columns): Row {
  const place = { file, line, isBinary };
  const names = Object.keys(fields);
  const roles = rolesOf(names, columns);
  if (!roles) {
    const wanted = columns.required.map((role) => quote(columns.names.get(role)![0]!)).join(" and ");
    throw badInput(place, `a row needs ${wanted}, and this one has ${quote(names.join(", "))}`);
  }
  const written = (value: Json | undefined, name: string): string => {
    if (typeof value !== "object" || value === null) return String(value ?? "").trim();
    throw badInput(place, "this should be a string or a number", name);
  };
  const values = names.map((name, at) => (roles[at] ? written(fields[name], name) : ""));
  return { ...place, roles, cells: cellsOf(values, roles) };
}
