// A part of the store is captured in rounds. Each notes one moment of it, and copies what that moment needs. Cleanup or a
// purge may delete some of that first. Then the next round notes a later moment, and has only the difference to copy.
//
// Whatever deletes a file first commits a state that does not need it. So a file that fails in one round, and is still
// needed by a later one, is damaged.
import { hasCode, SeracError } from "../../base/errors.js";
import { backOff } from "../../base/runtime.js";
import type { Store } from "../../storage/store.js";
import { copiedStore } from "./copied-store.js";
import type { Copier, CopierContext, Wanted } from "./copier.js";
import { inLanes } from "./in-lanes.js";
import { copyKey, type Entry } from "./manifest.js";
import type { ReadRoot } from "./roots.js";

const MAX_ROUNDS = 100;
const MAX_BACKOFF_STEP = 4;

/** The store moved on in a way that spoils the round. */
export class Overtaken extends Error {}

export interface Damage {
  readonly error: SeracError;
  /** The rest of the backup is whole without it. */
  readonly isLeaf: boolean;
}

/** What one round has copied. */
export class Capture {
  readonly entries = new Map<string, Entry>();
  /** By the object's key. */
  readonly failures = new Map<string, Damage>();
  readonly context: CopierContext;
  /** What it has so far. */
  readonly copy: Store;

  constructor(readonly copier: Copier) {
    this.context = copier.context;
    this.copy = copiedStore(this.context.place, this.context.source.url, (key) => this.entries.get(key));
  }

  async add(wanted: Wanted): Promise<void> {
    this.entries.set(wanted.key, await this.copier.copy(wanted));
  }

  /** It goes on past those that fail, so that the next round has less to do. */
  addAll(all: Iterable<Wanted> | AsyncIterable<Wanted>): Promise<void> {
    return inLanes(all, this.context.parallel, (wanted) => this.attempt(() => this.add(wanted), wanted.isLeaf));
  }

  async keep(key: string, bytes: Uint8Array): Promise<void> {
    this.entries.set(key, await this.copier.keep(key, bytes));
  }

  /** For a root that the store must have for ever. */
  async keepRoot({ key, bytes, revision }: ReadRoot<unknown>): Promise<void> {
    this.entries.set(key, { ...(await this.copier.keep(key, bytes)), revision });
  }

  /** Takes in a part that has had its own rounds. */
  include(part: Capture): void {
    for (const [key, entry] of part.entries) this.entries.set(key, entry);
    for (const [key, damage] of part.failures) this.failures.set(key, damage);
  }

  /** Undefined if the work met a missing or damaged object, which is noted. */
  async attempt<T>(work: () => Promise<T>, isLeaf = false): Promise<T | undefined> {
    try {
      return await work();
    } catch (error) {
      if (!hasCode(error, "corrupt")) throw error;
      this.failures.set(error.objectKey ?? error.message, { error, isLeaf });
      for (let cause: unknown = error; hasCode(cause, "corrupt"); cause = cause.cause) this.distrust(cause.objectKey);
      return undefined;
    }
  }

  /** `key` is an object's, or its copy's. */
  private distrust(key = ""): void {
    this.copier.forget(key);
    if (key !== copyKey({ copy: key.slice(key.lastIndexOf("/") + 1) })) return;
    for (const entry of this.entries.values()) if (copyKey(entry) === key) this.copier.forget(entry.key);
  }
}

export interface Captured<T> {
  /** Its failures are damage. */
  readonly capture: Capture;
  /** Undefined if damage cut the work short. */
  readonly result: T | undefined;
}

/** `what` names the part in errors. */
export async function inRounds<T>(
  copier: Copier,
  what: string,
  work: (capture: Capture) => Promise<T>,
): Promise<Captured<T>> {
  const failedBefore = new Set<string>();
  let obstacle = "";
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const capture = new Capture(copier);
    try {
      const result = await capture.attempt(() => work(capture));
      if ([...capture.failures.keys()].every((key) => failedBefore.has(key))) return { capture, result };
      obstacle = "its files are replaced and deleted faster than they can be copied";
    } catch (error) {
      if (!(error instanceof Overtaken)) throw error;
      obstacle = error.message;
    }
    for (const key of capture.failures.keys()) failedBefore.add(key);
    await backOff(copier.context.runtime, Math.min(round, MAX_BACKOFF_STEP));
  }
  throw new SeracError(
    "unavailable",
    `no moment of ${what} could be copied in ${MAX_ROUNDS} rounds, since ${obstacle}`,
  );
}
