// The shapes of request bodies. Limits and meaning are checked by the service, which has callers other than HTTP.
import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";

const MAX_PROBLEMS = 3;

/** Passed on untouched: a copy made by zod would lose a field named `__proto__`. */
const jsonObject = z.custom<JsonObject>(isJsonObject, { error: ({ input }) => mustBe("an object", input) });

/** A plain loop, since a schema for each number costs more than the search. */
const vector = z.unknown().transform((input, context): number[] => {
  if (!Array.isArray(input)) {
    context.issues.push({ code: "custom", input, message: mustBe("an array of numbers", input) });
    return z.NEVER;
  }
  for (let i = 0; i < input.length; i++) {
    if (typeof input[i] === "number") continue;
    if (typeof input[i] !== "bigint") {
      context.issues.push({ code: "custom", input, path: [i], message: mustBe("a number", input[i]) });
      return z.NEVER;
    }
    input[i] = Number(input[i]);
  }
  return input;
});

/** An object that refuses unknown properties, and lists the known ones when it does. */
function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const names = Object.keys(shape);
  const known = names.length > 0 ? `its properties are ${names.join(", ")}` : "it takes none";
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === "unrecognized_keys" ? `has an unknown property ${quote(issue.keys[0]!)}; ${known}` : undefined,
  });
}

export const queryBody = strict({
  bucket: z.string(),
  index: z.string(),
  text: z.string().optional(),
  vector: vector.optional(),
  filter: jsonObject.optional(),
  topK: z.number().optional(),
});

export const createIndexBody = strict({
  bucket: z.string(),
  index: z.string(),
  model: z.string().optional(),
  textField: z.string().optional(),
  dimension: z.number().optional(),
  metric: z.enum(["cosine", "euclidean"]).optional(),
});

const row = strict({
  key: z.string(),
  text: z.string().optional(),
  vector: vector.optional(),
  metadata: jsonObject.optional(),
});

/** Stops at the first bad row, so that a body of a million of them costs no more than one. */
const rows = z.array(z.unknown()).transform((items, context) => {
  const parsed: z.output<typeof row>[] = [];
  for (const [i, input] of items.entries()) {
    const { data, error } = row.safeParse(input, { error: describeIssue });
    for (const { path, message } of error?.issues ?? []) {
      context.issues.push({ code: "custom", input, path: [i, ...path], message });
    }
    if (!data) return z.NEVER;
    parsed.push(data);
  }
  return parsed;
});

export const upsertBody = strict({ rows });
export const optimizeBody = strict({ merge: z.enum(["full", "tiers"]).optional() });
export const emptyBody = strict({});

/** A request without a body counts as `{}`. */
export function parseBody<Body>(schema: z.ZodType<Body>, body: unknown): Body {
  const result = schema.safeParse(body === undefined ? {} : body, { error: describeIssue });
  if (result.success) return result.data;
  // A misspelt name also makes its property missing, and is the more useful of the two to hear about.
  const issues = result.error.issues.toSorted((a, b) => a.path.length - b.path.length).slice(0, MAX_PROBLEMS);
  const problems = issues.map(({ path, message }) => {
    return `${path.length > 0 ? quote(z.core.toDotPath(path)) : "the request body"} ${message}`;
  });
  throw new SeracError("invalid", problems.join("; "));
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_value")
    return mustBe(issue.values.map((value) => `"${String(value)}"`).join(" or "), issue.input);
  if (issue.code !== "invalid_type") return undefined;
  return mustBe(`${/^[aeiou]/.test(issue.expected) ? "an" : "a"} ${issue.expected}`, issue.input);
}

function mustBe(wanted: string, found: unknown): string {
  if (found === undefined) return `is missing, and must be ${wanted}`;
  if (typeof found === "string") return `must be ${wanted}, not the string ${quote(found)}`;
  if (typeof found !== "object" || found === null) return `must be ${wanted}, not ${String(found)}`;
  return `must be ${wanted}, not ${Array.isArray(found) ? "an array" : "an object"}`;
}
