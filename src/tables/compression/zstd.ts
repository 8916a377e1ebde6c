import { Decompress } from "fzstd";
import { asBuffer, MIB } from "../../base/bytes.js";
import { Output } from "./output.js";

const MAGIC = 0xfd2fb528;
/** fzstd allocates the window that a frame asks for, and cannot follow a longer reference than this. */
const MAX_WINDOW = 32 * MIB;
const RUN_BLOCK = 1;
const WINDOW_AT = 5;
const LEAST_WINDOW_LOG = 10;

/** A copy of the frame that `input` starts with (RFC 8878, section 3.1.1). It holds at most `length` bytes. */
function firstFrame(input: Buffer, length: number): Uint8Array {
  if (input.readUInt32LE(0) !== MAGIC) throw new Error("a ZSTD frame is malformed");
  const flags = input.readUInt8(4);
  const isOneSegment = (flags & 32) !== 0;
  const sizeAt = (isOneSegment ? 5 : 6) + [0, 1, 2, 4][flags & 3]!;
  const sizeBytes = [Number(isOneSegment), 2, 4, 8][flags >> 6]!;
  let end = sizeAt + sizeBytes;
  for (let header = 0; (header & 1) === 0;) {
    header = input.readUIntLE(end, 3);
    end += 3 + (((header >> 1) & 3) === RUN_BLOCK ? 1 : header >> 3);
  }
  if (flags & 4) end += 4;
  if (end > input.length) throw new Error("compressed data ends early");
  // Not a Buffer: fzstd expects `slice` to copy.
  const frame = new Uint8Array(input.subarray(0, end));
  // A streaming writer asks for megabytes however little it has to say, and fzstd moves its whole window for each block.
  const enough = Math.max(0, Math.ceil(Math.log2(length)) - LEAST_WINDOW_LOG) << 3;
  if (!isOneSegment) frame[WINDOW_AT] = Math.min(frame[WINDOW_AT]!, enough);
  const window = isOneSegment
    ? input.readUIntLE(sizeAt, Math.min(sizeBytes, 6))
    : 2 ** (LEAST_WINDOW_LOG + (frame[WINDOW_AT]! >> 3));
  if (window > MAX_WINDOW) {
    throw new Error(`a ZSTD frame asks for a window of ${window} bytes, which only levels above 20 do`);
  }
  return frame;
}

/** Fails unless the frames hold exactly `length` bytes. */
export function decompressZstd(input: Buffer, length: number): Buffer {
  const output = new Output(input, length);
  for (let at = 0; at < input.length;) {
    const frame = firstFrame(input.subarray(at), length);
    new Decompress((block) => output.append(asBuffer(block))).push(frame, true);
    at += frame.length;
  }
  return output.finish();
}
