// The records of files as rows of a table, whose types say how their cells are to be read.
import { quote } from "../../base/errors.js";
import type { Json, JsonObject } from "../../base/json.js";
import { suggestName } from "../../base/nearest-name.js";
import { chooseFormat, provenMarksOf } from "../../ingest/cells/cell-format.js";
import { CellTally } from "../../ingest/cells/cell-tally.js";
import type { CellFormat } from "../../ingest/cells/read-cell.js";
import type { InputRecord, ReadOptions } from "../../ingest/formats/input-record.js";
import { recordsOf } from "../../ingest/formats/read-records.js";
import type { FileOptions, IngestOptions } from "../../ingest/options.js";
import { badInput, describePlace, type Source } from "../../ingest/source.js";
import { foldName } from "../../ingest/survey.js";
import { setProperty } from "../../tables/json/cell-to-json.js";
import { jsonToRowOf } from "../../tables/json/json-to-cell.js";
import type { NestedField } from "../../tables/schema.js";
import type { Reporter } from "../reporter.js";
import { countOf } from "../terminal-text.js";
import { conventionalTypeOf, valueReaderOf } from "./file-values.js";

export interface FileRowOptions extends FileOptions, Pick<IngestOptions, "decimal" | "dateOrder"> {
  /** Columns of the files that the table is not to get. */
  readonly ignore?: readonly string[];
}

type Values = (record: InputRecord) => Map<NestedField, Json>;

const MAX_WARNINGS = 5;

/** Reads the files twice, since whether 01/02/2024 is in January depends on all of its column. */
export async function* rowsForTable(
  source: Source,
  fields: readonly NestedField[],
  options: FileRowOptions,
  reporter: Reporter,
): AsyncGenerator<JsonObject[]> {
  const { encoding, separator, headerLine, quotes, shortRows } = options;
  const knownNames = fields.map(({ name }) => name);
  const reading = { encoding, separator, headerLine, quotes, shortRows, knownNames, forTable: true };
  const warnings = new Set<string>();
  const warn = (message: string): void => {
    if (warnings.size < MAX_WARNINGS && warnings.size < warnings.add(message).size) reporter.warn(message);
  };
  const valuesOf = matcherOf(fields, options);
  const formats = await findFormats(source, reading, valuesOf, { ...options, fields, reporter });
  const readers = new Map(fields.map((field) => [field, valueReaderOf(field, formats.get(field), warn)]));
  const check = jsonToRowOf(fields);
  const unseen = new Set(fields);

  for await (const records of recordsOf(source, { ...reading, onGuess: warn })) {
    yield records.map((record) => {
      const row: JsonObject = {};
      for (const [field, value] of valuesOf(record)) {
        unseen.delete(field);
        setProperty(row, field.name, readers.get(field)!(value, record.separator !== undefined));
      }
      // The server checks too, but cannot name the file and the line.
      check(row, () => describePlace(record));
      return row;
    });
  }
  const [first] = unseen;
  if (first && unseen.size < fields.length) {
    const others = unseen.size > 1 ? `, nor in ${countOf(unseen.size - 1, "other")}` : "";
    reporter.warn(`no row has a value in column ${quote(first.name)}${others}`);
  }
}

/** Letter case and spaces do not matter, unless they tell two of the table's columns apart. */
function matcherOf(fields: readonly NestedField[], { ignore = [], headerLine }: FileRowOptions): Values {
  const ignored = new Set(ignore.map(foldName));
  const names = fields.map(({ name }) => name);
  const known = new Map<string, NestedField | "ignored">();
  const find = (name: string, record: InputRecord): NestedField | "ignored" => {
    if (ignore.includes(name)) return "ignored";
    const exact = fields.find((field) => field.name === name);
    if (exact) return exact;
    if (ignored.has(foldName(name))) return "ignored";
    const alike = fields.filter((field) => foldName(field.name) === foldName(name));
    if (alike.length === 1) return alike[0]!;
    const positional = headerLine === 0 ? fields[Number(/^column_(\d+)$/.exec(name)?.[1]) - 1] : undefined;
    if (positional) return positional;
    const advice = `rename it, add it with "serac table alter", or leave it out with --ignore ${quote(name)}`;
    throw badInput(record, `the table has no such column${suggestName(name, names)}; ${advice}`, name);
  };
  return (record) => {
    const values = new Map<NestedField, Json>();
    for (const [name, value] of Object.entries(record.fields)) {
      if (value === null) continue;
      if (!known.has(name)) known.set(name, find(name, record));
      const field = known.get(name)!;
      if (field === "ignored") continue;
      if (values.has(field)) throw badInput(record, `the row has two values for ${quote(field.name)}`, name);
      values.set(field, value);
    }
    return values;
  };
}

async function findFormats(
  source: Source,
  reading: ReadOptions,
  valuesOf: Values,
  { fields, decimal, dateOrder, reporter }: FileRowOptions & { fields: readonly NestedField[]; reporter: Reporter },
): Promise<Map<NestedField, CellFormat>> {
  const typed = fields.filter(({ type }) => conventionalTypeOf(type));
  const tallies = new Map(typed.map((field) => [field, new CellTally(() => {})]));
  const separators = new Set<string>();
  let rows = 0;
  for await (const records of recordsOf(source, reading)) {
    for (const record of records) {
      if (record.separator !== undefined) separators.add(record.separator);
      for (const [field, value] of valuesOf(record))
        if (typeof value === "string") tallies.get(field)?.add(value, record);
    }
    reporter.advance("Reading", undefined, countOf((rows += records.length), "row"));
  }
  const conventions = { decimal, dateOrder, separators, provenMarks: provenMarksOf([...tallies.values()]), warn() {} };
  return new Map(
    [...tallies].map(([field, tally]) => {
      const column = { name: field.name, tally, declared: conventionalTypeOf(field.type), isKey: false };
      return [field, chooseFormat(column, conventions)];
    }),
  );
}
