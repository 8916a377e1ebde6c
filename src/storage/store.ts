import pLimit from "p-limit";

/** Bytes `offset` to `offset + length - 1`. */
export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

export interface StoredObject {
  /** The caller may keep these bytes, and must not change them. */
  readonly bytes: Uint8Array;
  /** An opaque version for `ifMatch`, and no checksum. Only a whole-object get promises one. */
  readonly etag: string;
}

export type PutCondition = { readonly ifAbsent: true } | { readonly ifMatch: string };

/** After "unknown" the write may have been applied, or may yet be: read the object back to find out. */
export type PutOutcome =
  | { readonly outcome: "written"; readonly etag: string }
  | { readonly outcome: "refused" }
  | { readonly outcome: "unknown"; readonly cause: unknown };

export interface ListedObject {
  readonly key: string;
  readonly size: number;
  /** By the store's clock. A listing has it only `withTimes`. */
  readonly modifiedAtMs?: number;
}

export interface ListPage {
  /** In the byte order of their UTF-8 keys. */
  readonly objects: readonly ListedObject[];
  /** Whether keys follow the last one of this page. */
  readonly truncated: boolean;
}

export interface ListOptions {
  /** Start after this key. */
  readonly after?: string;
  /** At most 1,000, which is the default. */
  readonly limit?: number;
  readonly withTimes?: boolean;
}

/**
 * An object store with strong read-after-write consistency. A write that returns is durable.
 *
 * A failure that may pass (throttling, a network fault) throws a SeracError with code "unavailable".
 */
export interface Store {
  /** Where other engines find the objects: `${url}/${key}`. No trailing slash. */
  readonly url: string;

  /**
   * Undefined if there is no such object. A range that passes the end is cut short.
   *
   * `into` is as long as the range. A store may put the bytes there and return a view of them, to spare the memory of a
   * copy. It writes nothing there once the call has settled.
   */
  get(key: string, range?: ByteRange, into?: Uint8Array): Promise<StoredObject | undefined>;

  /** An object's size and time, without its bytes. */
  head(key: string): Promise<ListedObject | undefined>;

  /** Writes an object of any size atomically, in parts if it is large or arrives as a stream. */
  put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void>;

  /**
   * Writes only if the condition holds. It throws only when the write surely was not applied, and is never
   * repeated behind the caller's back after an attempt that may have landed.
   */
  putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome>;

  list(prefix: string, options?: ListOptions): Promise<ListPage>;

  /** Deleting an absent object is no error. */
  delete(key: string): Promise<void>;

  /** The file that holds an object's bytes, for stores on this machine's disk. It need not exist. */
  localPath?(key: string): string;

  /**
   * For stores on this machine's disk: a test, in one system call, of whether a `get` would now find nothing. False
   * means: use `get`. No other key may ever have had this one as a folder.
   */
  absenceTest?(key: string): () => boolean;

  close(): Promise<void>;
}

/** Every object under a prefix, page by page. */
export async function* listAll(
  store: Store,
  prefix: string,
  after?: string,
  withTimes?: boolean,
): AsyncGenerator<ListedObject> {
  for (;;) {
    const page = await store.list(prefix, { after, withTimes });
    yield* page.objects;
    if (!page.truncated) return;
    after = page.objects.at(-1)?.key;
  }
}

const PARALLEL_DELETES = 16;

export async function deleteUnder(store: Store, prefix: string, shouldDelete: (key: string) => boolean): Promise<void> {
  const keys: string[] = [];
  for await (const { key } of listAll(store, prefix)) if (shouldDelete(key)) keys.push(key);
  await pLimit(PARALLEL_DELETES).map(keys, (key) => store.delete(key));
}
