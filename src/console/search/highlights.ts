// Which words of a text are those of a query, in any of their English forms.
import { stem } from "porter2";
import { foldAccents, foldCase, normalize } from "../../text/characters.js";

export type Span = readonly [start: number, end: number];

const WORDS = new Intl.Segmenter(undefined, { granularity: "word" });
/** Marking these would light up every line. */
const COMMON =
  /^(?:an?|and|are|as|at|be|by|can|did|do|does|for|from|how|i|in|is|it|of|on|or|out|that|the|this|to|was|we|were|what|when|where|which|who|why|with)$/i;

const termOf = (word: string): string => stem(foldAccents(foldCase(normalize(word))));
const wordsOf = (text: string): Intl.SegmentData[] => [...WORDS.segment(text)].filter(({ isWordLike }) => isWordLike);

export function spansOfQuery(text: string, query: string): Span[] {
  const asked = wordsOf(query).map(({ segment }) => segment);
  const telling = asked.filter((word) => !COMMON.test(word));
  const terms = new Set((telling.length > 0 ? telling : asked).map(termOf));
  if (terms.size === 0) return [];
  return wordsOf(text).flatMap(({ segment, index }) =>
    terms.has(termOf(segment)) ? [[index, index + segment.length] as const] : [],
  );
}

/** The stretch of about `length` characters that has the most spans, cut between words if there are any. */
export function excerptOf(text: string, spans: readonly Span[], length: number): Span {
  const lead = length / 5;
  let [best, most] = [0, 0];
  for (let first = 0, last = 0; first < spans.length; first++) {
    while (last < spans.length && spans[last]![1] <= spans[first]![0] + length - lead) last++;
    if (last - first > most) [best, most] = [spans[first]![0], last - first];
  }
  const boundary = (at: number): number => WORDS.segment(text).containing(at)?.index ?? text.length;
  const rough = Math.max(0, Math.min(best - lead, text.length - length));
  const [start, end] = [boundary(rough), boundary(rough + length)];
  return end - start > length / 2 && end - start < 2 * length
    ? [start, end]
    : [rough, Math.min(text.length, rough + length)];
}
