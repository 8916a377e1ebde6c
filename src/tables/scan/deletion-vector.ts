// Iceberg's `deletion-vector-v1` blob, which is also how Delta Lake stores a vector in a file.
//
//   length: u32 | D1 D3 39 64 | 64-bit Roaring bitmap | CRC-32: u32
// The length and the checksum are big-endian, and cover what lies between them.
import { asBuffer, checksum } from "../../base/bytes.js";
import { decoding } from "./parquet/failures.js";
import { decodeRoaring64 } from "./roaring.js";

const MAGIC = 0xd1d33964;

/** The deleted positions, ascending. `cardinality` is how many the table says that there are. */
export function decodeDeletionVector(path: string, blob: Uint8Array, cardinality: number): Float64Array {
  return decoding(path, "deletion vector", () => {
    const bytes = asBuffer(blob);
    const body = bytes.subarray(4, -4);
    if (body.length < 4 || bytes.readUInt32BE() !== body.length) throw new Error("it is not as long as it claims");
    if (checksum(body) !== bytes.readUInt32BE(bytes.length - 4)) throw new Error("it fails its checksum");
    if (body.readUInt32BE() !== MAGIC) throw new Error("it has the wrong magic number");
    const positions = decodeRoaring64(body.subarray(4), cardinality);
    if (positions.length !== cardinality) throw new Error(`it has ${positions.length} of its ${cardinality} positions`);
    return positions;
  });
}
