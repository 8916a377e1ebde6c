import type { ManifestFile } from "../manifest-list.js";
import type { TableFile } from "./table-file.js";

/**
 * What one snapshot does to a branch. One that removes files or deletes rows holds only for the head from which it was
 * worked out, so `commitChange` must be given a function that works it out at each attempt.
 */
export interface Change {
  readonly operation: "append" | "overwrite" | "replace" | "delete";
  /** By default the main one. Another must exist. */
  readonly branch?: string;
  readonly added?: readonly TableFile[];
  /** Of the added files; by default the new snapshot's. A rewrite gives the one it began at, for later equality deletes. */
  readonly dataSequenceNumber?: number;
  /** Data and delete files. Position deletes that are aimed at a removed data file alone go with it. */
  readonly removed?: readonly TableFile[];
  /** The same live entries, in other manifests, from `writeManifest`. It is a "conflict" if a replaced one has gone. */
  readonly manifests?: { readonly replaced: readonly ManifestFile[]; readonly added: readonly ManifestFile[] };
  /** Recorded beside the standard counts. */
  readonly summary?: Readonly<Record<string, string>>;
}
