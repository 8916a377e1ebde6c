import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { factsOf } from "./request-facts.js";

export const REQUEST_ID_HEADER = "x-request-id";
/** Wide enough for the ids of proxies and tracers, and safe as it is in a header, in XML and on a terminal. */
const WELL_FORMED = /^[\w.:=+/-]{1,128}$/;

/** The caller's own, if that is well formed. */
export function requestIdOf(request: IncomingMessage): string {
  const given = request.headers[REQUEST_ID_HEADER];
  return (factsOf(request).requestId ??= typeof given === "string" && WELL_FORMED.test(given) ? given : randomUUID());
}

/** All that a caller hears of a bug. */
export function internalMessage(requestId: string | undefined): string {
  return `Serac failed unexpectedly; its log has the cause${requestId ? ` under request id ${requestId}` : ""}`;
}
