import { randomInt } from "node:crypto";
import { highBits, type Term, TERM_RANGE } from "./term.js";

const FIRST_CAPACITY = 64;
const TERMS_PER_SORT = 1024;

/** Unknown to whoever writes the texts, so that no text can crowd the slots. What is built does not depend on them. */
const LOW_FACTOR = randomInt(2 ** 32) | 1;
const HIGH_FACTOR = randomInt(2 ** 32) | 1;

/** Numbers terms from 0 in the order they are met. Unlike a Map, it has no limit of 2^24 and no object per entry. */
export class TermTable {
  size = 0;
  private terms = new Float64Array(FIRST_CAPACITY);
  /** Open addressing, at most half full. A slot holds an id + 1. */
  private slots = new Int32Array(2 * FIRST_CAPACITY);

  /** Adds the term if it is new. */
  idOf(term: Term): number {
    const slot = this.slotOf(term);
    const known = this.slots[slot]!;
    if (known !== 0) return known - 1;
    this.terms[this.size] = term;
    this.slots[slot] = ++this.size;
    if (this.size === this.terms.length) this.grow();
    return this.size - 1;
  }

  /** The terms in ascending order. Hashes are spread evenly, so they are dealt into ranges that are sorted apart. */
  *sorted(): Generator<number, Float64Array> {
    const { terms, size } = this;
    if (size <= TERMS_PER_SORT) return terms.slice(0, size).sort();
    const rangeCount = 2 ** Math.ceil(Math.log2(size / TERMS_PER_SORT));
    const scale = rangeCount / TERM_RANGE;
    const next = new Uint32Array(rangeCount + 1);
    for (let id = 0; id < size; id++) {
      next[Math.floor(terms[id]! * scale) + 1]!++;
      if (id % TERMS_PER_SORT === 0) yield TERMS_PER_SORT / 100;
    }
    for (let range = 1; range < rangeCount; range++) next[range]! += next[range - 1]!;
    const sorted = new Float64Array(size);
    for (let id = 0; id < size; id++) {
      sorted[next[Math.floor(terms[id]! * scale)]!++] = terms[id]!;
      if (id % TERMS_PER_SORT === 0) yield TERMS_PER_SORT / 25;
    }
    for (let range = 0; range < rangeCount; range++) {
      yield sorted.subarray(next[range - 1] ?? 0, next[range]).sort().length / 10;
    }
    return sorted;
  }

  /** The slot that holds the term, or the free one where it belongs. */
  private slotOf(term: Term): number {
    const { slots, terms } = this;
    const mask = slots.length - 1;
    let slot = (Math.imul(term | 0, LOW_FACTOR) + Math.imul(highBits(term), HIGH_FACTOR)) >>> Math.clz32(mask);
    while (slots[slot] !== 0 && terms[slots[slot]! - 1] !== term) slot = (slot + 1) & mask;
    return slot;
  }

  private grow(): void {
    const old = this.terms;
    this.terms = new Float64Array(2 * old.length);
    this.terms.set(old);
    this.slots = new Int32Array(4 * old.length);
    for (let id = 0; id < old.length; id++) this.slots[this.slotOf(old[id]!)] = id + 1;
  }
}
