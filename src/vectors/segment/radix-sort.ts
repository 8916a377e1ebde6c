import type { Pacer } from "../../base/pacer.js";

/** A number for each of some rows. None is -0 or a negative NaN. */
export interface NumberedRows {
  readonly rows: Uint32Array;
  readonly numbers: Float64Array;
}

const DIGIT_BITS = 11;
const DIGIT_MASK = (1 << DIGIT_BITS) - 1;
/** The digits of a float64, lowest first: in which of its two words, and how far up. */
const DIGITS = [0, 1].flatMap((word) => [0, DIGIT_BITS, 2 * DIGIT_BITS].map((shift) => ({ word, shift })));
const UNITS_PER_ROW = 1 / 128;

/** A stable sort by number, NaN last, in time linear in the rows. It uses up its input. */
export async function sortByNumber(given: NumberedRows, pacer: Pacer): Promise<NumberedRows> {
  const count = given.rows.length;
  let from = given;
  let spare: NumberedRows | undefined;
  for (const { word, shift } of count > 1 ? DIGITS : []) {
    const { rows, numbers } = from;
    const words = new Int32Array(numbers.buffer, numbers.byteOffset, 2 * count);
    const places = new Uint32Array(DIGIT_MASK + 2);
    await pacer.inRuns(count, UNITS_PER_ROW, (start, end) => {
      for (let i = start; i < end; i++) places[digitOf(words, i, word, shift) + 1]!++;
    });
    if (places[digitOf(words, 0, word, shift) + 1] === count) continue;
    for (let digit = 1; digit <= DIGIT_MASK; digit++) places[digit]! += places[digit - 1]!;
    const to = spare ?? { rows: new Uint32Array(count), numbers: new Float64Array(count) };
    await pacer.inRuns(count, UNITS_PER_ROW, (start, end) => {
      for (let i = start; i < end; i++) {
        const place = places[digitOf(words, i, word, shift)]!++;
        to.rows[place] = rows[i]!;
        to.numbers[place] = numbers[i]!;
      }
    });
    [from, spare] = [to, from];
  }
  return from;
}

/** Floats order as unsigned integers do, once the negative ones have all bits flipped and the others their sign. */
function digitOf(words: Int32Array, at: number, word: number, shift: number): number {
  const flips = (words[2 * at + 1]! >> 31) | (word << 31);
  return ((words[2 * at + word]! ^ flips) >>> shift) & DIGIT_MASK;
}
