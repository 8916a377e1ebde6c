import { isUtf8 } from "node:buffer";
import { quote } from "../../base/errors.js";
import { MAX_PAGE } from "../../objects/limits.js";
import type { Listing } from "../../objects/requests.js";
import { choiceIn, countIn, type S3Request } from "./request.js";
import { fail } from "./s3-error.js";
import type { XmlContent } from "./write-xml.js";

export const KEY_PAGE_PARAMETERS = ["prefix", "delimiter", "encoding-type"];
const TOKEN_MARK = "1";

/** What the listings of objects, versions and uploads have in common. */
export interface KeyPage {
  readonly request: { bucket: string; prefix: string; delimiter: string | undefined; limit: number };
  /** A key or a piece of one, as the client asked to have it. */
  encode(text: string | undefined): string | undefined;
  elements(listing: Listing<unknown>): XmlContent;
}

export function keyPageIn({ bucket, query }: S3Request, limitName: string): KeyPage {
  const encoding = choiceIn(query, "encoding-type", ["url"]);
  const request = {
    bucket,
    prefix: query.get("prefix") ?? "",
    delimiter: query.get("delimiter") || undefined,
    limit: pageSizeIn(query, limitName),
  };
  const encode: KeyPage["encode"] = (text) => (encoding && text ? encodeKey(text) : text);
  return {
    request,
    encode,
    elements: ({ commonPrefixes, next }) => ({
      Prefix: encode(request.prefix),
      Delimiter: encode(request.delimiter),
      EncodingType: encoding,
      IsTruncated: next !== undefined,
      CommonPrefixes: commonPrefixes.map((prefix) => ({ Prefix: encode(prefix) })),
    }),
  };
}

export function pageSizeIn(values: ReadonlyMap<string, string>, name: string): number {
  return Math.min(countIn(values, name) ?? MAX_PAGE, MAX_PAGE);
}

export function encodeKey(key: string): string {
  return encodeURIComponent(key).replaceAll("%2F", "/");
}

export function tokenAfter(name: string): string {
  return TOKEN_MARK + Buffer.from(name).toString("base64url");
}

/** The name that the request's continuation token goes on from. */
export function continuationIn({ query }: S3Request): string | undefined {
  const token = query.get("continuation-token");
  if (!token) return undefined;
  const bytes = Buffer.from(token.slice(TOKEN_MARK.length), "base64url");
  if (isUtf8(bytes) && tokenAfter(bytes.toString()) === token) return bytes.toString();
  return fail("InvalidArgument", `the continuation token ${quote(token)} is not from a listing; start again`);
}
