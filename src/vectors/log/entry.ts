// The payload of an index's log entry, little-endian:
//
//     u32 dimension   u32 changes   u32 puts
//     the vectors of the puts, f32
//     for each change: u32 key bytes, i32 metadata bytes (-1 for a delete), the key, the metadata as JSON
import { asBuffer } from "../../base/bytes.js";
import { decodeFrame, encodeFrame, type EntryHead, type Frame } from "../../storage/log/frame.js";
import { bytesOfChange, type Change } from "../row.js";

export interface LogEntry extends EntryHead {
  /** In order: a later change to a key replaces an earlier one. A seal has none, or names a successor's UUID as a key. */
  readonly changes: readonly Change[];
}

const COUNTS_BYTES = 12;
const DELETE = -1;

export function encodeEntry(key: string, entry: LogEntry): Uint8Array {
  const { changes } = entry;
  const vectors = changes.flatMap((change) => (change.vector ? [change.vector] : []));
  const size = changes.reduce((sum, change) => sum + 8 + bytesOfChange(change), COUNTS_BYTES);
  return encodeFrame(key, entry, size, (bytes) => {
    let at = 0;
    for (const word of [vectors[0]?.length ?? 0, changes.length, vectors.length]) at = bytes.writeUInt32LE(word, at);
    for (const vector of vectors) at += asBuffer(vector).copy(bytes, at);
    for (const change of changes) {
      const keyBytes = bytes.write(change.key, at + 8);
      const metadataBytes = change.vector ? bytes.write(change.metadataJson, at + 8 + keyBytes) : 0;
      bytes.writeUInt32LE(keyBytes, at);
      bytes.writeInt32LE(change.vector ? metadataBytes : DELETE, at + 4);
      at += 8 + keyBytes + metadataBytes;
    }
  });
}

/** The vectors may be views of `stored`. */
export function decodeEntry(key: string, stored: Uint8Array): LogEntry {
  return entryIn(decodeFrame(key, stored));
}

export function entryIn({ id, kind, payload: bytes }: Frame): LogEntry {
  if (kind === "redacted") return { id, kind, changes: [] };
  const dimension = bytes.readUInt32LE(0);
  const floats = new Float32Array(bytes.buffer, bytes.byteOffset + COUNTS_BYTES, bytes.readUInt32LE(8) * dimension);
  let at = COUNTS_BYTES + floats.byteLength;
  let puts = 0;
  const changes = Array.from({ length: bytes.readUInt32LE(4) }, (): Change => {
    const [keyBytes, metadataBytes] = [bytes.readUInt32LE(at), bytes.readInt32LE(at + 4)];
    const rowKey = bytes.toString("utf8", at + 8, (at += 8 + keyBytes));
    if (metadataBytes === DELETE) return { key: rowKey };
    const vector = floats.subarray(puts * dimension, ++puts * dimension);
    return { key: rowKey, vector, metadataJson: bytes.toString("utf8", at, (at += metadataBytes)) };
  });
  return { id, kind, changes };
}
