import type { Term } from "./term.js";

/** A run of letters and digits, analysed. */
export interface Word {
  /** Folded but not stemmed. Compounds are made of spellings. */
  readonly spelling: Term;
  readonly stem: Term;
  /** The stem that the word has when typed without its accents, if that is another. */
  readonly plainStem: Term | undefined;
  readonly isStopWord: boolean;
  readonly hasDigit: boolean;
  /** The words within a word in camel case. */
  readonly parts: readonly Word[];
  /** The spelling is a term too, so that stemming does not confuse `getUser` with `getUsers`. */
  readonly keepsSpelling: boolean;
}

export const NO_PARTS: readonly Word[] = [];

// A record, in 16-bit units: spelling (4), stem (4), flags (1), length (1), the word as written (22).
const RECORD_UNITS = 32;
const FLAGS = 8;
const LENGTH = 9;
const WRITTEN = 10;
const STOP_WORD = 1;
const DIGIT = 2;

const RECORD_BITS = 17;
const OBJECT_BITS = 13;

/**
 * Recently analysed words, each in the one place that its hash names. Building an index mostly waits for memory, so an
 * ordinary word is a flat record the size of a CPU's cache line. Only long words and those with more terms are objects.
 */
export class WordCache {
  private readonly units = new Uint16Array(RECORD_UNITS << RECORD_BITS);
  private readonly terms = new Float64Array(this.units.buffer);
  private readonly objects = new Array<{ written: string; word: Word } | undefined>(1 << OBJECT_BITS).fill(undefined);
  private readonly lent = {
    spelling: 0,
    stem: 0,
    plainStem: undefined,
    isStopWord: false,
    hasDigit: false,
    parts: NO_PARTS,
    keepsSpelling: false,
  };

  /** The next call may overwrite the word that this one returns. */
  get(text: string, start: number, end: number, hash: number): Word | undefined {
    const { units, lent } = this;
    const record = placeOf(hash, RECORD_BITS) * RECORD_UNITS;
    if (units[record + LENGTH] === end - start) {
      let at = start;
      while (at < end && units[record + WRITTEN + at - start] === text.charCodeAt(at)) at++;
      if (at === end) {
        lent.spelling = this.terms[record >> 2]!;
        lent.stem = this.terms[(record >> 2) + 1]!;
        lent.isStopWord = (units[record + FLAGS]! & STOP_WORD) !== 0;
        lent.hasDigit = (units[record + FLAGS]! & DIGIT) !== 0;
        return lent;
      }
    }
    const known = this.objects[placeOf(hash, OBJECT_BITS)];
    return known?.written.length === end - start && text.startsWith(known.written, start) ? known.word : undefined;
  }

  set(written: string, hash: number, word: Word): void {
    if (written.length > RECORD_UNITS - WRITTEN || word.parts.length > 0 || word.plainStem !== undefined) {
      // A slice would keep the whole text that it was cut from alive; joining forces a copy.
      this.objects[placeOf(hash, OBJECT_BITS)] = { written: ` ${written}`.slice(1), word };
      return;
    }
    const { units } = this;
    const record = placeOf(hash, RECORD_BITS) * RECORD_UNITS;
    this.terms[record >> 2] = word.spelling;
    this.terms[(record >> 2) + 1] = word.stem;
    units[record + FLAGS] = (word.isStopWord ? STOP_WORD : 0) | (word.hasDigit ? DIGIT : 0);
    units[record + LENGTH] = written.length;
    for (let i = 0; i < written.length; i++) units[record + WRITTEN + i] = written.charCodeAt(i);
  }
}

function placeOf(hash: number, bits: number): number {
  return Math.imul(hash, 0x9e3779b1) >>> (32 - bits);
}
