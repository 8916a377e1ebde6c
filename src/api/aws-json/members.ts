// The kinds of member that the requests of AWS's JSON services are made of, and the words for one that is wrong.
import { z } from "zod";
import { quote } from "../../base/errors.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { InvalidFields } from "./invalid-fields.js";

const MAX_PROBLEMS = 5;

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
