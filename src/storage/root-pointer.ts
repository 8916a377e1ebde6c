import { corrupt, SeracError } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { backOff, type Runtime } from "../base/runtime.js";
import { decodeCheckedJson, encodeCheckedJson } from "./checked-json.js";
import { type PutCondition, type Store, type StoredObject } from "./store.js";
import { witnessKey, writeWitness } from "./witness.js";

/** One state of a root. */
export interface Revision<T> {
  readonly value: T;
  /** Grows by one with each swap, so no two states have the same bytes, nor the same ETag. */
  readonly revision: number;
  /** The ids of the latest swaps, by which a writer that lost a reply learns whether it won. */
  readonly recentCommits: readonly string[];
  readonly etag: string;
}

const FORMAT_VERSION = 1;
const RECENT_COMMITS = 32;
const MAX_RESOLVE_ATTEMPTS = 8;
const MAX_UPDATE_ATTEMPTS = 32;

export function lostRoot(key: string): SeracError {
  return corrupt(key, 'is missing, though it was made and is never deleted; "serac verify" says what to do');
}

export function decodeRoot<T>(key: string, bytes: Uint8Array): Omit<Revision<T>, "etag"> {
  return decodeCheckedJson(key, FORMAT_VERSION, bytes);
}

/** A small JSON object that is never deleted and changes only by compare-and-swap. */
export class RootPointer<T> {
  readonly key: string;
  private readonly store: Store;
  private readonly runtime: Runtime;
  private readonly hasWitness: boolean;

  /** One that `mayBeDeleted` has no witness, so its loss is for its owner to notice. */
  constructor(store: Store, runtime: Runtime, key: string, { mayBeDeleted = false } = {}) {
    this.hasWitness = !mayBeDeleted;
    this.store = store;
    this.runtime = runtime;
    this.key = key;
  }

  /** Undefined if it was never made. One that the store has lost is "corrupt". */
  async read(): Promise<Revision<T> | undefined> {
    const object = (await this.store.get(this.key)) ?? (await this.readIfWitnessed());
    return object && { ...decodeRoot<T>(this.key, object.bytes), etag: object.etag };
  }

  /** Replaces `base`, or creates the root. Undefined means that another writer won and this swap will never apply. */
  async swap(base: Revision<T> | undefined, value: T): Promise<Revision<T> | undefined> {
    const latest = await this.replace(base, value);
    // The swap stands without it, and a repair writes a witness that is missing.
    if (latest && !base && this.hasWitness) await writeWitness(this.store, this.key).catch(() => {});
    return latest;
  }

  /** The root may have been made since it was found absent. */
  private async readIfWitnessed(): Promise<StoredObject | undefined> {
    if (!this.hasWitness || !(await this.store.get(witnessKey(this.key)))) return undefined;
    const object = await this.store.get(this.key);
    if (!object) throw lostRoot(this.key);
    return object;
  }

  private async replace(base: Revision<T> | undefined, value: T): Promise<Revision<T> | undefined> {
    const id = newId(this.runtime);
    const baseRevision = base?.revision ?? 0;
    const body = {
      revision: baseRevision + 1,
      recentCommits: [...(base?.recentCommits ?? []), id].slice(-RECENT_COMMITS),
      value,
    };
    const bytes = encodeCheckedJson(this.key, FORMAT_VERSION, body);
    const condition: PutCondition = base ? { ifMatch: base.etag } : { ifAbsent: true };

    const first = await this.store.putIf(this.key, bytes, condition);
    if (first.outcome === "written") return { ...body, etag: first.etag };
    if (first.outcome === "refused") return undefined;

    let { cause } = first;
    for (let attempt = 0; attempt < MAX_RESOLVE_ATTEMPTS; attempt++) {
      try {
        const current = await this.read();
        if (current?.recentCommits.includes(id)) return current;
        const swapsSince = (current?.revision ?? 0) - baseRevision;
        if (swapsSince > RECENT_COMMITS) break;
        if (swapsSince > 0) return undefined;
        // The first attempt may still be on its way. These are the same bytes, so it does not matter which lands.
        const again = await this.store.putIf(this.key, bytes, condition);
        if (again.outcome === "written") return { ...body, etag: again.etag };
      } catch (error) {
        cause = error;
      }
      await backOff(this.runtime, attempt);
    }
    throw new SeracError("unknown_outcome", `cannot tell whether "${this.key}" was changed; read it to find out`, {
      cause,
    });
  }

  /**
   * Applies `change` to the latest state, again for as long as other writers get in between. `change` returns
   * undefined to leave the root as it is. The result is a state that includes the change, if one was made.
   */
  async update(
    change: (base: Revision<T> | undefined) => Promise<T | undefined> | T | undefined,
  ): Promise<{ changed: boolean; latest: Revision<T> | undefined }> {
    for (let attempt = 0; attempt < MAX_UPDATE_ATTEMPTS; attempt++) {
      const base = await this.read();
      const value = await change(base);
      if (value === undefined) return { changed: false, latest: base };
      const latest = await this.swap(base, value);
      if (latest) return { changed: true, latest };
      await backOff(this.runtime, Math.min(attempt, 4));
    }
    throw new SeracError("unavailable", `too many writers are changing "${this.key}"; try again`);
  }
}
