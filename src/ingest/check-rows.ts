// Reads a whole input before any of it is stored.
import { createHash } from "node:crypto";
import { quote, SeracError } from "../base/errors.js";
import { type ColumnNames, type Columns, ColumnSurvey, foldName } from "./columns.js";
import { Doubts } from "./doubts.js";
import { recordsOf } from "./jsonl.js";
import { describePlace, type Source } from "./source.js";
import { toRow } from "./to-row.js";

export interface CheckedInput {
  readonly source: Source;
  readonly columns: Columns;
  /** The metadata field in which the index keeps the text. */
  readonly textField: string;
  /** The rows that have a text. */
  readonly rows: number;
  readonly doubts: readonly string[];
  readonly textless?: { readonly count: number; readonly first: string };
  /** Rows whose key came earlier too. Past a million keys, the count may be too low. */
  readonly repeats?: {
    readonly count: number;
    readonly first: string;
    readonly key: string;
    readonly isExact: boolean;
  };
}

export interface CheckOptions extends ColumnNames {
  readonly onReading?: (rows: number) => void;
}

/** Bounds memory. Only the report depends on it: a later row replaces an earlier one in any case. */
const MAX_REMEMBERED_KEYS = 2 ** 20;
const ROWS_PER_REPORT = 5000;

/** Two passes, because what a row must hold depends on the columns of all the rows. */
export async function checkRows(source: Source, options: CheckOptions): Promise<CheckedInput> {
  const columns = await chooseColumns(source, options);
  const textField = options.indexTextField ?? columns.text.name;
  const seen = new Set<number>();
  const doubts = new Doubts(columns.key?.spellings ?? []);
  let rows = 0;
  let textless: CheckedInput["textless"];
  let repeats: Omit<NonNullable<CheckedInput["repeats"]>, "isExact"> | undefined;
  for await (const record of recordsOf(source)) {
    const row = toRow(record, columns, textField);
    if (!row) {
      textless = { count: (textless?.count ?? 0) + 1, first: textless?.first ?? describePlace(record) };
      continue;
    }
    doubts.add(row, record);
    const mark = fingerprint(row.key);
    if (seen.has(mark)) {
      repeats = { first: describePlace(record), key: row.key, ...repeats, count: (repeats?.count ?? 0) + 1 };
    } else if (seen.size < MAX_REMEMBERED_KEYS) seen.add(mark);
    if (++rows % ROWS_PER_REPORT === 0) options.onReading?.(rows);
  }
  if (rows === 0) {
    throw new SeracError("invalid", `column ${quote(columns.text.name)} is empty in every row; choose one with --text`);
  }
  const isExact = seen.size < MAX_REMEMBERED_KEYS;
  return {
    source,
    columns,
    textField,
    rows,
    doubts: doubts.messages(),
    textless,
    repeats: repeats && { ...repeats, isExact },
  };
}

async function chooseColumns(source: Source, { text, key, indexTextField, onReading }: CheckOptions): Promise<Columns> {
  if (text !== undefined && indexTextField !== undefined && foldName(text) !== foldName(indexTextField)) {
    throw new SeracError(
      "invalid",
      `the index embeds column ${quote(indexTextField)}, not ${quote(text)}; leave out --text, or load into a new index`,
    );
  }
  const survey = new ColumnSurvey({ text, key, indexTextField });
  for await (const { fields } of recordsOf(source)) {
    survey.add(fields);
    if (survey.rows % ROWS_PER_REPORT === 0) onReading?.(survey.rows);
  }
  if (survey.rows === 0) throw new SeracError("invalid", `${source.path} holds no rows`);
  return survey.choose();
}

/** 53 bits of a hash, which take far less room than a long key. */
function fingerprint(key: string): number {
  return Number(createHash("sha1").update(key).digest().readBigUInt64BE() >> 11n);
}
