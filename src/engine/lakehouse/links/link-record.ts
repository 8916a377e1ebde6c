import type { RootPointer } from "../../../storage/root-pointer.js";
import type { IndexName } from "../../../vectors/root.js";
import type { TableSource } from "../sources/table-source.js";
import type { Binding } from "./binding.js";
import type { FlawTally } from "./flaws.js";
import type { LinkSettings, LinkStatus } from "./operations.js";

/** One incarnation of the index, and the files whose rows it holds. */
export interface Copy {
  /** Of a successor. The index that serves is known by its name. */
  readonly uuid?: string;
  readonly binding: Binding;
  /** The id of the list of those files. */
  readonly files?: string;
  /** The id of a list of files whose keys are in doubt: work on them began, and did not end. */
  readonly inDoubt?: string;
  readonly flaws: FlawTally;
  readonly duplicates: LinkStatus["duplicates"];
  /** It will never be brought up to date: its row maps are damaged, or its columns outdated. */
  readonly isAbandoned?: boolean;
}

export interface TableVersion {
  readonly tableId: string;
  readonly snapshotId?: string;
  readonly committedAtMs?: number;
}

/** All that is stored of a link beside its row maps. It changes by compare-and-swap. */
export interface LinkRecord {
  readonly name: IndexName;
  readonly source: TableSource;
  /** As they were asked for. */
  readonly settings: LinkSettings;
  readonly serving: Copy;
  /** Filled after a change of the table's columns, to take the index's place. */
  readonly building?: Copy;
  /** Counts the claims. A round pins the table after it has claimed the link, so a later round has a later snapshot. */
  readonly round: number;
  readonly claim?: { readonly id: string; readonly renewedAtMs: number };
  readonly synced?: TableVersion & { readonly round: number; readonly atMs: number };
  /** Set from the start of a round until one completes: the time of the oldest commit that is known to wait. */
  readonly behindSinceMs?: number;
  readonly texts: LinkStatus["texts"];
  readonly lastError?: { readonly message: string; readonly atMs: number };
  /** An unlink has begun, and any node may finish it. */
  readonly isEnded?: boolean;
}

export type LinkPointer = RootPointer<LinkRecord>;

export function emptyCopy(binding: Binding, uuid?: string): Copy {
  return { uuid, binding, flaws: { counts: {}, samples: [] }, duplicates: { rows: 0, keys: [] } };
}
