// AWS Signature Version 4 for a GET, as the Iceberg endpoints of Glue and S3 Tables ask for it.
import { createHash, createHmac } from "node:crypto";
import type { S3Credentials } from "./definition.js";

export interface Signer {
  readonly service: string;
  readonly region: string;
  readonly credentials: S3Credentials;
  readonly nowMs: number;
}

const sha256 = (text: string): string => createHash("sha256").update(text).digest("hex");
const hmac = (key: string | Buffer, text: string): Buffer => createHmac("sha256", key).update(text).digest();

/** Leaves only RFC 3986's unreserved characters as they are. */
export function percentEncode(text: string): string {
  return encodeURIComponent(text.toWellFormed()).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** The headers to add. `fetch` sends the host by itself. */
export function signGet(address: string, { service, region, credentials, nowMs }: Signer): Record<string, string> {
  const url = new URL(address);
  const time = new Date(nowMs).toISOString().replace(/[-:]|\.\d+/g, "");
  const headers = {
    "x-amz-content-sha256": sha256(""),
    "x-amz-date": time,
    ...(credentials.sessionToken && { "x-amz-security-token": credentials.sessionToken }),
  };
  const signed = Object.entries({ host: url.host, ...headers });
  const names = signed.map(([name]) => name).join(";");
  const request = [
    "GET",
    // Every service but S3 has the path encoded a second time.
    url.pathname.split("/").map(percentEncode).join("/"),
    [...url.searchParams]
      .map((pair) => pair.map(percentEncode).join("="))
      .sort()
      .join("&"),
    signed.map(([name, value]) => `${name}:${value}\n`).join(""),
    names,
    sha256(""),
  ].join("\n");
  const scope = [time.slice(0, 8), region, service, "aws4_request"];
  const key = scope.reduce<string | Buffer>(hmac, `AWS4${credentials.secretAccessKey}`);
  const signature = hmac(key, ["AWS4-HMAC-SHA256", time, scope.join("/"), sha256(request)].join("\n")).toString("hex");
  return {
    ...headers,
    authorization: `AWS4-HMAC-SHA256 Credential=${credentials.accessKeyId}/${scope.join("/")}, SignedHeaders=${names}, Signature=${signature}`,
  };
}
