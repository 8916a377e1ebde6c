// From ranked rows to passages. Rows are admitted one by one, so a weak neighbour never takes a better row's room.
import { withoutAbsent } from "../base/without-absent.js";
import { isInsidePair, sentenceEnds, type Splitter, wordEnds } from "../text/boundaries.js";
import { endOf, type Excerpt, stitch } from "./excerpt.js";
import type { Passage } from "./passage.js";
import { estimateTokens, lengthWithin } from "./token-estimate.js";

/** A shorter beginning of a row says too little, unless it is all that there is room for. */
const MIN_CUT_TOKENS = 64;
/** More white space than this between two chunks is not worth its tokens. */
const MAX_GAP = 64;

interface Admitted extends Excerpt {
  readonly rank: number;
  /** Of what it added to the rows before it. */
  readonly tokens: number;
  previous?: Admitted;
  next?: Admitted;
}

/** `excerpts` are distinct, and the best is first. The passages have at most `maxTokens` together. */
export function pack(excerpts: readonly Excerpt[], maxTokens: number): Passage[] {
  const admitted: Admitted[] = [];
  let room = maxTokens;
  for (const excerpt of excerpts) {
    const row = admit(excerpt, admitted, room);
    if (!row) continue;
    admitted.push(row);
    room -= row.tokens;
    if (row.truncated) break;
  }
  const runs = admitted.filter(({ previous }) => !previous).map(runFrom);
  const ranked = runs.map((run) => ({ run, best: run.reduce((a, b) => (a.rank < b.rank ? a : b)) }));
  return ranked.sort((a, b) => a.best.rank - b.best.rank).map(({ run, best }, at) => passageOf(run, best, at + 1));
}

function admit(excerpt: Excerpt, admitted: readonly Admitted[], room: number): Admitted | undefined {
  const previous = admitted.find((other) => follows(excerpt, other));
  const next = admitted.find((other) => follows(other, excerpt));
  const tokens = addedTokens(excerpt, previous, next);
  const rank = admitted.length;
  if (tokens <= room) {
    const row: Admitted = Object.assign({ rank, tokens, previous, next }, excerpt);
    if (previous) previous.next = row;
    if (next) next.previous = row;
    return row;
  }
  // A neighbour's beginning would repeat the end of the chunk before it.
  if (previous || (rank > 0 && room < MIN_CUT_TOKENS)) return undefined;
  const text = beginningOf(excerpt.text, lengthWithin(excerpt.text, room));
  const repeatsNext = next && excerpt.startOffset + text.length > next.startOffset;
  if (text === "" || repeatsNext) return undefined;
  return { ...excerpt, text, truncated: true, rank, tokens: estimateTokens(text) };
}

function follows(later: Excerpt, earlier: Excerpt): boolean {
  return (
    earlier.chunk !== undefined &&
    later.chunk === earlier.chunk + 1 &&
    later.source === earlier.source &&
    later.origin === earlier.origin &&
    later.version === earlier.version &&
    later.page === earlier.page &&
    later.startOffset >= earlier.startOffset &&
    endOf(later) >= endOf(earlier) &&
    later.startOffset - endOf(earlier) <= MAX_GAP
  );
}

/** Of the stretch from the end of the one neighbour to the start of the other. */
function addedTokens(excerpt: Excerpt, previous: Excerpt | undefined, next: Excerpt | undefined): number {
  if (!previous && !next) return estimateTokens(excerpt.text);
  const start = previous ? endOf(previous) : excerpt.startOffset;
  const end = next ? next.startOffset : endOf(excerpt);
  return end > start ? estimateTokens(stitch(next ? [excerpt, next] : [excerpt], start, end)) : 0;
}

/** Ends with a sentence if that keeps half of `length`, or else with a word. */
function beginningOf(text: string, length: number): string {
  const lastEnd = (split: Splitter): number | undefined =>
    [...split(text, Math.floor(length / 2), Math.min(text.length, length + 1))].findLast((end) => end <= length);
  const end = lastEnd(sentenceEnds) ?? lastEnd(wordEnds) ?? (isInsidePair(text, length) ? length - 1 : length);
  return text.slice(0, end).trimEnd();
}

function runFrom(first: Admitted): Admitted[] {
  const run = [];
  for (let row: Admitted | undefined = first; row; row = row.next) run.push(row);
  return run;
}

function passageOf(run: readonly Admitted[], best: Admitted, number: number): Passage {
  const { source, origin, version, title, heading, page, startOffset, truncated } = run[0]!;
  const endOffset = endOf(run.at(-1)!);
  const similarities = run.flatMap(({ similarity }) => similarity ?? []);
  return withoutAbsent({
    number,
    text: stitch(run, startOffset, endOffset),
    source,
    origin,
    version,
    title,
    heading,
    page,
    startOffset,
    endOffset,
    keys: run.map(({ key }) => key),
    score: best.score,
    similarity: similarities.length > 0 ? Math.max(...similarities) : undefined,
    tokens: run.reduce((sum, { tokens }) => sum + tokens, 0),
    truncated,
    metadata: best.metadata,
  });
}
