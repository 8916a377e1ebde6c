// The flags of `serac ingest`, apart from its code so that help answers at once.
import { type Command, InvalidArgumentError, Option } from "commander";
import type { IngestOptions } from "../ingest/options.js";
import { LANGUAGES } from "../text/language.js";
import { parseColumnType, TYPE_NAMES } from "../vectors/fields/column-types.js";
import { type IndexFlags, wholeNumber } from "./flags.js";

export interface IngestFlags extends IndexFlags, Omit<IngestOptions, "columns"> {
  readonly column?: IngestOptions["columns"];
}

const SEPARATORS = new Map(Object.entries({ comma: ",", semicolon: ";", tab: "\t", "\\t": "\t", pipe: "|", none: "" }));
const MAX_HEADER_LINE = 500;

export function addIngestFlags(command: Command): Command {
  const groups = { "Row options:": rowOptions(), "New index options:": indexOptions(), "File options:": fileOptions() };
  for (const [heading, options] of Object.entries(groups)) {
    for (const option of options) command.addOption(option.helpGroup(heading));
  }
  return command;
}

function rowOptions(): Option[] {
  return [
    new Option("--text <column>", "the text to search; by default text, content, body, or the column with the most"),
    new Option("--key <column>", "the column that names a row; by default id, _id, key, or a hash of the row"),
    new Option("--vector <column>", "take vectors from this column; by default vector or embedding, if there is one"),
    new Option("--no-vector", "embed the text, even if a column holds vectors"),
    new Option("--column <name:type>", "declare a column, such as zip:string; repeatable").argParser(each(parseColumn)),
  ];
}

function indexOptions(): Option[] {
  return [
    new Option("--model <name>", "the model that embeds texts and queries"),
    new Option("--metric <metric>", "by default cosine").choices(["cosine", "euclidean", "dot"]),
    new Option("--language <name>", "of the text, for keyword search; by default english").choices(LANGUAGES),
    new Option("--partition-by <field>", "such as customer, 'month(date)' or 'bucket(16, id)'; repeatable").argParser(
      each(parsePartitionField),
    ),
    new Option("--strict", "declare every column, and refuse any other field from now on"),
  ];
}

function fileOptions(): Option[] {
  return [
    new Option("--encoding <name>", "such as shift_jis, if not UTF-8, UTF-16 or Windows-1252").argParser(parseEncoding),
    new Option("--separator <character>", "or comma, semicolon, tab, pipe or none").argParser(parseSeparator),
    new Option("--header-line <number>", "the line with the columns' names; 0 if there is none").argParser(
      wholeNumber(0, MAX_HEADER_LINE),
    ),
    new Option("--no-quotes", "a double quote is a character like any other"),
    new Option("--short-rows", "a row may end before its last columns"),
    new Option("--decimal <mark>", "how numbers are written: 1,234.5 or 1.234,5").choices(["point", "comma"]),
    new Option("--date-order <order>", "whether 01/02/2024 has its day or its month first").choices(["dmy", "mdy"]),
  ];
}

function each<Value>(parse: (text: string) => Value): (text: string, earlier: Value[] | undefined) => Value[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

function parseColumn(text: string): NonNullable<IngestOptions["columns"]>[number] {
  // A name may hold a colon, and no type does.
  const colon = text.lastIndexOf(":");
  const type = parseColumnType(text.slice(colon + 1));
  if (colon > 0 && type) return { name: text.slice(0, colon), type };
  throw new InvalidArgumentError(`Give a name and a type, such as zip:string. The types are ${TYPE_NAMES}.`);
}

function parsePartitionField(text: string): { column: string; transform: string } {
  const [, name, inside = ""] =
    /^\s*(identity|year|month|day|hour|bucket|truncate)s?\s*\((.*)\)\s*$/is.exec(text) ?? [];
  // Anything else is a column, which may be named "price (usd)".
  if (name === undefined) return { column: text, transform: "identity" };
  const transform = name.toLowerCase();
  if (transform !== "bucket" && transform !== "truncate") return { column: inside.trim(), transform };
  const [, size, column] = /^\s*([1-9]\d*)\s*,(.+)$/s.exec(inside) ?? [];
  if (column !== undefined) return { column: column.trim(), transform: `${transform}[${size}]` };
  throw new InvalidArgumentError(`Give a number and then a column, such as '${transform}(16, customer)'.`);
}

function parseSeparator(text: string): string {
  const separator = SEPARATORS.get(text.toLowerCase()) ?? (/^[^"\r\n]$/u.test(text) ? text : undefined);
  if (separator !== undefined) return separator;
  throw new InvalidArgumentError("Give one character, or comma, semicolon, tab, pipe or none.");
}

function parseEncoding(text: string): string {
  try {
    return new TextDecoder(text).encoding;
  } catch {
    throw new InvalidArgumentError("Give an encoding such as utf-8, windows-1251, shift_jis or gb18030.");
  }
}
