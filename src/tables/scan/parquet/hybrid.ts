/**
 * Parquet's mix of repeated and bit-packed runs, which holds levels, dictionary indices and booleans. Unlike hyparquet's
 * decoder, it does no more work than `output` is long, whatever a damaged run claims.
 *
 *   (header: varint | value)*    header = count << 1
 *   (header: varint | values)*   header = groups of eight << 1 | 1; the values are packed from the lowest bit up
 */
export function decodeHybrid(bytes: Buffer, width: number, output: Uint8Array | Uint32Array): void {
  if (width === 0) return;
  if (width > 32) throw new Error(`a run has values of ${width} bits`);
  const valueBytes = (width + 7) >> 3;
  for (let at = 0, filled = 0; filled < output.length;) {
    let header = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7)
      header |= ((byte = bytes.readUInt8(at++)) & 0x7f) << shift;
    const count = header >>> 1;
    const end = Math.min(output.length, filled + (header & 1 ? 8 * count : count));
    if (header & 1) {
      if (at + ((end - filled) * width) / 8 > bytes.length) throw new Error("a run ends early");
      unpack(bytes, at, width, output, filled, end);
      at += count * width;
    } else {
      output.fill(bytes.readUIntLE(at, valueBytes), filled, end);
      at += valueBytes;
    }
    filled = end;
  }
}

function unpack(
  bytes: Buffer,
  at: number,
  width: number,
  output: Uint8Array | Uint32Array,
  from: number,
  to: number,
): void {
  const mask = -1 >>> (32 - width);
  for (let i = from, used = 0; i < to; i++) {
    let value = bytes[at]! >>> used;
    for (let have = 8 - used, next = at + 1; have < width; have += 8) value |= bytes[next++]! << have;
    output[i] = value & mask;
    at += (used + width) >> 3;
    used = (used + width) & 7;
  }
}
