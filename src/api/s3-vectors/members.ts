// The kinds of member that only this service has.
import { z } from "zod";
import { isJsonObject } from "../../base/json.js";
import { mustBe, optional, wholeNumber } from "../aws-json/members.js";
import { API_LIMITS } from "./limits.js";

/** How the SDKs write the floats that JSON has no number for. */
const NON_FINITE = new Set<unknown>(["NaN", "Infinity", "-Infinity"]);
const NULL_FLOAT = "is null, which is how a Float32Array's NaN or Infinity is sent; values must be finite numbers";

const KEY_LENGTH = { error: `must be 1 to ${API_LIMITS.configuredKeyCharacters} characters long` };

/** A key that an index's configuration names. */
export const metadataKey = z.string().min(1, KEY_LENGTH).max(API_LIMITS.configuredKeyCharacters, KEY_LENGTH);

export const namePageMembers = {
  prefix: optional(z.string()),
  maxResults: optional(wholeNumber(1, API_LIMITS.namesPerPage)),
  nextToken: optional(z.string()),
};

export const indexMode = z.enum(["CLASSIC", "ENHANCED"]);

/** A plain loop, since a schema for each float costs more than storing it. The engine refuses NaN, naming the key. */
const floats = z.unknown().transform((input, context): Float32Array | number[] => {
  if (input instanceof Float32Array) return input;
  const values = Array.isArray(input) ? input : itemsOfTypedArray(input);
  if (!values) {
    context.issues.push({ code: "custom", input, message: mustBe("an array of numbers", input) });
    return z.NEVER;
  }
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value === "number") continue;
    if (typeof value !== "bigint" && !NON_FINITE.has(value)) {
      const message = value === null ? NULL_FLOAT : mustBe("a finite number", value);
      context.issues.push({ code: "custom", input, path: [i], message });
      return z.NEVER;
    }
    values[i] = Number(value);
  }
  return values;
});

export const vectorData = z.object({ float32: floats });

/** The JavaScript SDK writes a Float32Array as `{"0": 0.5, "1": 2}`. */
function itemsOfTypedArray(input: unknown): unknown[] | undefined {
  if (!isJsonObject(input)) return undefined;
  const items = Object.values(input);
  return items.every((_, i) => i in input) ? items : undefined;
}
