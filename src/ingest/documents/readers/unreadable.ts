// How a reader gives up. `readDocument` turns the error into its result.
import { MIB } from "../../../base/bytes.js";
import type { Unindexed } from "../document.js";
import { DOCUMENT_LIMITS } from "../limits.js";

export class Unreadable extends Error {
  readonly state: Unindexed["state"];

  constructor(state: Unindexed["state"], reason: string) {
    super(reason);
    this.state = state;
  }
}

export function skip(reason: string): never {
  throw new Unreadable("skipped", reason);
}

export function fail(reason: string): never {
  throw new Unreadable("failed", reason);
}

export function skipLongText(): never {
  skip(`too large: its text is over the limit of ${DOCUMENT_LIMITS.textLength} characters; split it`);
}

export function skipLargeExpansion(): never {
  skip(`too large: it expands past the limit of ${DOCUMENT_LIMITS.expandedBytes / MIB} MiB; split it`);
}
