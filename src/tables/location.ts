import { SeracError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import type { Store } from "../storage/store.js";
import type { TableMetadata } from "./table-metadata.js";

export interface TableContext {
  readonly store: Pick<Store, "url" | "get" | "put">;
  readonly runtime: Runtime;
  /** Every key of the table begins with this and a slash. */
  readonly prefix: string;
}

/**
 * The path by which manifests and position deletes name a key. It begins with the location that the table recorded,
 * wherever the store is now, so that a store that was moved still opens and its paths still agree with each other.
 */
export function pathOf(metadata: TableMetadata, { prefix }: TableContext, key: string): string {
  if (!key.startsWith(`${prefix}/`)) {
    throw new SeracError("invalid", `key "${key}" is outside the table at "${prefix}"`);
  }
  return metadata.location + key.slice(prefix.length);
}

/** The inverse of `pathOf`. */
export function keyOf({ location }: TableMetadata, { prefix }: TableContext, path: string): string {
  if (!path.startsWith(`${location}/`)) {
    throw new SeracError("unsupported", `the table at "${location}" names "${path}", which is outside its location`);
  }
  return prefix + path.slice(location.length);
}
