// AWS Signature Version 4 for a GET, as the Iceberg endpoints of Glue and S3 Tables ask for it.
import {
  EMPTY_SHA256,
  encodePathAgain,
  hashOfRequest,
  percentEncode,
  signingKeyOf,
  signLines,
  SIGV4,
} from "../../base/sigv4.js";
import type { S3Credentials } from "./definition.js";

export interface Signer {
  readonly service: string;
  readonly region: string;
  readonly credentials: S3Credentials;
  readonly nowMs: number;
}

/** The headers to add. `fetch` sends the host by itself. */
export function signGet(address: string, { service, region, credentials, nowMs }: Signer): Record<string, string> {
  const url = new URL(address);
  const time = new Date(nowMs).toISOString().replace(/[-:]|\.\d+/g, "");
  const headers = {
    "x-amz-content-sha256": EMPTY_SHA256,
    "x-amz-date": time,
    ...(credentials.sessionToken && { "x-amz-security-token": credentials.sessionToken }),
  };
  const signed = Object.entries({ host: url.host, ...headers });
  const hash = hashOfRequest({
    method: "GET",
    path: encodePathAgain(url.pathname),
    query: [...url.searchParams].map(([name, value]) => [percentEncode(name), percentEncode(value)]),
    headers: signed,
    payloadHash: EMPTY_SHA256,
  });
  const scope = `${time.slice(0, 8)}/${region}/${service}/aws4_request`;
  const signature = signLines(signingKeyOf(credentials.secretAccessKey, scope), SIGV4, time, scope, hash);
  const names = signed.map(([name]) => name).join(";");
  return {
    ...headers,
    authorization: `${SIGV4} Credential=${credentials.accessKeyId}/${scope}, SignedHeaders=${names}, Signature=${signature}`,
  };
}
