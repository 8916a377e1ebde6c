// The kinds of value that a URL's parameters have. Each takes its text, or the value itself from the embedded library.
import { z } from "zod";
import { parseInstant } from "../../../base/instants.js";
import { isJsonObject, parseJson, stringifyJson } from "../../../base/json.js";
import { shownAs } from "../schemas.js";
import { text } from "./shape.js";

/** `parse` gives undefined for a text that is wrong. `write` is what a client does to a value that is no text. */
function written<Value>(wanted: string, parse: (text: string) => Value | undefined, write = (input: unknown) => input) {
  return z.preprocess(write, z.string()).transform((input, context) => {
    const value = parse(input);
    if (value === undefined) context.issues.push({ code: "custom", input, message: `must be ${wanted}` });
    return value ?? z.NEVER;
  });
}

const writeScalar = (input: unknown): unknown => (["number", "boolean"].includes(typeof input) ? String(input) : input);
const writeObject = (input: unknown): unknown => (isJsonObject(input) ? stringifyJson(input) : input);
const isPair = (entry: [string, unknown]): entry is [string, string] => typeof entry[1] === "string";

function parsePairs(json: string): Record<string, string> | undefined {
  try {
    const object = parseJson(json);
    const entries: [string, unknown][] | undefined = isJsonObject(object) ? Object.entries(object) : undefined;
    return entries?.every(isPair) ? Object.fromEntries(entries) : undefined;
  } catch {
    return undefined;
  }
}

export const numberInUrl = shownAs(
  z.preprocess(
    (input) => (typeof input === "string" && /^\d+(\.\d+)?$/.test(input) ? Number(input) : input),
    z.number(),
  ),
  () => z.number().min(0),
).optional();

/** The engine refuses a fraction, and says what the range is. */
export const countInUrl = numberInUrl.meta({ type: "integer" });

export const wholeInUrl = shownAs(
  written("a whole number", (digits) => (/^\d+$/.test(digits) ? Number(digits) : undefined), writeScalar),
  () => z.int().min(0),
).optional();

export const flagInUrl = shownAs(
  z.preprocess(writeScalar, z.enum(["true", "false"])).transform((input) => input === "true"),
  () => z.boolean(),
).optional();

export const timeInUrl = shownAs(
  written("an ISO time", (time) => (parseInstant(time) === undefined ? undefined : time)),
  () => z.string(),
).optional();

export const pairsInUrl = shownAs(written("a JSON object whose values are strings", parsePairs, writeObject), () =>
  z.record(z.string(), z.string()),
).optional();

export const paging = {
  after: text.describe("The `next` of the page before."),
  limit: countInUrl.describe("The size of a page: 1,000 by default, and at most."),
};
