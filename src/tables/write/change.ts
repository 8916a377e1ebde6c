import type { ManifestFile } from "../manifest-list.js";
import type { Snapshot } from "../table-metadata.js";
import type { TableFile } from "./table-file.js";

/** What one snapshot does to a branch. */
export interface Change {
  readonly operation: "append" | "overwrite" | "replace" | "delete";
  /** By default the main one. Another must exist. */
  readonly branch?: string;
  readonly added?: readonly TableFile[];
  /** Of the added files; by default the new snapshot's. A rewrite gives that of `basedOn`, for later equality deletes. */
  readonly dataSequenceNumber?: number;
  /** Data and delete files. Position deletes that are aimed at a removed data file alone go with it. */
  readonly removed?: readonly TableFile[];
  /**
   * The snapshot from which the change was worked out; by default the branch's head at each attempt. It is a "conflict"
   * if, since then, a file that the change removes or deletes from has gone, or a removed file's deletes have changed.
   */
  readonly basedOn?: Snapshot;
  /** The same live entries, in other manifests, from `writeManifest`. It is a "conflict" if a replaced one has gone. */
  readonly manifests?: { readonly replaced: readonly ManifestFile[]; readonly added: readonly ManifestFile[] };
  /** Recorded beside the standard counts. */
  readonly summary?: Readonly<Record<string, string>>;
}
