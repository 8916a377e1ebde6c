// Where a range of text can be cut, at each grain. All of these take linear time.

/** Yields, in order, the offsets at which the units of `start` to `end` end. The last is `end`. */
export type Splitter = (text: string, start: number, end: number) => Iterable<number>;

/** Intl.Segmenter copies its whole input for each segment in some versions of Node. */
const SEGMENTER_WINDOW = 1024;
/** Whether a full stop ends a sentence depends on what comes after it. */
const SEGMENTER_LOOKAHEAD = 64;
const MAX_FRAGMENT_LENGTH = 24;
const FRAGMENT_ODDS = 8;

// A fixed locale, so that every machine cuts alike.
const segmenter = new Intl.Segmenter("en", { granularity: "sentence" });

export function* sentenceEnds(text: string, start: number, end: number): Generator<number> {
  for (let from = start; from < end;) {
    const to = Math.min(from + SEGMENTER_WINDOW, end);
    const trusted = to === end ? end : to - SEGMENTER_LOOKAHEAD;
    // The segmenter ends a sentence at every line break, and prose is often wrapped.
    const window = text.slice(from, to).replace(/[\r\n]/g, " ");
    let last = from;
    for (const { index } of /\p{Sentence_Terminal}/u.test(window) ? segmenter.segment(window) : []) {
      if (from + index >= trusted) break;
      if (index > 0 && !isInsidePair(text, from + index)) yield (last = from + index);
    }
    if (to === end) break;
    from = last > from ? last : trusted - SEGMENTER_LOOKAHEAD;
  }
  yield end;
}

export const lineEnds: Splitter = (text, start, end) => matchEnds(/[^\r\n]+/g, text, start, end);
export const wordEnds: Splitter = (text, start, end) => matchEnds(/\S+/g, text, start, end);
export const characterEnds: Splitter = (text, start, end) => matchEnds(/./gsu, text, start, end);

/** Cuts a long word every few characters, where the last few say so, and keeps accents with their letters. */
export function* fragmentEnds(text: string, start: number, end: number): Generator<number> {
  let last = start;
  for (let at = start + 1; at < end; at++) {
    if (isInsidePair(text, at)) continue;
    const chosen = hashOf(text, Math.max(start, at - 4), at) < 1 / FRAGMENT_ODDS;
    const clean = chosen && at - last > 2 && !/^[\p{M}\u200d]/u.test(text.slice(at, at + 2));
    if (clean || at - last >= MAX_FRAGMENT_LENGTH) yield (last = at);
  }
  yield end;
}

function* matchEnds(unit: RegExp, text: string, start: number, end: number): Generator<number> {
  for (const match of text.slice(start, end).matchAll(unit)) yield start + match.index + match[0].length;
  yield end;
}

export function isInsidePair(text: string, offset: number): boolean {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff;
}

/** A number in [0, 1) that depends on the range's characters alone. Changing it moves the cuts in every document. */
export function hashOf(text: string, start: number, end: number): number {
  let bits = 0x811c9dc5;
  for (let at = start; at < end; at++) {
    bits = Math.imul(bits ^ text.charCodeAt(at), 0x9e3779b1);
    bits ^= bits >>> 15;
  }
  return (Math.imul(bits, 0x85ebca6b) >>> 0) / 2 ** 32;
}
