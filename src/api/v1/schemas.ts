// The kinds of value that request bodies are made of, and the words for one that is wrong.
import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import { isJsonObject, type JsonObject } from "../../base/json.js";
import { suggestName } from "../../base/nearest-name.js";

const MAX_PROBLEMS = 3;
const MAX_ITEMS = 50_000;

/** What the OpenAPI document needs to know of a schema, and cannot see in it. */
export const documentation = new WeakMap<z.core.$ZodType, { name: string } | { plain: () => z.ZodType }>();

/** For a schema that checks by code: the document shows `plain`, which takes the same values, in its place. */
export function shownAs<Schema extends z.ZodType>(schema: Schema, plain: () => z.ZodType): Schema {
  documentation.set(schema, { plain });
  return schema;
}

/** Makes it a component of the document. Generated clients name a type after it. */
export function named<Schema extends z.ZodType>(name: string, schema: Schema): Schema {
  documentation.set(schema, { name });
  return schema;
}

export function satisfying<T>(
  wanted: string,
  test: (input: unknown) => boolean,
  plain?: () => z.ZodType,
): z.ZodType<T> {
  const schema = z.custom<T>(test, { error: ({ input }) => mustBe(wanted, input) });
  return plain ? shownAs(schema, plain) : schema;
}

/** Passed on untouched: a copy made by zod would lose a field named `__proto__`. */
export const jsonObject = satisfying<JsonObject>("an object", isJsonObject, () => z.looseObject({}));

/** A very long integer is parsed as a bigint. It is a number all the same, for the service to find too large. */
export const number = z.preprocess((input) => (typeof input === "bigint" ? Number(input) : input), z.number());

/** A plain loop, since a schema for each number costs more than the search. */
function parseVector(input: unknown, context: z.core.ParsePayload): Float32Array | number[] {
  if (input instanceof Float32Array) return input;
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
}

export const vector = shownAs(z.unknown().transform(parseVector), () => z.array(z.number()));

/** An object that refuses an unknown property, and names the known one that is most like it. */
export function strict<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  return z.strictObject(shape, {
    error: (issue) => (issue.code === "unrecognized_keys" ? hasUnknown(issue.keys[0]!, shape) : undefined),
  });
}

function hasUnknown(name: string, shape: z.ZodRawShape): string {
  return `has an unknown property ${quote(name)}${suggestName(name, Object.keys(shape)) || "; it takes none"}`;
}

/**
 * Stops at the first bad item, so that a body of a million of them costs no more than one. Every list has a lower limit
 * than `MAX_ITEMS`, or needs none; the engine names it.
 */
export function list<Item>(item: z.ZodType<Item>): z.ZodType<Item[]> {
  const schema = satisfying<unknown[]>("an array", Array.isArray).transform((inputs, context) => {
    const items: Item[] = [];
    if (inputs.length > MAX_ITEMS) {
      const message = `has ${inputs.length} items, which is far past its limit; send less at once`;
      context.issues.push({ code: "custom", input: inputs, message });
    }
    for (let i = 0; i < inputs.length && context.issues.length === 0; i++) {
      items.push(parsePart(item, inputs[i], [i], context));
    }
    return items;
  });
  return shownAs(schema, () => z.array(item));
}

/** A feature that `true` turns on, and an object tunes. A union would not say which of its settings is wrong. */
export function flagOr<Settings>(settings: z.ZodType<Settings>): z.ZodType<boolean | Settings> {
  const isFlag = (input: unknown): input is boolean => typeof input === "boolean";
  const either = satisfying<unknown>("a boolean or an object", (input) => isFlag(input) || isJsonObject(input));
  const schema = either.transform((input, context) =>
    isFlag(input) ? input : parsePart(settings, input, [], context),
  );
  return shownAs(schema, () => z.union([z.boolean(), settings]));
}

function parsePart<Part>(schema: z.ZodType<Part>, input: unknown, at: number[], context: z.core.ParsePayload): Part {
  const result = schema.safeParse(input, { error: describeIssue });
  if (result.success) return result.data;
  for (const { path, message } of result.error.issues) {
    context.issues.push({ code: "custom", input, path: [...at, ...path], message });
  }
  return z.NEVER;
}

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

/** Ignoring `?where=…` or `?asOf=…` would answer another question than was asked. */
export function checkParameters(query: object, known: readonly string[] = []): void {
  const name = Object.keys(query).find((each) => !known.includes(each));
  if (name === undefined) return;
  const advice = known.length > 0 ? suggestName(name, known) : "; this route takes none there";
  throw new SeracError("invalid", `the URL has the parameter ${quote(name)}${advice}`);
}

function describeIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "invalid_value")
    return mustBe(issue.values.map((value) => `"${String(value)}"`).join(" or "), issue.input);
  if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject)
    return hasUnknown(issue.keys[0]!, issue.inst.shape);
  if (issue.code === "too_big" && typeof issue.input === "number")
    return mustBe(`${issue.inclusive ? "at most" : "below"} ${issue.maximum}`, issue.input);
  if (issue.code === "too_small" && typeof issue.input === "number")
    return mustBe(`${issue.inclusive ? "at least" : "above"} ${issue.minimum}`, issue.input);
  if (issue.code !== "invalid_type") return undefined;
  if (issue.expected === "int") return mustBe("a whole number", issue.input);
  return mustBe(`${/^[aeiou]/.test(issue.expected) ? "an" : "a"} ${issue.expected}`, issue.input);
}

function mustBe(wanted: string, found: unknown): string {
  if (found === undefined) return `is missing, and must be ${wanted}`;
  if (typeof found === "string") return `must be ${wanted}, not the string ${quote(found)}`;
  if (typeof found !== "object" || found === null) return `must be ${wanted}, not ${String(found)}`;
  return `must be ${wanted}, not ${Array.isArray(found) ? "an array" : "an object"}`;
}
