// A log entry, little-endian:
//
//     "SRLG"  u32 version  u32 CRC-32 of all that follows
//     16 bytes id   u32 kind   u32 dimension   u32 changes   u32 puts
//     the vectors of the puts, f32
//     for each change: u32 key bytes, i32 metadata bytes (-1 for a delete), the key, the metadata as JSON
import { parse as uuidBytes, stringify as uuidText } from "uuid";
import { asBuffer, checksum } from "../../base/bytes.js";
import { checkFormatVersion, corrupt } from "../../base/errors.js";
import { bytesOfChange, type Change } from "../row.js";

export interface LogEntry {
  /** Unique, so that a writer that lost the reply can recognise its own entry. */
  readonly id: string;
  /** A seal ends the log: it is the moment at which the index is dropped. */
  readonly kind: "changes" | "seal";
  /** In order: a later change to a key replaces an earlier one. */
  readonly changes: readonly Change[];
}

const MAGIC = "SRLG";
const FORMAT_VERSION = 1;
const CHECKED_FROM = 12;
const HEADER_BYTES = 44;
const DELETE = -1;

export function encodeEntry({ id, kind, changes }: LogEntry): Uint8Array {
  const vectors = changes.flatMap((change) => (change.vector ? [change.vector] : []));
  const bytes = Buffer.alloc(changes.reduce((sum, change) => sum + 8 + bytesOfChange(change), HEADER_BYTES));
  bytes.write(MAGIC, 0);
  bytes.writeUInt32LE(FORMAT_VERSION, 4);
  bytes.set(uuidBytes(id), 12);
  let at = 28;
  for (const word of [Number(kind === "seal"), vectors[0]?.length ?? 0, changes.length, vectors.length]) {
    at = bytes.writeUInt32LE(word, at);
  }
  for (const vector of vectors) at += asBuffer(vector).copy(bytes, at);
  for (const change of changes) {
    const keyBytes = bytes.write(change.key, at + 8);
    const metadataBytes = change.vector ? bytes.write(change.metadataJson, at + 8 + keyBytes) : 0;
    bytes.writeUInt32LE(keyBytes, at);
    bytes.writeInt32LE(change.vector ? metadataBytes : DELETE, at + 4);
    at += 8 + keyBytes + metadataBytes;
  }
  bytes.writeUInt32LE(checksum(bytes.subarray(CHECKED_FROM)), 8);
  return bytes;
}

/** The vectors may be views of `stored`. */
export function decodeEntry(key: string, stored: Uint8Array): LogEntry {
  const bytes = asBuffer(stored.byteOffset % 4 === 0 ? stored : new Uint8Array(stored));
  if (bytes.length < HEADER_BYTES || bytes.toString("latin1", 0, 4) !== MAGIC) throw corrupt(key, "is not a log entry");
  checkFormatVersion(key, bytes.readUInt32LE(4), FORMAT_VERSION);
  if (bytes.readUInt32LE(8) !== checksum(bytes.subarray(CHECKED_FROM))) throw corrupt(key, "fails its checksum");

  const dimension = bytes.readUInt32LE(32);
  const floats = new Float32Array(bytes.buffer, bytes.byteOffset + HEADER_BYTES, bytes.readUInt32LE(40) * dimension);
  let at = HEADER_BYTES + floats.byteLength;
  let puts = 0;
  const changes = Array.from({ length: bytes.readUInt32LE(36) }, (): Change => {
    const [keyBytes, metadataBytes] = [bytes.readUInt32LE(at), bytes.readInt32LE(at + 4)];
    const rowKey = bytes.toString("utf8", at + 8, (at += 8 + keyBytes));
    if (metadataBytes === DELETE) return { key: rowKey };
    const vector = floats.subarray(puts * dimension, ++puts * dimension);
    return { key: rowKey, vector, metadataJson: bytes.toString("utf8", at, (at += metadataBytes)) };
  });
  return { id: uuidText(bytes, 12), kind: bytes.readUInt32LE(28) === 1 ? "seal" : "changes", changes };
}
