// The CRC of a whole from those of its parts, without the bytes. For these CRCs, over GF(2) and modulo the polynomial,
// crc(A followed by B) = crc(A) * x^(bits of B) + crc(B).
import { type Crc, DIGEST_BYTES, POLYNOMIALS } from "./hashers.js";

export function joinCrcs(algorithm: Crc, parts: readonly { digest: Buffer; size: number }[]): Buffer {
  const polynomial = POLYNOMIALS[algorithm];
  // The highest bit stands for x^0, and a shift to the right multiplies by x.
  const one = 1n << BigInt(8 * DIGEST_BYTES[algorithm] - 1);
  const multiply = (a: bigint, b: bigint): bigint => {
    let product = 0n;
    for (let term = one; term > 0n; term >>= 1n) {
      if (a & term) product ^= b;
      b = b & 1n ? (b >> 1n) ^ polynomial : b >> 1n;
    }
    return product;
  };
  // Most parts have one size, so few of these are ever worked out.
  const shifts = new Map([
    [0, one],
    [1, one >> 8n],
  ]);
  const shiftBy = (bytes: number): bigint => {
    let shift = shifts.get(bytes);
    if (shift === undefined) {
      const half = Math.floor(bytes / 2);
      shift = multiply(shiftBy(half), shiftBy(bytes - half));
      shifts.set(bytes, shift);
    }
    return shift;
  };
  const whole = parts.reduce(
    (crc, { digest, size }) => multiply(crc, shiftBy(size)) ^ BigInt(`0x${digest.toString("hex")}`),
    0n,
  );
  return Buffer.from(whole.toString(16).padStart(2 * DIGEST_BYTES[algorithm], "0"), "hex");
}
