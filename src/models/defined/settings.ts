// What the definitions of folder models and endpoint models share.
import { readFile } from "node:fs/promises";
import { z } from "zod";
import { messageOf, quote, refuse } from "../../base/errors.js";
import { type Json, parseJson } from "../../base/json.js";
import { suggestName } from "../../base/nearest-name.js";
import type { Prefixes } from "../embedder.js";
import { textBudget } from "../text-budget.js";
import type { ModelTokenizer } from "../tokenizer.js";

const MIN_TEXT_TOKENS = 8;

export function wholeNumber(max: number): z.ZodInt {
  const error = `must be a whole number from 1 to ${max}`;
  return z.int({ error }).min(1, { error }).max(max, { error });
}

export const TEXT = z.string({ error: "must be a string" });
export const NONEMPTY_TEXT = TEXT.min(1, { error: "must not be empty" });
const NO_SHARE = { error: "must be a number from 0 to 1" };
export const SHARE = z.number(NO_SHARE).min(0, NO_SHARE).max(1, NO_SHARE);
export const DIMENSION = wholeNumber(65_536);
export const MAX_TOKENS = wholeNumber(1_000_000);

/** No message repeats a value, which could be a key in the wrong place. */
export function parseSettings<Shape extends z.ZodObject>(shape: Shape, settings: Json): z.output<Shape> {
  const result = shape.safeParse(settings, { reportInput: true });
  if (result.success) return result.data;
  // A misspelt name also shows as a missing one, which says less.
  const [unknown] = result.error.issues.flatMap((issue) => (issue.code === "unrecognized_keys" ? issue.keys : []));
  if (unknown !== undefined)
    refuse(`there is no setting ${quote(unknown)}${suggestName(unknown, Object.keys(shape.shape))}`);
  const { path, message, input } = result.error.issues[0]!;
  if (path.length === 0) refuse("it must hold a JSON object");
  return refuse(`"${path.join(".")}" ${input === undefined ? "is missing" : message}`);
}

export async function readJsonFile(path: string): Promise<Json> {
  const text = await readFile(path, "utf8").catch((error: unknown) =>
    refuse(`cannot read "${path}": ${messageOf(error)}`),
  );
  try {
    return parseJson(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    // The parser's own message quotes the file.
    const where = /at position \d+/.exec(messageOf(error));
    return refuse(`"${path}" is not valid JSON${where ? ` ${where[0]}` : ""}`);
  }
}

/** The most tokens of a passage that the model reads whole. */
export function checkRoom(windowTokens: number, prefixes: Prefixes, tokenizer: ModelTokenizer | undefined): number {
  for (const [purpose, prefix] of Object.entries(prefixes)) {
    if (textBudget(windowTokens, prefix, tokenizer) >= MIN_TEXT_TOKENS) continue;
    refuse(
      `a window of ${windowTokens} tokens leaves fewer than ${MIN_TEXT_TOKENS} for a ${purpose}; raise "maxTokens" or shorten "${purpose}Prefix"`,
    );
  }
  return textBudget(windowTokens, prefixes.passage, tokenizer);
}
