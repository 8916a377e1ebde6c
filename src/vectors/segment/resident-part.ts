import { allEnded } from "../../base/all-ended.js";
import { checksum, MIB } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import type { ArenaPool } from "../../kernels/arena-pool.js";
import type { Block } from "../../kernels/arena.js";
import { keySeed } from "../../storage/key-seed.js";
import { currentMeter } from "../../storage/meter.js";
import type { RangeReader } from "../../storage/range-reader.js";
import type { SegmentRef } from "../root.js";
import { CHECKED_FROM, checkSegmentVersion, decodeHead, isSoundPreamble, type SegmentHead } from "./segment-format.js";

/** What a segment keeps in RAM. The holder frees `codes`. */
export interface ResidentPart {
  readonly head: SegmentHead;
  readonly codes: Block;
}

/** A copy of so little costs less than a second request. */
const MAX_COPIED_BYTES = 4 * MIB;

/** A bad copy may be the cache's fault, so it is fetched again before the store is blamed. */
export async function readResidentPart(reader: RangeReader, ref: SegmentRef, arenas: ArenaPool): Promise<ResidentPart> {
  if (!(ref.codesOffset < ref.residentBytes)) throw corrupt(ref.key, "has no valid offset of its codes in the root");
  const head = new Uint8Array(ref.codesOffset);
  const codes = arenas.allocate(ref.residentBytes - ref.codesOffset);
  const codeBytes = codes.arena.bytes(codes.address, ref.residentBytes - ref.codesOffset);
  try {
    for (let attempt = 0; attempt < 2; attempt++) {
      await fill(reader, head, codeBytes);
      const sum = checksum(codeBytes, checksum(head.subarray(CHECKED_FROM), keySeed(ref.key)));
      if (isSoundPreamble(head, sum)) return { head: decodeHead(head), codes };
      reader.forget({ offset: 0, length: ref.residentBytes });
    }
    checkSegmentVersion(ref.key, head);
    throw corrupt(ref.key, `fails its checksum in the ${ref.residentBytes} bytes from 0`);
  } catch (error) {
    arenas.free(codes);
    throw error;
  }
}

/** Fills `head` and then `codes` from the start of the object. */
async function fill(reader: RangeReader, head: Uint8Array, codes: Uint8Array): Promise<void> {
  const length = head.length + codes.length;
  const meter = currentMeter();
  if (meter && reader.isLocal(0, length)) meter.diskBytes += length;
  if (length <= MAX_COPIED_BYTES) {
    const [bytes] = await reader.read([{ offset: 0, length }]);
    head.set(bytes!.subarray(0, head.length));
    codes.set(bytes!.subarray(head.length));
    return;
  }
  await allEnded([reader.readInto(0, head), reader.readInto(head.length, codes)]);
}
