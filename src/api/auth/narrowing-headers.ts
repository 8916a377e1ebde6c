import { isUtf8 } from "node:buffer";
import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { LRUCache } from "lru-cache";
import type { Caller } from "../../access/caller.js";
import { narrowCaller, type Narrowing } from "../../access/narrowing.js";
import { quote, refuse } from "../../base/errors.js";
import { type Json, parseJson } from "../../base/json.js";
import { NARROWING_HEADERS } from "../../contract/narrowing-headers.js";

const NAMES: readonly string[] = Object.values(NARROWING_HEADERS);
const LOOKALIKE = /^x[-_]serac[-_](?:label|filter|subject|tenant)/;
/** AWS's protocols pass over parameters that begin with "x-". */
const IN_QUERY = /^[^?]*\?(?:[^&]*&)*x[-_]serac[-_]/i;

const MAX_REMEMBERED_LENGTH = 4096;
/** What is worked out for a caller is kept by the identity of its object, and an end user seldom asks only once. */
const narrowed = new LRUCache<string, { readonly from: Caller; readonly to: Caller }>({ max: 256 });

export function narrowedByHeaders(caller: Caller, { headers, url = "" }: IncomingMessage): Caller {
  if (IN_QUERY.test(url)) refuse("a request narrows by its headers, and not by its URL; presign with a token instead");
  if (!narrows(headers)) return caller;
  const name = JSON.stringify([caller.tokenId ?? caller.keyId, ...NAMES.map((each) => headers[each])]);
  const known = narrowed.get(name);
  if (known?.from === caller) return known.to;
  const to = narrowCaller(caller, narrowingIn(headers));
  if (name.length <= MAX_REMEMBERED_LENGTH) narrowed.set(name, { from: caller, to });
  return to;
}

function narrows(headers: IncomingHttpHeaders): boolean {
  const names = Object.keys(headers).filter((name) => LOOKALIKE.test(name));
  // To pass over a misspelt one would show the end user everything.
  const unknown = names.find((name) => !NAMES.includes(name));
  if (unknown !== undefined) refuse(`there is no header ${quote(unknown)}; a request narrows by ${NAMES.join(", ")}`);
  return names.length > 0;
}

function narrowingIn(headers: IncomingHttpHeaders): Narrowing {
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
