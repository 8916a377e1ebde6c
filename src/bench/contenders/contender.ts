import type { Metric } from "../../kernels/metric.js";
import type { VectorFile } from "../data/dataset.js";
import type { PeerName } from "../peers/peers.js";

export const TOP_K = 10;

export type ContenderName = "serac" | PeerName;

/** Named as the contender names them. */
export type Settings = Readonly<Record<string, number | string>>;

/** An index to build. */
export interface IndexSpec {
  readonly contender: ContenderName;
  readonly options: Settings;
  readonly rows: VectorFile;
  readonly metric: Metric;
}

/** An index is built in one process and served in others. Its folder is all that they share. */
export interface PlacedIndex extends IndexSpec {
  readonly folder: string;
  /** Where the peer is installed. */
  readonly library: string;
}

/** A library under test. */
export interface Contender {
  /** Only the work passed to `timed` counts as build time. */
  build(index: PlacedIndex, timed: Timed): Promise<BuildNotes>;
  open(index: PlacedIndex): Promise<Searcher>;
}

export interface BuildNotes {
  readonly remark?: string;
  /** The stored bytes that only keep history, and go when it expires. */
  readonly expiringBytes?: number;
}

export type Timed = (work: () => unknown) => Promise<void>;

/** Finds the rows nearest to a query, given by its number. */
export type Search = (query: number) => number[] | Promise<number[]>;

export interface Searcher {
  /** Does all that need not be timed. With `oneIn`, each query searches only its own group of the rows. */
  prepare(queries: readonly Float32Array[], settings: Settings, oneIn: number | undefined): Search;
  /** Made of the store so far. */
  requests?(): StoreRequests;
}

/** In S3's two classes of price. */
export interface StoreRequests {
  readonly gets: number;
  readonly putsAndLists: number;
}

export function describeSettings(settings: Settings): string {
  return Object.entries(settings)
    .map(([name, value]) => `${name} ${value}`)
    .join(", ");
}
