import { RootPointer } from "../../../storage/root-pointer.js";
import { linkKey } from "../../../vectors/layout.js";
import type { LakehouseContext } from "../context.js";
import type { Sources } from "../sources/sources.js";
import { LinkData } from "./link-data.js";
import type { LinkPointer } from "./link-record.js";
import { RowMaps } from "./row-map.js";

/** What bounds a round's memory, and the work that a crash can lose. */
export interface LinkTuning {
  /** Of a row map. */
  readonly partRows: number;
  /** How many rows of the maps are compared at once. */
  readonly shareRows: number;
  /** Files that were only appended are taken in steps of about so many rows, each recorded as it ends. */
  readonly stepRows: number;
  /** Of one entry in the index's log. */
  readonly batchRows: number;
  /** How long the other nodes leave a link to one that has stopped renewing its claim. */
  readonly leaseMs: number;
}

export const DEFAULT_TUNING: LinkTuning = {
  partRows: 65_536,
  shareRows: 262_144,
  stepRows: 262_144,
  batchRows: 2048,
  leaseMs: 30_000,
};

export interface LinkContext extends Pick<LakehouseContext, "vectors" | "access" | "models"> {
  readonly sources: Pick<Sources, "read">;
  readonly tuning: LinkTuning;
}

/** The way to all that is stored of one link. */
export interface Link extends LinkContext {
  readonly id: string;
  readonly pointer: LinkPointer;
  readonly data: LinkData;
  readonly maps: RowMaps;
}

export function linkOf(context: LinkContext, id: string): Link {
  const { vectors, tuning } = context;
  const data = new LinkData(vectors, id);
  const pointer: LinkPointer = new RootPointer(vectors.store, vectors.runtime, linkKey(id), { mayBeDeleted: true });
  return { ...context, id, pointer, data, maps: new RowMaps(data, tuning.partRows) };
}
