import type { IncomingMessage } from "node:http";

/** What a signature says it is for. It picks the routes, before the signature is checked. */
export interface SigningScope {
  readonly region: string;
  readonly service: string;
}

const SCOPE = /\/\d{8}\/([^/\s]*)\/([a-z0-9-]{1,64})\/aws4_request/;
/** Signature Version 2 states no scope, but of our services only S3 ever took it. boto3 still presigns with it. */
const VERSION_2: SigningScope = { region: "", service: "s3" };

/** From the Authorization header, or from the query of a presigned URL. */
export function signingScopeOf({ headers, url = "" }: IncomingMessage): SigningScope | undefined {
  const queryAt = url.indexOf("?");
  const query = headers.authorization !== undefined || queryAt < 0 ? null : new URLSearchParams(url.slice(queryAt));
  if (headers.authorization?.startsWith("AWS ") || query?.has("AWSAccessKeyId")) return VERSION_2;
  const [, region, service] = SCOPE.exec(headers.authorization ?? query?.get("X-Amz-Credential") ?? "") ?? [];
  return region === undefined || service === undefined ? undefined : { region, service };
}

export function isForS3(request: IncomingMessage): boolean {
  return signingScopeOf(request)?.service === "s3";
}
