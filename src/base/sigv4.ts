// The arithmetic of AWS Signature Version 4, for those who sign and those who check.
import { createHash, createHmac } from "node:crypto";

export const SIGV4 = "AWS4-HMAC-SHA256";

/** A request's parts in their canonical form, one character per byte. */
export interface CanonicalRequest {
  readonly method: string;
  readonly path: string;
  /** Percent-encoded, in any order. */
  readonly query: readonly (readonly [name: string, value: string])[];
  /** In the order in which the signature names them. */
  readonly headers: readonly (readonly [name: string, value: string])[];
  readonly payloadHash: string;
}

export const sha256Hex = (text: string): string => createHash("sha256").update(text, "latin1").digest("hex");
export const EMPTY_SHA256 = sha256Hex("");

const hmac = (key: string | Buffer, text: string): Buffer => createHmac("sha256", key).update(text).digest();
const compare = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** Leaves only RFC 3986's unreserved characters as they are. */
export function percentEncode(text: string): string {
  return encodeURIComponent(text.toWellFormed()).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** Every service but S3 has the path, as it is sent, encoded a second time. */
export function encodePathAgain(path: string): string {
  return path.split("/").map(percentEncode).join("/");
}

export function hashOfRequest({ method, path, query, headers, payloadHash }: CanonicalRequest): string {
  const pairs = query.toSorted(([a, x], [b, y]) => compare(a, b) || compare(x, y)).map((pair) => pair.join("="));
  const lines = headers.map(([name, value]) => `${name}:${value}\n`);
  const names = headers.map(([name]) => name);
  return sha256Hex([method, path, pairs.join("&"), lines.join(""), names.join(";"), payloadHash].join("\n"));
}

/** `scope` is `<day>/<region>/<service>/aws4_request`. */
export function signingKeyOf(secret: string, scope: string): Buffer {
  return scope.split("/").reduce(hmac, Buffer.from(`AWS4${secret}`));
}

/** The lines are the algorithm, the time, the scope, and the hashes of what is signed. */
export function signLines(signingKey: Buffer, ...lines: string[]): string {
  return createHmac("sha256", signingKey).update(lines.join("\n")).digest("hex");
}
