import type { TokenCounter } from "../../models/token-counter.js";
import {
  characterEnds,
  fragmentEnds,
  hashOf,
  lineEnds,
  sentenceEnds,
  type Splitter,
  wordEnds,
} from "../../text/boundaries.js";
import { type Part, trimmed } from "./sections.js";

/** A chunk has fewer characters than this for each token of its size, whatever the tokenizer says. */
export const CHARACTERS_PER_TOKEN_LIMIT = 32;
/** A unit with more characters than this for each token of room is split without being counted whole first. */
const SURELY_TOO_LONG = 6;
/** No chunk runs over a longer blank, in characters for each token of its size. */
const MAX_GAP = 8;
/** Equal words differ by what precedes them. */
const HASHED_CONTEXT = 16;

/**
 * How bad it is to cut at each kind of break. The text there scales it by a number between about 0 and 1, so the kinds
 * lie far apart.
 */
const COSTS = {
  paragraph: 1,
  sentence: 20,
  wrappedLine: 1e4,
  word: 1e7,
  character: 1e10,
  betweenHeadings: 1e12,
  afterHeading: 1e13,
};
/** The least of those scales, times the chunk size. More gives fuller chunks, but an edit then changes more of them. */
const SCALE_FLOOR = 2;
/** A word up to this share of a chunk is not split just to keep a heading with it. */
const SHORT_WORD_SHARE = 0.25;

/** What chunks are assembled from: a sentence or a line if it fits in one, or else a word, or else part of one. */
export interface Piece {
  readonly start: number;
  readonly end: number;
  /** An estimate of the room that it takes in a chunk, in tokens, with the gap before it. At least 1. */
  readonly weight: number;
  /** Of a cut before it. */
  readonly cost: number;
  /** No chunk holds both it and the piece before it. */
  readonly apart: boolean;
  /** Whether it begins a sentence or a line. */
  readonly opensUnit: boolean;
  readonly part: Part;
}

export interface Ruler {
  readonly text: string;
  readonly countTokens: TokenCounter;
  readonly chunkSize: number;
  readonly chunkOverlap: number;
}

const FINER: readonly Splitter[] = [wordEnds, fragmentEnds, characterEnds];

/** Breaks one section into pieces. */
export class PieceMaker {
  private last: Piece | undefined;
  /** Of the headings that no text has followed yet. */
  private headingWeight = 0;
  /** Whether the next piece opens a sentence or a line. */
  private opensUnit = true;

  constructor(private readonly ruler: Ruler) {}

  *piecesOf(parts: readonly Part[]): Generator<Piece> {
    for (const part of parts) yield* this.split(part, part.start, part.end, 0);
  }

  /** `grain` is 0 for sentences or lines, and then counts along FINER from 1. */
  private *split(part: Part, from: number, to: number, grain: number): Generator<Piece> {
    const { text } = this.ruler;
    const splitter = FINER[grain - 1] ?? (part.kind === "prose" ? sentenceEnds : lineEnds);
    let unitStart = from;
    for (const unitEnd of splitter(text, from, to)) {
      const [start, end] = trimmed(text, unitStart, unitEnd);
      unitStart = unitEnd;
      if (start === end) continue;
      this.opensUnit ||= grain === 0;
      const piece = this.measure(part, start, end, this.roomAt(part, grain));
      if (!piece) {
        yield* this.split(part, start, end, grain + 1);
        continue;
      }
      this.headingWeight = part.kind === "heading" ? this.headingWeight + piece.weight : 0;
      this.opensUnit = false;
      yield (this.last = piece);
    }
  }

  /** The text after a heading is split further if that keeps the two together. */
  private roomAt(part: Part, grain: number): number {
    const { chunkSize } = this.ruler;
    if (grain === FINER.length) return Infinity;
    if (part.kind === "heading") return chunkSize;
    return Math.max(chunkSize - this.headingWeight, grain === 0 ? 0 : SHORT_WORD_SHARE * chunkSize);
  }

  /** Undefined if it needs more than `room`. */
  private measure(part: Part, start: number, end: number, room: number): Piece | undefined {
    const { text, chunkSize } = this.ruler;
    if (end - start > SURELY_TOO_LONG * room) return undefined;
    const lastEnd = this.last?.end ?? start;
    const apart = start - lastEnd > MAX_GAP * chunkSize;
    const gap = apart ? "" : text.slice(lastEnd, start);
    const weight = this.weigh(start - gap.length, end);
    // The gap falls away if the piece opens a chunk, which the text after a heading must not do.
    const mayOpen = gap !== "" && this.headingWeight === 0 && weight - gap.length <= room;
    if (weight > room && !(mayOpen && this.weigh(start, end) <= room)) return undefined;
    const scale = SCALE_FLOOR / chunkSize + hashOf(text, Math.max(part.start, start - HASHED_CONTEXT), end);
    return { start, end, weight, cost: this.costOfCut(part, gap) * scale, apart, opensUnit: this.opensUnit, part };
  }

  private weigh(start: number, end: number): number {
    const { text, countTokens } = this.ruler;
    return Math.max(countTokens(text.slice(start, end)), Math.ceil((end - start) / (CHARACTERS_PER_TOKEN_LIMIT - 1)));
  }

  private costOfCut(part: Part, gap: string): number {
    const { last } = this;
    if (last?.part.kind === "heading" && last.part !== part) {
      return part.kind === "heading" ? COSTS.betweenHeadings : COSTS.afterHeading;
    }
    if (last?.part !== part || /\n[^\S\n]*\n/.test(gap)) return COSTS.paragraph;
    if (this.opensUnit) return COSTS.sentence;
    if (gap === "") return COSTS.character;
    return gap.includes("\n") ? COSTS.wrappedLine : COSTS.word;
  }
}
