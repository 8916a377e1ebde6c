import type { Store } from "../../storage/store.js";
import type { Entry, Manifest } from "./manifest.js";
import type { Patience } from "./patient-store.js";

export interface RestoreContext extends Patience {
  readonly manifest: Manifest;
  /** By the object's key. */
  readonly entries: ReadonlyMap<string, Entry>;
  /** Where the backup lies. */
  readonly place: Store;
  /** The store as the backup has it. */
  readonly backup: Store;
  /** The one that is being filled. */
  readonly store: Store;
  readonly parallel: number;
  /** Counts an object of the backup as done. */
  done(key: string): void;
}
