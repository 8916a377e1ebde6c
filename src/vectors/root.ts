import type { WalkTuning } from "../diskann/tuning.js";
import type { Metric } from "../kernels/metric.js";
import type { Column } from "./columns.js";

export interface IndexName {
  readonly bucket: string;
  readonly index: string;
}

/** What is fixed when an index is created. */
export interface IndexDefinition {
  readonly dimension: number;
  readonly metric: Metric;
  readonly nonFilterableFields: readonly string[];
  /** The model that made the vectors, if Serac embeds for this index. */
  readonly model?: string;
  /** The metadata field that holds a row's text. */
  readonly textField?: string;
}

/** S3 Vectors' name for when filters apply. It is kept for clients that read it; Serac always filters first. */
export type IndexMode = "CLASSIC" | "ENHANCED";

/** What an index's owner may change. */
export interface IndexAttributes {
  readonly tags: Readonly<Record<string, string>>;
  readonly mode: IndexMode;
}

export interface FileRef {
  readonly key: string;
  readonly size: number;
  readonly checksum: number;
  readonly rowCount: number;
}

export interface DataFileRef extends FileRef {
  /** A data file has at most one position delete file, which each flush that adds to it replaces. */
  readonly deletes?: FileRef;
}

export interface GraphRef {
  readonly key: string;
  readonly formatVersion: number;
  readonly tuning: WalkTuning;
}

/** A segment's rows are those of its data files, in order. */
export interface SegmentRef {
  readonly id: string;
  readonly key: string;
  readonly size: number;
  /** The length of the part that is loaded into RAM. */
  readonly residentBytes: number;
  readonly rowCount: number;
  /** The sum of its rows' weights: see `weightOf`. */
  readonly rawBytes: number;
  readonly files: readonly DataFileRef[];
  readonly graph?: GraphRef;
}

export interface LogState {
  /** The watermark: the table holds the effect of every slot up to this one. Slots count from 1. */
  readonly flushedThrough: number;
  /** Slots up to this one may have been deleted, so their names are free again. */
  readonly trimmedThrough: number;
  /** The ids of the entries just below the watermark. */
  readonly recentEntries: readonly string[];
  /** A watermark that cleanup saw, and when. The log is trimmed to it once the grace period has passed. */
  readonly trimMark?: { readonly slot: number; readonly seenAtMs: number };
}

export interface LiveRoot {
  readonly state: "live";
  readonly uuid: string;
  readonly createdAtMs: number;
  readonly definition: IndexDefinition;
  readonly attributes: IndexAttributes;
  readonly log: LogState;
  readonly metadataKey: string;
  readonly columns: readonly Column[];
  readonly segments: readonly SegmentRef[];
  /** Cleanup may have deleted any file made before this time that the root does not name. */
  readonly cleanupCutoffMs: number;
}

/** The name is free. "claimed" means that a creation is under way, which deleting the bucket must first defeat. */
export interface VacantRoot {
  readonly state: "claimed" | "dropped";
}

export type IndexRoot = LiveRoot | VacantRoot;

/** A segment's data files, each with the segment's number for its first row. */
export function placeFiles(segment: SegmentRef): { file: DataFileRef; firstRow: number }[] {
  let rowsBefore = 0;
  return segment.files.map((file) => {
    const firstRow = rowsBefore;
    rowsBefore += file.rowCount;
    return { file, firstRow };
  });
}

export function deletedRows(segment: SegmentRef): number {
  return segment.files.reduce((sum, file) => sum + (file.deletes?.rowCount ?? 0), 0);
}

export function isIncarnation(root: IndexRoot | undefined, uuid: string): root is LiveRoot {
  return root?.state === "live" && root.uuid === uuid;
}
