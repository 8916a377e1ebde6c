/**
 * A term is a 52-bit hash of what it stands for. So every term has one size however long its text, fits a double, and
 * sorts as a number, and a compound's term comes from its words' without building a string. Among 2^24 stored terms,
 * a query's term meets a stranger about once in 2^28 times.
 */
export type Term = number;

export const TERM_RANGE = 2 ** 52;
const LOW_RANGE = 2 ** 32;

/** Equal texts of different kinds are different terms: the stem of "one" is not the stop word "on". */
export const TermKind = { stem: 1, stopWord: 2, spelling: 3, character: 4 } as const;
export type TermKind = (typeof TermKind)[keyof typeof TermKind];

export function textTerm(kind: TermKind, text: string, start = 0, end = text.length): Term {
  let low: number = kind;
  let high = end - start;
  for (let i = start; i < end; i++) {
    const unit = text.charCodeAt(i);
    low = stirLow(low, unit);
    high = stirHigh(high, unit);
  }
  return seal(low, high);
}

/** The term for `first`, then the punctuation that the 32-bit `joiner` encodes, then `second`. */
export function joinTerms(first: Term, joiner: number, second: Term): Term {
  const low = stirLow(stirLow(stirLow(first | 0, joiner), second | 0), highBits(second));
  const high = stirHigh(stirHigh(stirHigh(highBits(first), joiner), second | 0), highBits(second));
  return seal(low, high);
}

export function highBits(term: Term): number {
  return (term / LOW_RANGE) | 0;
}

function stirLow(state: number, input: number): number {
  const product = Math.imul(state ^ input, 0x9e3779b1);
  return (product ^ (product >>> 15)) + 0x3c6ef372;
}

function stirHigh(state: number, input: number): number {
  const product = Math.imul(state + input, 0x85ebca6b);
  return product ^ (product >>> 13) ^ 0x510e527f;
}

function seal(low: number, high: number): Term {
  const sealedLow = stirLow(stirLow(low, high), 0);
  const sealedHigh = stirHigh(stirHigh(high, sealedLow | 0), 0);
  return (sealedHigh >>> 12) * LOW_RANGE + (sealedLow >>> 0);
}
