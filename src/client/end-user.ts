import { quote, refuse } from "../base/errors.js";
import { isJsonObject, type JsonObject, stringifyJson } from "../base/json.js";
import { NARROWING_HEADERS } from "../contract/narrowing-headers.js";
import { plainRequest } from "./plain-request.js";

/** What the views of a `Serac` have taken away, all told. */
export interface Narrowing {
  readonly labels?: readonly string[];
  readonly filters: readonly JsonObject[];
  readonly subject?: string;
}

/** `{ labels: user.groups }` must not show everything to a user who has no `groups`. */
export function checkNoneUndefined(request: unknown): void {
  for (const [name, value] of Object.entries(Object(request))) {
    if (value === undefined && (name === "labels" || name === "filter")) {
      refuse(
        `"${name}" is undefined; leave it out to restrict nothing${name === "labels" ? ", or give [] for none" : ""}`,
      );
    }
  }
}

export function narrowedTo(user: unknown, earlier: Narrowing = { filters: [] }): Narrowing {
  checkNoneUndefined(user);
  const { labels, filter, subject, ...others } = plainRequest(user);
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) refuse(`an end user has "labels", "filter" and "subject", and no ${quote(unknown)}`);
  if (labels !== undefined && !(Array.isArray(labels) && labels.every((label) => typeof label === "string"))) {
    refuse('"labels" must be an array of strings');
  }
  if (filter !== undefined && !isJsonObject(filter)) refuse('"filter" must be an object, such as { tenant: "acme" }');
  if (subject !== undefined && (typeof subject !== "string" || !subject.isWellFormed()))
    refuse('"subject" must be a text');
  return {
    labels: labels?.filter((label) => earlier.labels?.includes(label) ?? true) ?? earlier.labels,
    filters: filter ? [...earlier.filters, filter] : earlier.filters,
    subject: earlier.subject ?? subject,
  };
}

/** Adds to the headers that the user gave, which must not narrow too: one would replace the other. */
export function withNarrowing(
  headers: Record<string, string>,
  { labels, filters, subject }: Narrowing,
): Record<string, string> {
  const added = Object.entries({
    ...(labels && { [NARROWING_HEADERS.labels]: asciiJson(labels) }),
    ...(filters.length > 0 && { [NARROWING_HEADERS.filter]: asciiJson(filters) }),
    ...(subject !== undefined && { [NARROWING_HEADERS.subject]: encodeURIComponent(subject) }),
  });
  for (const [name] of added) if (name in headers) refuse(`both "headers" and as() set ${name}; use one of them`);
  return { ...headers, ...Object.fromEntries(added) };
}

function asciiJson(value: unknown): string {
  return stringifyJson(value).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
