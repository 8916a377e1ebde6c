// When a model turns a call away.
import { SeracError } from "../base/errors.js";
import type { Purpose } from "./embedder.js";

/** For each purpose, so that a backlog of passages never turns a query away. */
export const MAX_PENDING_CALLS = 1_000;

export function tooManyCalls(purpose: Purpose, model: string): SeracError {
  return new SeracError(
    "unavailable",
    `${MAX_PENDING_CALLS} ${purpose} requests are already waiting for ${model}; try again when it has caught up`,
  );
}

export function shuttingDown(): SeracError {
  return new SeracError(
    "unavailable",
    "Serac is shutting down and its models take no more text; try again once it is back",
  );
}
