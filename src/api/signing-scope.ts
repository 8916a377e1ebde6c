import type { IncomingMessage } from "node:http";

/** What a SigV4 signature says it is for. The signature itself is not checked. */
export interface SigningScope {
  readonly region: string;
  readonly service: string;
}

const SCOPE = /\/\d{8}\/([^/\s]*)\/([a-z0-9-]{1,64})\/aws4_request/;

/** From the Authorization header, or from the query of a presigned URL. */
export function signingScopeOf({ headers, url = "" }: IncomingMessage): SigningScope | undefined {
  const queryAt = url.indexOf("?");
  const credential =
    headers.authorization ?? (queryAt < 0 ? null : new URLSearchParams(url.slice(queryAt)).get("X-Amz-Credential"));
  const [, region, service] = SCOPE.exec(credential ?? "") ?? [];
  return region === undefined || service === undefined ? undefined : { region, service };
}
