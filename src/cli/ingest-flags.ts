// The flags of `serac ingest`, apart from its code so that help answers at once.
import { type Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../base/errors.js";
import type { IngestOptions } from "../ingest/options.js";
import type { InputKind } from "../ingest/origins/input-kind.js";
import { isS3Url } from "../ingest/origins/origin.js";
import { type NamedTerm, parsePartitionTerm } from "../tables/write/partition-syntax.js";
import { LANGUAGES } from "../text/language.js";
import { parseColumnType, TYPE_NAMES } from "../vectors/fields/column-types.js";
import { type IndexFlags, parseUrl, wholeNumber } from "./flags.js";

export interface IngestFlags extends IndexFlags, Omit<IngestOptions, "columns"> {
  readonly column?: IngestOptions["columns"];
  readonly as?: InputKind;
  readonly json?: boolean;
  readonly include?: readonly string[];
  readonly exclude?: readonly string[];
  readonly chunkSize?: number;
  readonly chunkOverlap?: number;
  readonly origin?: string;
  readonly sourceEndpoint?: string;
  readonly retag?: boolean;
  readonly allowEmpty?: boolean;
  readonly watch?: boolean;
  /** In milliseconds. */
  readonly interval?: number;
}

export interface KindChoice {
  readonly kind: InputKind;
  /** What on the command line decided it. */
  readonly by: string;
}

const SEPARATORS = new Map(Object.entries({ comma: ",", semicolon: ";", tab: "\t", "\\t": "\t", pipe: "|", none: "" }));
const MAX_HEADER_LINE = 500;
const MAX_CHUNK_SIZE = 1_000_000;
const MS_PER_UNIT = new Map(Object.entries({ ms: 1, s: 1000, m: 60_000, h: 3_600_000 }));
const MIN_INTERVAL_MS = 100;
const MAX_INTERVAL_MS = 24 * 3_600_000;

export function addIngestFlags(command: Command): Command {
  command
    .addOption(
      new Option("--as <kind>", "by default, found from the flags and the files").choices(["rows", "documents"]),
    )
    .option("--json", "print the counts as JSON; with --watch, a line for each change")
    .option("--model <name>", "the model that embeds texts and queries, for a new index")
    .option(
      "--source-endpoint <url>",
      "the S3 server of the documents or the table; by default --s3-endpoint",
      parseUrl,
    );
  const groups = {
    "Document options:": documentOptions(),
    "Row options:": rowOptions(),
    "Options for a new index of rows:": indexOptions(),
    "Options for files of rows:": fileOptions(),
  };
  for (const [heading, options] of Object.entries(groups)) {
    for (const option of options) command.addOption(option.helpGroup(heading));
  }
  return command;
}

/** The kind of input that the command line asks for, if any. It refuses flags that do not apply. */
export function kindOfFlags(command: Command, path: string): KindChoice | undefined {
  const flags = command.opts<IngestFlags>();
  const given = (kind: InputKind, options: readonly Option[]): KindChoice[] =>
    options
      .filter((option) => command.getOptionValueSource(option.attributeName()) === "cli")
      .filter((option) => option.negate === (command.getOptionValue(option.attributeName()) === false))
      .map((option) => ({ kind, by: `--${option.name()}` }));
  const choices: KindChoice[] = [
    ...(flags.as ? [{ kind: flags.as, by: `--as ${flags.as}` }] : []),
    ...given("rows", [...rowOptions(), ...indexOptions(), ...fileOptions()]),
    ...given("documents", documentOptions()),
  ];
  const [first] = choices;
  const other = choices.find(({ kind }) => kind !== first?.kind);
  if (first && other) command.error(`error: ${first.by} is for ${first.kind}, and ${other.by} for ${other.kind}`);
  if (flags.interval !== undefined && !flags.watch) command.error("error: --interval needs --watch");
  if (!isS3Url(path) && (flags.sourceEndpoint !== undefined || flags.retag)) {
    command.error(`error: ${flags.retag ? "--retag" : "--source-endpoint"} is for an s3:// source`);
  }
  return first;
}

function documentOptions(): Option[] {
  const glob = each((text) => text);
  const tokens = wholeNumber(0, MAX_CHUNK_SIZE);
  return [
    new Option("--watch", "keep running, and follow changes and deletions"),
    new Option("--interval <time>", "between listings, such as 30s; by default 1m for S3, 5m for a folder").argParser(
      parseInterval,
    ),
    new Option("--include <glob>", "only these files or folders, such as '*.md'; repeatable").argParser(glob),
    new Option("--exclude <glob>", "not these files or folders, such as drafts; repeatable").argParser(glob),
    new Option("--chunk-size <tokens>", "by default what the origin has in the index, or 256").argParser(tokens),
    new Option("--chunk-overlap <tokens>", "by default an eighth of a new size").argParser(tokens),
    new Option("--origin <name>", "know the documents by this name, wherever they lie").argParser(parseOrigin),
    new Option("--allow-empty", "remove the chunks even if no document at all is left"),
    new Option("--retag", "read the tags of unchanged S3 objects again"),
  ];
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
    new Option("--metric <metric>", "by default cosine").choices(["cosine", "euclidean", "dot"]),
    new Option("--language <name>", "of the text, for keyword search; by default english").choices(LANGUAGES),
    new Option("--partition-by <field>", "such as customer, 'month(date)' or 'bucket(16, id)'; repeatable").argParser(
      each(parsePartitionField),
    ),
    new Option("--strict", "declare every column, and refuse any other field from now on"),
  ];
}

export function fileOptions(): Option[] {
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

function parsePartitionField(text: string): NamedTerm {
  try {
    return parsePartitionTerm(text);
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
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

/** A plain name gets a scheme, so that it is never a bucket's. A URL stays as it is, to take up an earlier origin. */
function parseOrigin(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("Give a name, such as handbook.");
  return /^[a-z][a-z0-9+.-]*:/i.test(text) ? text.replace(/(?<=[^/:])\/+$/, "") : `name:${text}`;
}

function parseInterval(text: string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  const ms = Number(amount) * MS_PER_UNIT.get(unit)!;
  if (ms >= MIN_INTERVAL_MS && ms <= MAX_INTERVAL_MS) return ms;
  throw new InvalidArgumentError("Give a time from 100ms to 24h, such as 30s or 5m.");
}
