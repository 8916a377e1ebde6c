import { isUtf8 } from "node:buffer";
import type { IncomingHttpHeaders } from "node:http";
import type { Narrowing } from "../../access/narrowing.js";
import { quote, refuse } from "../../base/errors.js";
import { type Json, parseJson } from "../../base/json.js";
import { NARROWING_HEADERS } from "../../contract/narrowing-headers.js";

const NAMES: readonly string[] = Object.values(NARROWING_HEADERS);
const LOOKALIKE = /^x[-_]serac[-_](?:label|filter|subject|tenant)/;

/** Undefined if the request narrows nothing. */
export function narrowingIn(headers: IncomingHttpHeaders): Narrowing | undefined {
  let narrows = false;
  for (const name in headers) {
    if (!LOOKALIKE.test(name)) continue;
    // To pass over a misspelt one would show the end user everything.
    if (!NAMES.includes(name)) refuse(`there is no header ${quote(name)}; a request narrows by ${NAMES.join(", ")}`);
    narrows = true;
  }
  if (!narrows) return undefined;
  const filter = jsonIn(headers, NARROWING_HEADERS.filter, '{"tenant": "acme"}');
  return {
    // Not a list with commas: proxies drop an empty header, and "no labels" would turn into "all".
    labels: jsonIn(headers, NARROWING_HEADERS.labels, '["staff", "hr"] or []'),
    filters: filter === undefined || Array.isArray(filter) ? filter : [filter],
    subject: subjectIn(headers),
  };
}

function textIn(headers: IncomingHttpHeaders, name: string): string | undefined {
  const value = headers[name];
  if (value === undefined) return undefined;
  const bytes = Buffer.from(String(value), "latin1");
  return isUtf8(bytes) ? bytes.toString() : refuse(`the header ${name} is not UTF-8`);
}

function jsonIn(headers: IncomingHttpHeaders, name: string, example: string): Json | undefined {
  const text = textIn(headers, name);
  try {
    return text === undefined ? undefined : parseJson(text);
  } catch {
    return refuse(`the header ${name} must be sent once, and hold JSON such as ${example}`);
  }
}

function subjectIn(headers: IncomingHttpHeaders): string | undefined {
  const text = textIn(headers, NARROWING_HEADERS.subject);
  try {
    return text === undefined ? undefined : decodeURIComponent(text);
  } catch {
    return refuse(`the header ${NARROWING_HEADERS.subject} is not percent-encoded UTF-8; send a "%" as "%25"`);
  }
}
