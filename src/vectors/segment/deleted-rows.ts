import type { ObjectCache } from "../../storage/range-reader.js";
import { readPositionDeletes } from "../../tables/position-deletes.js";
import { placeFiles, type SegmentRef } from "../root.js";
import { readCheckedRanges } from "./checked-reads.js";

/** The rows of a segment that the table's position deletes name. */
export async function readDeletedRows(cache: ObjectCache, segment: SegmentRef): Promise<number[]> {
  const perFile = placeFiles(segment).map(async ({ file: { deletes }, firstRow }) => {
    if (!deletes) return [];
    const whole = { offset: 0, length: deletes.size, checksum: deletes.checksum };
    const [bytes] = await readCheckedRanges(cache.reader(deletes.key, deletes.size), [whole]);
    return Array.from(await readPositionDeletes(bytes!, deletes.key), (position) => firstRow + position);
  });
  return (await Promise.all(perFile)).flat();
}
