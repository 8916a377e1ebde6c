import { deletedRows, type SegmentRef } from "../root.js";
import type { VectorSettings } from "../settings.js";

/** A tier is merged when it has this many segments; each tier's are about this many times the size of the last's. */
const FAN_IN = 4;
const SMALLEST_TIER_ROWS = 1024;
/** A segment is rewritten when this share of its rows is deleted. */
const DELETED_SHARE = 0.2;

type Caps = Pick<VectorSettings, "maxSegmentBytes" | "maxSegmentRows">;

const liveRows = (segment: SegmentRef): number => segment.rowCount - deletedRows(segment);
const isWorn = (segment: SegmentRef): boolean => deletedRows(segment) >= segment.rowCount * DELETED_SHARE;

/** How much of the largest allowed segment its live rows would fill. */
function fullness(segment: SegmentRef, caps: Caps): number {
  const rows = liveRows(segment);
  return Math.max(rows / caps.maxSegmentRows, (segment.rawBytes * rows) / segment.rowCount / caps.maxSegmentBytes);
}

function tierOf(segment: SegmentRef): number {
  return Math.max(0, Math.ceil(Math.log(liveRows(segment) / SMALLEST_TIER_ROWS) / Math.log(FAN_IN)));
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
export function chooseMerge(segments: readonly SegmentRef[], caps: Caps): SegmentRef[] | undefined {
  const mergeable = segments.filter((segment) => fullness(segment, caps) <= 1 / 2);
  for (const tier of [...new Set(mergeable.map(tierOf))].sort((a, b) => a - b)) {
    const peers = mergeable.filter((segment) => tierOf(segment) === tier);
    if (peers.length >= FAN_IN) return pack(peers, caps)[0];
  }
  const worn = segments.find(isWorn);
  return worn && [worn];
}

/** The merges that leave the fewest segments. A large segment is not rewritten for a few deletes. */
export function chooseFullMerges(segments: readonly SegmentRef[], caps: Caps): SegmentRef[][] {
  return pack(segments, caps).filter((group) => group.length > 1 || isWorn(group[0]!));
}
