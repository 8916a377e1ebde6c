// Reads what a request says of its SigV4 signature, in its Authorization header or in the query of a presigned URL.
import { quote } from "../../base/errors.js";
import { type CanonicalRequest, encodePathAgain, percentEncode, SIGV4 } from "../../base/sigv4.js";
import { splitQuery } from "../query-pairs.js";
import { amzDateOf, checkSkew, checkWindow } from "./signed-time.js";
import { type Problem, unproven } from "./unproven.js";

export interface SentRequest {
  readonly method: string;
  /** As it came. */
  readonly url: string;
  /** By lower-case name, each line on its own, one character per byte. */
  readonly headers: Readonly<Partial<Record<string, readonly string[]>>>;
}

export interface SignedRequest extends Omit<CanonicalRequest, "path" | "payloadHash"> {
  readonly accessKeyId: string;
  readonly sessionToken: string | undefined;
  readonly time: string;
  readonly scope: string;
  readonly service: string;
  readonly signature: string;
  readonly isPresigned: boolean;
  /** The forms in which the client may have signed the path. They all name the same thing. */
  readonly paths: readonly string[];
  readonly contentSha256: string | undefined;
}

type Pair = readonly [name: string, value: string];

interface Claims {
  readonly credential: string;
  readonly signedHeaders: string;
  readonly signature: string;
  readonly time: string;
  readonly sessionToken: string | undefined;
  readonly contentSha256: string | undefined;
}

const AUTHORIZATION = /^AWS4-HMAC-SHA256 +Credential=([^,\s]+) *, *SignedHeaders=([^,\s]+) *, *Signature=([^,\s]+)$/;
const CREDENTIAL = /^([^/]+)\/((\d{8})\/[!-.0-~]{0,63}\/([a-z0-9-]{1,64})\/aws4_request)$/;
const CONTENT_SHA256 = "x-amz-content-sha256";
const SIGNATURE = "X-Amz-Signature";
const VERSION_4_ONLY =
  "The authorization mechanism you have provided is not supported. Please use AWS4-HMAC-SHA256: " +
  'in boto3, give the client Config(signature_version="s3v4")';

/** Checks all that needs no secret: the form, the time, and that every header which matters is signed. */
export function readSignedRequest(sent: SentRequest, nowMs: number): SignedRequest {
  const queryAt = sent.url.indexOf("?");
  const path = queryAt < 0 ? sent.url : sent.url.slice(0, queryAt);
  const pairs = queryAt < 0 ? [] : pairsOf(sent.url.slice(queryAt + 1));
  const isPresigned = sent.headers.authorization === undefined;
  const malformed: Problem = isPresigned ? "malformedQuery" : "malformed";
  const { credential, signedHeaders, ...claims } = isPresigned
    ? claimsInQuery(sent, pairs, nowMs)
    : claimsInHeaders(sent, pairs, nowMs);
  const [, accessKeyId = "", scope = "", day = "", service = ""] =
    CREDENTIAL.exec(credential) ??
    unproven(malformed, "the credential must be <id>/<day>/<region>/<service>/aws4_request");
  if (!claims.time.startsWith(day))
    unproven(malformed, `the credential is for ${day}, but the request is of ${claims.time}`);
  return {
    ...claims,
    accessKeyId,
    scope,
    service,
    isPresigned,
    method: sent.method,
    paths: service === "s3" ? s3PathsOf(path) : [encodePathAgain(path)],
    query: pairs
      .filter(([name]) => name !== SIGNATURE)
      .map(([name, value]) => [percentEncode(name), percentEncode(value)]),
    headers: signedHeadersOf(sent, signedHeaders.split(";")),
  };
}

function claimsInHeaders({ headers }: SentRequest, pairs: readonly Pair[], nowMs: number): Claims {
  const header = (name: string): string | undefined => headers[name]?.join(",");
  const authorization = header("authorization")!;
  if (!authorization.startsWith(`${SIGV4} `)) unproven("unsupported", VERSION_4_ONLY);
  if (pairs.some(([name]) => name === SIGNATURE)) {
    unproven("unsupported", "the request is signed both in its Authorization header and in its query; sign it once");
  }
  const [, credential = "", signedHeaders = "", signature = ""] =
    AUTHORIZATION.exec(authorization) ??
    unproven("malformed", `the Authorization header must be "${SIGV4} Credential=…, SignedHeaders=…, Signature=…"`);
  const time = header("x-amz-date") ?? timeInDateHeader(header("date"));
  checkSkew(time, nowMs);
  const sessionToken = header("x-amz-security-token");
  return { credential, signedHeaders, signature, time, sessionToken, contentSha256: header(CONTENT_SHA256) };
}

function timeInDateHeader(date = ""): string {
  const timeMs = Date.parse(date);
  return Number.isNaN(timeMs)
    ? unproven("malformed", "a signed request needs an X-Amz-Date header")
    : amzDateOf(timeMs);
}

function claimsInQuery({ headers }: SentRequest, pairs: readonly Pair[], nowMs: number): Claims {
  const optional = (name: string): string | undefined => {
    const found = pairs.filter(([other]) => other.toLowerCase() === name.toLowerCase());
    return found.length > 1 ? unproven("malformedQuery", `the URL has ${name} more than once`) : found[0]?.[1];
  };
  const required = (name: string): string =>
    optional(name) ?? unproven("malformedQuery", `a presigned URL needs ${name}`);
  if (optional("X-Amz-Algorithm") !== SIGV4) unproven("unsupported", VERSION_4_ONLY);
  const time = required("X-Amz-Date");
  checkWindow(time, required("X-Amz-Expires"), nowMs);
  return {
    credential: required("X-Amz-Credential"),
    signedHeaders: required("X-Amz-SignedHeaders"),
    signature: required(SIGNATURE),
    time,
    sessionToken: optional("X-Amz-Security-Token"),
    // The header first, since that is the one which the body is held to.
    contentSha256: headers[CONTENT_SHA256]?.join(",") ?? optional(CONTENT_SHA256),
  };
}

/** Else whoever got hold of a presigned PUT could add, say, `x-amz-copy-source`. The body's hash is signed in any case. */
function signedHeadersOf({ headers }: SentRequest, names: readonly string[]): Pair[] {
  const signed = new Set(names);
  for (const name of ["host", ...Object.keys(headers)]) {
    if ((name === "host" || name.startsWith("x-amz-")) && name !== CONTENT_SHA256 && !signed.has(name)) {
      unproven("unsignedHeader", `There were headers present in the request which were not signed: ${quote(name)}`);
    }
  }
  if (signed.size < names.length) unproven("malformed", "the signature names a header twice");
  return names.map((name) => {
    const lines = Object.hasOwn(headers, name) ? headers[name] : undefined;
    if (!lines)
      unproven("mismatch", `the header ${quote(name)} was signed, but has not arrived; a proxy may have removed it`);
    // Not `trim`, to which a byte of UTF-8 may look like a space.
    return [name, lines.map((line) => line.replace(/[ \t]+/g, " ").replace(/^ | $/g, "")).join(",")];
  });
}

/** SDKs sign an S3 path as they send it. Amazon encodes it anew, so a browser may send `(` for a signed `%28`. */
function s3PathsOf(path: string): string[] {
  const standard = /^[\w/.~-]*$/.test(path) ? path : path.split("/").map(decode).map(percentEncode).join("/");
  return standard === path ? [path] : [path, standard];
}

function pairsOf(query: string): Pair[] {
  return splitQuery(query, decode);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return unproven("unsupported", 'the URL is not percent-encoded UTF-8; send a "%" as "%25"');
  }
}
