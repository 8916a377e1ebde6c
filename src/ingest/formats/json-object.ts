// One JSON object of a file, and what to say if it is none.
import { bisect } from "../../base/bisect.js";
import { messageOf, quote, type SeracError } from "../../base/errors.js";
import { isJsonObject, type JsonObject, parseJson } from "../../base/json.js";
import { badInput, type Place } from "../source.js";
import { LINE_END } from "./file-text.js";

/** Where a piece of text begins. */
export interface Position extends Place {
  /** From 1. */
  readonly column: number;
}

export function parseObject(text: string, start: Position): JsonObject {
  if (!text.startsWith("{")) throw notAnObject(text, start);
  try {
    const value = parseJson(text);
    if (isJsonObject(value)) return value;
  } catch (error) {
    throw syntaxError(text, start, messageOf(error));
  }
  throw notAnObject(text, start);
}

export function notAnObject(text: string, start: Place): SeracError {
  if (/^(#|\/[/*])/.test(text)) return badInput(start, "this is a comment, which JSON does not allow; delete it");
  return badInput(start, `expected a JSON object, not ${quote(text.split(LINE_END, 1)[0]!)}`);
}

export function syntaxError(text: string, start: Position, message: string): SeracError {
  const offset = offsetOf(text, message);
  const lines = text.slice(0, offset).split(LINE_END);
  const column = lines.at(-1)!.length + (lines.length > 1 ? 1 : start.column);
  const reason = message.replace(/( in JSON)? at position.*|, (\.\.\.)?".*/s, "");
  return badInput(
    { file: start.file, line: start.line + lines.length - 1 },
    `this is not valid JSON (${reason})${adviceOn(text.slice(0, offset).trimEnd(), text.slice(offset))}`,
    column,
  );
}

/** V8 gives no position for an unexpected token, so this finds the shortest beginning of the text that has one. */
function offsetOf(text: string, message: string): number {
  const position = /at position (\d+)(?: \(.*\))?$/.exec(message);
  if (position) return Number(position[1]);
  return bisect(text.length, (at) => !problemOf(text.slice(0, at + 1)).startsWith("Unexpected token"));
}

/** Empty for valid JSON. */
export function problemOf(text: string): string {
  try {
    JSON.parse(text);
    return "";
  } catch (error) {
    return messageOf(error);
  }
}

function adviceOn(before: string, rest: string): string {
  if (rest.startsWith("'")) return "; JSON needs double quotes";
  if (/^(NaN|Infinity)/.test(rest)) return "; write null for NaN and Infinity";
  if (rest === "," || (before.endsWith(",") && /^[}\]]/.test(rest))) return "; take out the last comma";
  return rest === "" ? "; the object is cut short" : "";
}
