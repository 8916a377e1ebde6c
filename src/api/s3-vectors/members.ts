// The kinds of member that requests are made of, and the words for one that is wrong.
import { z } from "zod";
import { quote } from "../../base/errors.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { InvalidFields } from "./errors.js";
import { API_LIMITS } from "./limits.js";

const MAX_PROBLEMS = 5;
/** How the SDKs write the floats that JSON has no number for. */
const NON_FINITE = new Set<unknown>(["NaN", "Infinity", "-Infinity"]);
const NULL_FLOAT = "is null, which is how a Float32Array's NaN or Infinity is sent; values must be finite numbers";

export function mustBe(wanted: string, found: unknown): string {
  if (found === undefined || found === null) return `is missing, and must be ${wanted}`;
  if (typeof found === "string") return `must be ${wanted}, not the string ${quote(found)}`;
  if (typeof found !== "object") return `must be ${wanted}, not ${String(found)}`;
  return `must be ${wanted}, not ${Array.isArray(found) ? "an array" : "an object"}`;
}

function satisfying<T>(wanted: string, test: (input: unknown) => boolean): z.ZodType<T> {
  return z.custom<T>(test, { error: ({ input }) => mustBe(wanted, input) });
}

/** In this protocol a null member is an absent one. */
export function optional<T>(member: z.ZodType<T>): z.ZodType<T | undefined> {
  return member.nullish().transform((value) => value ?? undefined);
}

export function wholeNumber(min: number, max: number): z.ZodType<number> {
  return satisfying(
    `a whole number from ${min} to ${max}`,
    (input) => typeof input === "number" && Number.isInteger(input) && input >= min && input <= max,
  );
}

/** The length is checked first, so that a body of a million bad items costs no more than a short one. */
export function list<T>(item: z.ZodType<T>, min: number, max: number): z.ZodType<T[]> {
  return z
    .custom<unknown[]>((input) => Array.isArray(input) && input.length >= min && input.length <= max, {
      error: ({ input }) =>
        Array.isArray(input) ? `must hold ${min} to ${max} items, not ${input.length}` : mustBe("an array", input),
    })
    .pipe(z.array(item));
}

/** Passed on untouched: a copy made by zod would lose a field named `__proto__`. */
export const jsonObject = satisfying<JsonObject>("an object", isJsonObject);

const KEY_LENGTH = { error: `must be 1 to ${API_LIMITS.configuredKeyCharacters} characters long` };

/** A key that an index's configuration names. */
export const metadataKey = z.string().min(1, KEY_LENGTH).max(API_LIMITS.configuredKeyCharacters, KEY_LENGTH);

export const indexMode = z.enum(["CLASSIC", "ENHANCED"]);

/** A plain loop, since a schema for each float costs more than storing it. The engine refuses NaN, naming the key. */
const floats = z.unknown().transform((input, context): number[] => {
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

export function parseMembers<T>(schema: z.ZodType<T>, input: unknown): T {
  const result = schema.safeParse(input, { error: describeIssue });
  if (result.success) return result.data;
  throw new InvalidFields(
    result.error.issues
      .slice(0, MAX_PROBLEMS)
      .map(({ path, message }) => ({ path: path.map((step) => `/${String(step)}`).join(""), message })),
  );
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_value") {
    return mustBe(issue.values.map((value) => `"${String(value)}"`).join(" or "), issue.input);
  }
  if (issue.code !== "invalid_type") return undefined;
  return mustBe(`${issue.expected === "object" ? "an" : "a"} ${issue.expected}`, issue.input);
}
