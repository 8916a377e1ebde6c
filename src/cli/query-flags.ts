// The flags of `serac query`. Each is named after the property of the request that it sets.
import { type Command, InvalidArgumentError, Option } from "commander";
import { quote } from "../base/errors.js";
import { type Json, type JsonObject, parseJson } from "../base/json.js";
import { DEFAULT_TOP_K, type QueryRequest } from "../engine/operations.js";
import { LIMITS } from "../vectors/limits.js";
import type { IndexName } from "../vectors/root.js";
import { type IndexFlags, parseFilter, wholeNumber } from "./flags.js";

export interface QueryFlags extends IndexFlags, Omit<QueryRequest, keyof IndexName | "lookup"> {
  readonly lookup?: readonly string[];
  readonly param?: JsonObject;
  readonly json?: boolean;
}

const NUMBER = /^-?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;
const PARAM = /^([^:=]+)(:?)=(.*)$/s;
export const LOOKUP_FORM = "<table> on <field>[=<column>] [select <columns>] [as <name>] [all]";

export function addConditionFlags(command: Command): Command {
  return command
    .option("--where <sql>", "keep only rows that pass this SQL condition", once)
    .option("--param <name=value>", "the string for :name; write name:=5 for a number or other JSON", addParam)
    .option("--filter <json>", "keep only rows that pass this S3 Vectors filter", parseFilter);
}

export function addQueryFlags(command: Command): Command {
  return addConditionFlags(command)
    .option("--like <key>", "search with the vector of this row, in place of a text")
    .addOption(new Option("--mode <mode>", "for a text, hybrid by default").choices(["vector", "keyword", "hybrid"]))
    .option("--top-k <number>", "how many hits", wholeNumber(1, LIMITS.topK), DEFAULT_TOP_K)
    .option("--select <fields>", "the fields to show, with commas between them", addFields)
    .option("--lookup <how>", `add a table's columns to each hit: "${LOOKUP_FORM}"`, addLookup)
    .option("--group-by <field>", "keep the best hit for each value of this field")
    .option("--max-distance <number>", "leave out hits that are farther than this", (text) => numberOf(text, "0.6"))
    .option("--rerank", "order the best candidates by a cross-encoder")
    .option("--mmr [lambda]", "prefer hits that differ from each other, from 1 (not at all) to 0", parseMmr)
    .option("--effort <number>", 'more work for better recall: 1 by default, or "exact"', parseEffort)
    .option("--as-of <when>", "search the past: an ISO time, a snapshot id or a tag")
    .option("--explain", "also print what the query did")
    .option("--json", "print the reply of POST /v1/query")
    .hook("preAction", requireQuestion);
}

function requireQuestion(command: Command): void {
  const { like, where, filter } = command.opts<QueryFlags>();
  if (command.args.length > 0 || (like ?? where ?? filter) !== undefined) return;
  command.error('error: give a text to search for, --like, or --where to list rows; "--where true" lists all');
}

/** A second condition would otherwise replace the first without a word. */
export function once(text: string, earlier: string | undefined): string {
  if (earlier === undefined) return text;
  throw new InvalidArgumentError("Give it once, and join the conditions with AND.");
}

/** The type is never guessed from the value: an account named 12345 stays a string. */
export function addParam(text: string, earlier: JsonObject = {}): JsonObject {
  const [, name, colon, written = ""] = PARAM.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError("Give name=text for a string, or name:=5 for other JSON.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`Give ${quote(name)} once.`);
  const value = colon ? jsonOf(written) : written;
  if (value === undefined) throw new InvalidArgumentError("After := give JSON, such as 5, true or [1,2].");
  return { ...earlier, [name]: value };
}

/** A JSON array is for the names that hold a comma, or begin or end with a space. */
export function addFields(text: string, earlier: readonly string[] = []): string[] {
  const fields = text.startsWith("[") ? jsonOf(text) : text.split(",").flatMap((field) => field.trim() || []);
  if (Array.isArray(fields) && fields.every((field) => typeof field === "string")) return [...earlier, ...fields];
  throw new InvalidArgumentError(`Give names such as customer,opened, or a JSON array of them.`);
}

function addLookup(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** Undefined if the text is not JSON. */
export function jsonOf(text: string): Json | undefined {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

function parseMmr(text: string): QueryRequest["mmr"] {
  return { lambda: numberOf(text, "0.5, or put the query's text before --mmr") };
}

function parseEffort(text: string): QueryRequest["effort"] {
  return text === "exact" ? text : numberOf(text, '4, or "exact"');
}

export function numberOf(text: string, example: string): number {
  if (NUMBER.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError(`Give a number such as ${example}.`);
}
