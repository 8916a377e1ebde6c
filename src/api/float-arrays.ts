// Reads a JSON array of numbers straight into float32. Finding the double that is nearest to 17 digits is most of what
// JSON.parse spends on a vector, and is wasted: a rough double nearly always rounds to the same float.
import { LIMITS } from "../vectors/limits.js";

const [MINUS, PLUS, DOT, COMMA, ZERO, NINE, LOWER_E, CLOSE] = [0x2d, 0x2b, 0x2e, 0x2c, 0x30, 0x39, 0x65, 0x5d];
const LOWER_CASE_BIT = 0x20;

/** Each character costs the rough double at most two roundings of 2^-53, so it lies within `DOUBT` of the nearest. */
const MAX_ROUGH_CHARACTERS = 64;
const DOUBT = 2 ** -44;
const MAX_EXPONENT = 100;
const POWERS_OF_TEN = Float64Array.from({ length: 2 * MAX_EXPONENT + 1 }, (_, i) => Number(`1e${i - MAX_EXPONENT}`));

const scratch = new Float32Array(LIMITS.dimension);

export interface FloatArray {
  readonly floats: Float32Array;
  /** Just past the closing bracket. */
  readonly end: number;
}

export function skipSpace(bytes: Buffer, from: number): number {
  let at = from;
  for (let byte; (byte = bytes[at]) === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09;) at++;
  return at;
}

/**
 * Gives what `Float32Array.from(JSON.parse(…))` would, for the array whose opening bracket ends at `from`. Undefined
 * unless it is valid JSON and could be a vector: not empty, not too long, and of numbers that fit a float.
 */
export function readFloatArray(bytes: Buffer, from: number): FloatArray | undefined {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const lastWord = bytes.length - 4;
  for (let at = from, count = 0; count < scratch.length;) {
    if (bytes[at]! <= 0x20) at = skipSpace(bytes, at);
    const start = at;
    // Half of all values are negative, so a branch on the sign could not be predicted.
    const negative = Number(bytes[at] === MINUS);
    at += negative;

    let digits = 0;
    if (bytes[at] === ZERO) at++;
    else if (isDigit(bytes[at])) while (isDigit(bytes[at])) digits = digits * 10 + (bytes[at++]! - ZERO);
    else return undefined;

    let exponent = 0;
    if (bytes[at] === DOT) {
      const first = ++at;
      // Four digits at a time, and then the last few together.
      for (; at <= lastWord; at += 4) {
        const word = view.getInt32(at, true) ^ 0x30303030;
        const others = ((word + 0x76767676) | word) & 0x80808080;
        if (others === 0) {
          digits = digits * 10_000 + valueOfDigits(word);
          continue;
        }
        const taken = (31 - Math.clz32(others & -others)) >> 3;
        digits = digits * POWERS_OF_TEN[MAX_EXPONENT + taken]! + valueOfDigits((word << 8) << (24 - 8 * taken));
        at += taken;
        break;
      }
      while (isDigit(bytes[at])) digits = digits * 10 + (bytes[at++]! - ZERO);
      if (at === first) return undefined;
      exponent = first - at;
    }

    if ((bytes[at]! | LOWER_CASE_BIT) === LOWER_E) {
      const sign = bytes[++at];
      if (sign === MINUS || sign === PLUS) at++;
      if (!isDigit(bytes[at])) return undefined;
      let written = 0;
      while (isDigit(bytes[at])) written = Math.min(written * 10 + (bytes[at++]! - ZERO), 1_000_000);
      exponent += sign === MINUS ? -written : written;
    }

    const isRough = at - start <= MAX_ROUGH_CHARACTERS && Math.abs(exponent) <= MAX_EXPONENT;
    const rough = isRough ? (1 - 2 * negative) * digits * POWERS_OF_TEN[MAX_EXPONENT + exponent]! : NaN;
    let float = Math.fround(rough * (1 - DOUBT));
    if (float !== Math.fround(rough * (1 + DOUBT))) float = Math.fround(Number(bytes.toString("latin1", start, at)));
    if (!Number.isFinite(float)) return undefined;
    scratch[count++] = float;

    if (bytes[at] !== COMMA) at = skipSpace(bytes, at);
    if (bytes[at] === CLOSE) return { floats: scratch.slice(0, count), end: at + 1 };
    if (bytes[at++] !== COMMA) return undefined;
  }
  return undefined;
}

function isDigit(byte: number | undefined): boolean {
  return byte! >= ZERO && byte! <= NINE;
}

/** Each byte of `word` is from 0 to 9, and its lowest is the leading digit. */
function valueOfDigits(word: number): number {
  const pairs = (Math.imul(word, 10) + (word >>> 8)) & 0x00ff00ff;
  return (Math.imul(pairs, 100) + (pairs >>> 16)) & 0xffff;
}
