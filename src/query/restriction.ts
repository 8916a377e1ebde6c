import { KIB } from "../base/bytes.js";
import { hasCode, quote, refuse, SeracError } from "../base/errors.js";
import { isJsonObject, type Json, stringifyJson } from "../base/json.js";
import { parseJsonFilter } from "./json-filter.js";

/** What a caller may see of the rows and objects that its rights reach. */
export interface Restriction {
  /** What has a security label is seen only with that label. Absent, labels hide nothing. */
  readonly labels?: readonly string[];
  /** In S3 Vectors' filter language. A row must pass each. */
  readonly filters: readonly Json[];
}

/** What both allow. Undefined restricts nothing. */
export function narrowRestriction(a: Restriction | undefined, b: Restriction | undefined): Restriction | undefined {
  if (!a || !b) return a ?? b;
  const labels = a.labels && b.labels ? a.labels.filter((label) => b.labels!.includes(label)) : (a.labels ?? b.labels);
  return { ...(labels && { labels }), filters: [...a.filters, ...b.filters] };
}

/** Of a key, a token or one request's narrowing, each on its own. */
export const RESTRICTION_LIMITS = { labels: 1000, labelBytes: 256, filters: 8, filterBytes: 16 * KIB } as const;

/** Checks what came from outside. The labels come back sorted, each once. */
export function parseRestriction(given: { readonly labels?: unknown; readonly filters?: unknown }): Restriction {
  const { labels, filters = [] } = given;
  return {
    ...(labels !== undefined && { labels: [...new Set(listOf("labels", labels).map(parseLabel))].sort() }),
    filters: listOf("filters", filters).map(parseTenantFilter),
  };
}

/** Turns down what cannot honour a restriction. */
export function refuseRestricted(action: string): never {
  throw new SeracError("forbidden", `a caller with security labels or a tenant filter cannot ${action}`);
}

function listOf(what: "labels" | "filters", given: unknown): readonly unknown[] {
  if (!Array.isArray(given)) refuse(`the ${what} must be a list`);
  const limit = RESTRICTION_LIMITS[what];
  return given.length <= limit ? given : refuse(`there are ${given.length} ${what}; the limit is ${limit}`);
}

/** Headers and tags list labels with commas, and trim them. */
function parseLabel(label: unknown): string {
  if (typeof label !== "string") refuse("a security label must be a string");
  const { labelBytes } = RESTRICTION_LIMITS;
  if (label === "" || !label.isWellFormed() || Buffer.byteLength(label) > labelBytes)
    refuse(`the security label ${quote(label)} must be 1 to ${labelBytes} bytes of valid Unicode`);
  if (label !== label.trim() || /[,\p{Cc}]/u.test(label))
    refuse(`the security label ${quote(label)} must have no comma, no control character and no space at either end`);
  return label;
}

function parseTenantFilter(given: unknown): Json {
  // The filter's parser looks at every value in it.
  const filter = given as Json;
  if (!isJsonObject(filter)) refuse('a tenant filter must be a JSON object, such as {"tenant": "acme"}');
  try {
    parseJsonFilter(filter);
  } catch (cause) {
    if (!hasCode(cause, "invalid")) throw cause;
    refuse(cause.message.replace("Invalid filter", "Invalid tenant filter"));
  }
  const { filterBytes } = RESTRICTION_LIMITS;
  const bytes = Buffer.byteLength(stringifyJson(filter));
  return bytes <= filterBytes ? filter : refuse(`a tenant filter has ${bytes} bytes; the limit is ${filterBytes}`);
}
