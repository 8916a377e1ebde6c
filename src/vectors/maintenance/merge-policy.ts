import { mergeBytes, mergeRoom } from "../build/memory.js";
import { deletedRows, type SegmentRef } from "../root.js";
import type { VectorSettings } from "../settings.js";

/** Each tier's segments are about this many times the size of the last's. */
const TIER_RATIO = 4;
const SMALLEST_TIER_ROWS = 1024;
/** At rest, a segment is rewritten once the smaller ones and its deleted rows come to this share of it. */
const SETTLED_SHARE = 1 / 8;

/** How much disorder is put up with. */
export interface Patience {
  /** A tier is merged when it has this many segments. */
  readonly fanIn: number;
  /** A segment is rewritten when this share of its rows is deleted. */
  readonly deletedShare: number;
}

const USUAL: Patience = { fanIn: TIER_RATIO, deletedShare: 0.2 };
/** What a bulk load merges is merged again when it ends. */
export const WHILE_LOADING: Patience = { fanIn: 64, deletedShare: 0.5 };

export interface Caps extends Pick<VectorSettings, "maxSegmentBytes" | "maxSegmentRows" | "buildMemoryBytes"> {
  readonly dimension: number;
}

const liveRows = (segment: SegmentRef): number => segment.rowCount - deletedRows(segment);
const isWorn = (segment: SegmentRef, { deletedShare }: Patience): boolean =>
  deletedRows(segment) >= segment.rowCount * deletedShare;

/** Adds up a size of some segments, less the share of their deleted rows. */
export function liveSum(segments: readonly SegmentRef[], sizeOf: (segment: SegmentRef) => number): number {
  return segments.reduce((sum, segment) => sum + (sizeOf(segment) * liveRows(segment)) / segment.rowCount, 0);
}

/** How much of the largest allowed segment its live rows would fill. */
function fullness(segment: SegmentRef, caps: Caps): number {
  return liveSum([segment], ({ rowCount, rawBytes }) =>
    Math.max(
      rowCount / caps.maxSegmentRows,
      rawBytes / caps.maxSegmentBytes,
      mergeBytes(segment, caps.dimension) / mergeRoom(caps),
    ),
  );
}

function tierOf(segment: SegmentRef): number {
  return Math.max(0, Math.ceil(Math.log(liveRows(segment) / SMALLEST_TIER_ROWS) / Math.log(TIER_RATIO)));
}

/** Splits segments, smallest first, into groups that each fit one segment. */
function pack(segments: readonly SegmentRef[], caps: Caps): SegmentRef[][] {
  const groups: SegmentRef[][] = [];
  let room = -1;
  for (const segment of segments.toSorted((a, b) => fullness(a, caps) - fullness(b, caps))) {
    if (fullness(segment, caps) > room) {
      groups.push([]);
      room = 1;
    }
    groups.at(-1)!.push(segment);
    room -= fullness(segment, caps);
  }
  return groups;
}

/** The next segments to merge in the background, so that a row is rewritten about once for each tier. */
export function chooseMerge(segments: readonly SegmentRef[], caps: Caps, patience = USUAL): SegmentRef[] | undefined {
  const mergeable = segments.filter((segment) => fullness(segment, caps) <= 1 / 2);
  for (const tier of [...new Set(mergeable.map(tierOf))].sort((a, b) => a - b)) {
    const peers = mergeable.filter((segment) => tierOf(segment) === tier);
    if (peers.length >= patience.fanIn) return pack(peers, caps)[0];
  }
  const worn = segments.find((segment) => isWorn(segment, patience));
  return worn && [worn];
}

/** The next merge for an index at rest, which leaves most rows in one segment. A query pays for each that it visits. */
export function chooseSettling(segments: readonly SegmentRef[], caps: Caps): SegmentRef[] | undefined {
  for (const group of pack(segments, caps)) {
    let [count, smallerRows] = [0, 0];
    for (const [at, segment] of group.entries()) {
      const rows = liveRows(segment);
      const isOutweighed = smallerRows + deletedRows(segment) >= rows * SETTLED_SHARE;
      smallerRows += rows;
      if (isOutweighed && smallerRows > SMALLEST_TIER_ROWS) count = at + 1;
    }
    if (count > 0) return group.slice(0, count);
  }
  return undefined;
}

/** The merges that leave the fewest segments. A large segment is not rewritten for a few deletes. */
export function chooseFullMerges(segments: readonly SegmentRef[], caps: Caps): SegmentRef[][] {
  return pack(segments, caps).filter((group) => group.length > 1 || isWorn(group[0]!, USUAL));
}
