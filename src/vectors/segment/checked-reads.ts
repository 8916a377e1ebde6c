import { checksum } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import { currentMeter } from "../../storage/meter.js";
import type { RangeReader } from "../../storage/range-reader.js";
import type { ByteRange } from "../../storage/store.js";
import type { CheckedRange } from "./segment-format.js";

/** A reader's `tryRead`, counted for `explain`. The caller checks the bytes. */
export function tryRead(reader: RangeReader, offset: number, length: number, target: Uint8Array, at: number): boolean {
  if (!reader.tryRead(offset, length, target, at)) return false;
  const meter = currentMeter();
  if (meter) meter.diskBytes += length;
  return true;
}

/** Reads ranges and checks each. A bad one may be the cache's fault, so it is fetched again before the store is blamed. */
export async function readChecked(
  reader: RangeReader,
  ranges: readonly ByteRange[],
  isSound: (bytes: Uint8Array, i: number) => boolean,
): Promise<Uint8Array[]> {
  const meter = currentMeter();
  if (meter) for (const { offset, length } of ranges) if (reader.isLocal(offset, length)) meter.diskBytes += length;
  const pieces = await reader.read(ranges);
  const suspects = [...ranges.keys()].filter((i) => !isSound(pieces[i]!, i));
  if (suspects.length === 0) return pieces;

  for (const i of suspects) reader.forget(ranges[i]!);
  const fresh = await reader.read(suspects.map((i) => ranges[i]!));
  for (const [at, i] of suspects.entries()) {
    pieces[i] = fresh[at]!;
    if (isSound(pieces[i], i)) continue;
    reader.forget(ranges[i]!);
    throw corrupt(reader.key, `fails its checksum in the ${ranges[i]!.length} bytes from ${ranges[i]!.offset}`);
  }
  return pieces;
}

export function readCheckedRanges(reader: RangeReader, ranges: readonly CheckedRange[]): Promise<Uint8Array[]> {
  return readChecked(reader, ranges, (bytes, i) => checksum(bytes) === ranges[i]!.checksum);
}
