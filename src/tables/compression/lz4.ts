import type { Output } from "./output.js";

// LZ4 is decoded here because no library that was tried is fit for untrusted bytes. On a frame with one bad block
// length, lz4js 0.2.0 had not returned after 25 s, and @foxglove/wasm-lz4 1.0.2 failed on every later, good frame.
//
//   sequence: token (4 bits of literal length, 4 of match length) | more length | literals | distance: u16 | more length
// The last sequence stops after its literals.
export function appendLz4Block(block: Buffer, output: Output): void {
  let at = 0;
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = block.readUInt8(at++);
    return length;
  };
  while (at < block.length) {
    const token = block[at++]!;
    const literals = lengthFrom(token >> 4);
    output.append(block, at, literals);
    if ((at += literals) === block.length) return;
    const distance = block.readUInt16LE(at);
    at += 2;
    output.repeat(distance, lengthFrom(token & 15) + 4);
  }
}
