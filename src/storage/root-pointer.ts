import { asBuffer, checksum } from "../base/bytes.js";
import { checkFormatVersion, corrupt, SeracError } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { backOff, type Runtime } from "../base/runtime.js";
import type { PutCondition, Store } from "./store.js";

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

/** A small JSON object that is never deleted and changes only by compare-and-swap. */
export class RootPointer<T> {
  readonly key: string;
  private readonly store: Store;
  private readonly runtime: Runtime;

  constructor(store: Store, runtime: Runtime, key: string) {
    this.store = store;
    this.runtime = runtime;
    this.key = key;
  }

  async read(): Promise<Revision<T> | undefined> {
    const object = await this.store.get(this.key);
    return object && { ...decodeRoot<T>(this.key, object.bytes), etag: object.etag };
  }

  /** Replaces `base`, or creates the root. Undefined means that another writer won and this swap will never apply. */
  async swap(base: Revision<T> | undefined, value: T): Promise<Revision<T> | undefined> {
    const id = newId(this.runtime);
    const baseRevision = base?.revision ?? 0;
    const body = {
      revision: baseRevision + 1,
      recentCommits: [...(base?.recentCommits ?? []), id].slice(-RECENT_COMMITS),
      value,
    };
    const bytes = encodeRoot(body);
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

type Body<T> = Omit<Revision<T>, "etag">;

function encodeRoot<T>(body: Body<T>): Uint8Array {
  const text = JSON.stringify(body);
  return Buffer.from(`{"formatVersion":${FORMAT_VERSION},"checksum":${checksum(Buffer.from(text))},"body":${text}}`);
}

function decodeRoot<T>(key: string, bytes: Uint8Array): Body<T> {
  let envelope: { formatVersion?: number; checksum?: number; body?: Body<T> } | null;
  try {
    envelope = JSON.parse(asBuffer(bytes).toString());
  } catch (error) {
    throw corrupt(key, "is not valid JSON", error);
  }
  if (envelope?.formatVersion === undefined) throw corrupt(key, "has no format version");
  checkFormatVersion(key, envelope.formatVersion, FORMAT_VERSION);
  if (!envelope.body || checksum(Buffer.from(JSON.stringify(envelope.body))) !== envelope.checksum) {
    throw corrupt(key, "fails its checksum");
  }
  return envelope.body;
}
