// Tells a file's format, and reads it.
import { badInput, FORMAT_NAMES, refuse, type Source } from "../source.js";
import { readArrowRecords, readParquetRecords } from "./binary.js";
import { readCsv } from "./csv.js";
import { type FileBytes, openBytes, peek } from "./file-bytes.js";
import { LINE_END, textOf } from "./file-text.js";
import type { InputRecord, ReadOptions } from "./input-record.js";
import { readJson } from "./json.js";
import { readJsonl } from "./jsonl.js";
import { readTableRecords } from "./table.js";

// By the first bytes, in hex.
const PARQUET = /^50415231[0-1]/;
const ARROW = /^(4152524f57310000|ffffffff)/;
const OTHER_FORMATS: readonly (readonly [RegExp, string])[] = [
  [/^(504b0304|d0cf11e0)/, "a zip archive or a spreadsheet; unpack it, or save it as CSV"],
  [/^25504446/, `a PDF document, not ${FORMAT_NAMES}`],
  [/^(28b52ffd|fd377a58|425a683.3141|1f8b)/, "compressed in a way other than one gzip; unpack it first"],
  [/^(fffe0000|0000feff|..000000|000000..)/, "UTF-32 or not text at all; save it as UTF-8"],
];
const JSON_NAME = /\.(json|jsonl|ndjson)(\.gz)?$/i;
const BINARY_NAME = /\.(parquet|arrows?|feather|ipc)(\.gz)?$/i;
const JSON_START = /^\s*(\[\s*)?\{\s*["}]/;
const HEAD_LENGTH = 128 * 1024;

/** The records of all the files, in order, some at a time. */
export async function* recordsOf({ files, table }: Source, options: ReadOptions): AsyncGenerator<InputRecord[]> {
  if (table) yield* readTableRecords(table);
  for (const file of files) {
    const bytes = await openBytes(file);
    try {
      if (PARQUET.test(bytes.magic)) yield* readParquetRecords(file, bytes, options.forTable);
      else if (ARROW.test(bytes.magic)) yield* readArrowRecords(file, bytes, options.forTable);
      else yield* readText(file, bytes, options);
    } finally {
      bytes.close();
    }
  }
}

/** Whether it may be text, by its name and its first bytes. */
export function holdsText(file: string, { magic }: FileBytes): boolean {
  const others = [PARQUET, ARROW, ...OTHER_FORMATS.map(([pattern]) => pattern)];
  return !BINARY_NAME.test(file) && !others.some((pattern) => pattern.test(magic));
}

export function holdsJson(file: string, head: string): boolean {
  return JSON_NAME.test(file) || JSON_START.test(head);
}

async function* readText(file: string, bytes: FileBytes, options: ReadOptions): AsyncGenerator<InputRecord[]> {
  const other = OTHER_FORMATS.find(([magic]) => magic.test(bytes.magic));
  if (other) refuse(`${file} is ${other[1]}`);
  if (BINARY_NAME.test(file)) refuse(`${file} does not begin as a Parquet or Arrow IPC file does; it may be damaged`);
  const { head: pieces, chunks } = await peek(textOf(file, bytes, options), HEAD_LENGTH);
  const head = pieces.join("");
  const lines = head.split(LINE_END);
  const at = lines.findIndex((line) => line.trim() !== "");
  const first = lines[at]?.trim() ?? "";
  const place = { file, line: at + 1 };
  if (first.startsWith("```")) throw badInput(place, "this is a Markdown code fence; delete it");
  if (/^<(\?xml|!doctype|html)/i.test(first)) throw badInput(place, `this is HTML or XML, not ${FORMAT_NAMES}`);

  if (!holdsJson(file, head)) yield* readCsv(file, head, chunks, options);
  else if (/^\{.*\},?$/s.test(first) && !/\}\s*\{"/.test(first)) yield* readJsonl(file, chunks);
  else if (/^[[{#/]/.test(first) || !/[,;\t|]/.test(first)) yield* readJson(file, chunks);
  else throw badInput(place, "this is not JSON; if it is CSV or TSV, give the file a name that ends in .csv");
}
