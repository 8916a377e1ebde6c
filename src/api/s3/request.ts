import type { IncomingHttpHeaders } from "node:http";
import { quote } from "../../base/errors.js";
import { bytesOfText } from "./header-text.js";
import { splitQuery } from "../query-pairs.js";
import { fail } from "./s3-error.js";

/** What a request's first line and headers say. */
export interface S3Request {
  readonly method: string;
  /** Empty in a request to the service. */
  readonly bucket: string;
  /** Empty in a request to a bucket. */
  readonly key: string;
  /** Without the parameters that stand for headers. */
  readonly query: ReadonlyMap<string, string>;
  /** By lower-case name, one character per byte. Includes those that a presigned URL carries in its query. */
  readonly headers: ReadonlyMap<string, string>;
  /** The names of the headers that came in the query. */
  readonly hoisted: ReadonlySet<string>;
}

const HOISTED = /^(x-amz-.+|content-type|content-md5)$/;

/** No URL parser may see the path: it would resolve `.` and `..`, which in a key are text. */
export function readRequest(method: string, url: string, sent: IncomingHttpHeaders): S3Request {
  const [, bucket = "", key = "", search = ""] =
    /^\/([^/?]*)\/?([^?]*)\??(.*)$/s.exec(url) ?? fail("InvalidURI", `the path ${quote(url)} must begin with "/"`);
  if (bucket === "" && key !== "") fail("InvalidBucketName", "the bucket's name is empty; the path is /bucket/key");
  const query = new Map<string, string>();
  const headers = new Map(Object.entries(sent).map(([name, value]) => [name, String(value)]));
  const hoisted = new Set<string>();
  for (const [name, value] of readPairs(search)) {
    const header = name.toLowerCase();
    if (!HOISTED.test(header)) {
      query.set(name, value);
    } else if (!headers.has(header)) {
      headers.set(header, bytesOfText(value));
      hoisted.add(header);
    }
  }
  return { method, bucket: percentDecode(bucket), key: percentDecode(key), query, headers, hoisted };
}

/** Unlike URLSearchParams, refuses what is not UTF-8 instead of replacing it. */
export function readPairs(search: string): [string, string][] {
  return splitQuery(search, percentDecode);
}

export function percentDecode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return fail("InvalidURI", `${quote(text)} is not percent-encoded UTF-8; send a "%" as "%25"`);
  }
}

/** A header or parameter that counts something. */
export function countIn(values: ReadonlyMap<string, string>, name: string): number | undefined {
  const text = values.get(name);
  if (text === undefined) return undefined;
  if (/^\d{1,15}$/.test(text)) return Number(text);
  return fail("InvalidArgument", `${name} must be a whole number, 0 or more, not ${quote(text)}`);
}

/** A header or parameter that takes one of a few words, in any case. */
export function choiceIn<Choice extends string>(
  values: ReadonlyMap<string, string>,
  name: string,
  choices: readonly Choice[],
): Choice | undefined {
  const text = values.get(name);
  if (text === undefined) return undefined;
  const found = choices.find((choice) => choice.toLowerCase() === text.toLowerCase());
  return found ?? fail("InvalidArgument", `${name} must be ${choices.join(" or ")}, not ${quote(text)}`);
}

export function flagIn(values: ReadonlyMap<string, string>, name: string): boolean {
  return choiceIn(values, name, ["true", "false"]) === "true";
}
