// A delete summary, little-endian: "SRDL"  u32 version  then a u32 for each deleted place. The root has its checksum.
import { asBuffer } from "../../base/bytes.js";
import { checkFormatVersion, hasCode } from "../../base/errors.js";
import { reportDamage } from "../../base/incidents.js";
import type { ObjectCache } from "../../storage/range-reader.js";
import { readPositionDeletes } from "../../tables/position-deletes.js";
import { type FileRef, placeFiles, type SegmentRef } from "../root.js";
import { readCheckedRanges } from "./checked-reads.js";

const MAGIC = "SRDL";
const FORMAT_VERSION = 1;
const HEADER_BYTES = 8;

/** The places in a segment that the table's position deletes name. */
export async function readDeletedPlaces(cache: ObjectCache, segment: SegmentRef): Promise<number[]> {
  const { deleteSummary } = segment;
  try {
    if (deleteSummary) return decodeDeleteSummary(deleteSummary.key, await readWhole(cache, deleteSummary));
  } catch (error) {
    // It is only a copy, and is not kept for old snapshots.
    if (!hasCode(error, "corrupt")) throw error;
    reportDamage(error);
  }
  const perFile = placeFiles(segment).map(async ({ file: { deletes }, firstPlace }) => {
    if (!deletes) return [];
    const positions = await readPositionDeletes(await readWhole(cache, deletes), deletes.key);
    return Array.from(positions, (position) => firstPlace + position);
  });
  return (await Promise.all(perFile)).flat();
}

async function readWhole(cache: ObjectCache, { key, size, checksum }: FileRef): Promise<Uint8Array> {
  return (await readCheckedRanges(cache.reader(key, size), [{ offset: 0, length: size, checksum }]))[0]!;
}

export function encodeDeleteSummary(places: Uint32Array): Uint8Array {
  const bytes = Buffer.alloc(HEADER_BYTES + places.byteLength);
  bytes.write(MAGIC);
  bytes.writeUInt32LE(FORMAT_VERSION, 4);
  asBuffer(places).copy(bytes, HEADER_BYTES);
  return bytes;
}

function decodeDeleteSummary(key: string, bytes: Uint8Array): number[] {
  checkFormatVersion(key, asBuffer(bytes).readUInt32LE(4), FORMAT_VERSION);
  return Array.from(new Uint32Array(new Uint8Array(bytes.subarray(HEADER_BYTES)).buffer));
}
