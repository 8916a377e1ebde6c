import type { IncomingMessage } from "node:http";

const MAX_LENGTH = 256;
/** A query may hold a signature or a condition, also where a client has encoded or lost its question mark. */
const QUERY = /[?#&;]|%3f|%26/i;

/** A request's path as it may be written down. A URL in absolute form may hold a password, and gives none. */
export function loggedPathOf({ url = "", originalUrl = url }: IncomingMessage & { originalUrl?: string }): string {
  return originalUrl.startsWith("/") ? originalUrl.slice(0, MAX_LENGTH).split(QUERY, 1)[0]! : "";
}
