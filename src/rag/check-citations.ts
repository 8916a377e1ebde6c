// Whether a passage bears out the sentence that cites it, as far as words can tell.
import { lazy } from "../base/lazy.js";
import { Pacer } from "../base/pacer.js";
import { lineEnds, sentenceEnds } from "../text/boundaries.js";
import type { Language } from "../text/language.js";
import type { Mark } from "./citation-marks.js";
import type { Citation, Passage } from "./passage.js";
import { factsOf } from "./prompt.js";
import { shareIn, type Words, wordsOf } from "./words.js";

/** Of a sentence's words, the share that the passages which it cites must have together, and that each must have. */
const JOINT_SHARE = 0.5;
const OWN_SHARE = 0.2;
const MAX_QUOTE_LENGTH = 400;
const LOOKUPS_PER_UNIT = 20;
const LIST_NUMBER = /^\d+[.)]\s/;

interface Span {
  readonly start: number;
  readonly end: number;
}

interface Evidence {
  readonly words: Words;
  readonly sentences: readonly { text: string; words: Words }[];
}

export async function checkCitations(
  answer: string,
  marks: readonly Mark[],
  passages: readonly Passage[],
  language: Language,
): Promise<Citation[]> {
  const evidence = passages.map((passage) => lazy(() => evidenceOf(passage, language)));
  const unmarked = withoutMarks(answer, marks);
  const pacer = new Pacer();
  const citations: Citation[] = [];
  for (const [{ start, end }, numbers] of citedBySentence(unmarked, marks)) {
    const claim = wordsOf(unmarked.slice(start, end).replace(LIST_NUMBER, ""), language);
    const cited = [...numbers].map((number) => evidence[number - 1]!());
    const together = cited.map(({ words }) => words);
    const hasNumbers = claim.numbers.size === 0 || shareIn(claim.numbers, ...together) === 1;
    const isBorneOut = hasNumbers && shareIn(claim.all, ...together) >= JOINT_SHARE;
    for (const [at, number] of [...numbers].entries()) {
      const supported = isBorneOut && shareIn(claim.all, together[at]!) >= OWN_SHARE;
      const quote = await quoteFor(claim, cited[at]!, pacer);
      citations.push({ number, startOffset: start, endOffset: end, supported, ...(quote !== undefined && { quote }) });
    }
  }
  return citations;
}

/** Of the same length. */
function withoutMarks(answer: string, marks: readonly Mark[]): string {
  const kept = marks.map(({ start, end }, at) => answer.slice(marks[at - 1]?.end, start) + " ".repeat(end - start));
  return kept.join("") + answer.slice(marks.at(-1)?.end);
}

/** A mark belongs to the sentence that it is in or follows, unless it opens a line that has one. */
function citedBySentence(unmarked: string, marks: readonly Mark[]): Map<Span, Set<number>> {
  const sentences = linesOf(unmarked).flatMap((line) => sentencesOf(unmarked, line));
  const cited = new Map<Span, Set<number>>();
  const breaks = [...unmarked.matchAll(/\n/g)].map(({ index }) => index);
  let [nextAt, line] = [0, 0];
  for (const mark of marks) {
    while (nextAt < sentences.length && sentences[nextAt]!.start < mark.start) nextAt++;
    const [before, after] = [sentences[nextAt - 1], sentences[nextAt]];
    while (line < breaks.length && breaks[line]! < mark.start) line++;
    const opensLine = before && (breaks[line - 1] ?? -1) >= before.end;
    const leads = opensLine && after && after.start < (breaks[line] ?? Infinity);
    const sentence = (leads ? after : (before ?? after)) ?? mark;
    cited.set(sentence, (cited.get(sentence) ?? new Set<number>()).add(mark.number));
  }
  return cited;
}

function linesOf(text: string): Span[] {
  return spansEndingAt(text, 0, lineEnds(text, 0, text.length));
}

function sentencesOf(text: string, { start, end }: Span): Span[] {
  return spansEndingAt(text, start, sentenceEnds(text, start, end));
}

/** Trimmed, and only those that have a word. */
function spansEndingAt(text: string, start: number, ends: Iterable<number>): Span[] {
  const spans: Span[] = [];
  for (const end of ends) {
    const part = text.slice(start, end);
    if (/[\p{L}\p{N}]/u.test(part))
      spans.push({ start: end - part.trimStart().length, end: start + part.trimEnd().length });
    start = end;
  }
  return spans;
}

/** The model also saw the passage's source and fields, and may rightly cite it for those. */
function evidenceOf(passage: Passage, language: Language): Evidence {
  const { text } = passage;
  const sentences = sentencesOf(text, { start: 0, end: text.length }).map(({ start, end }) => text.slice(start, end));
  return {
    words: wordsOf([...factsOf(passage).flat(), text].join("\n"), language),
    sentences: sentences.map((sentence) => ({ text: sentence, words: wordsOf(sentence, language) })),
  };
}

async function quoteFor(claim: Words, { sentences }: Evidence, pacer: Pacer): Promise<string | undefined> {
  let best = { share: 0, text: "" };
  for (const { text, words } of sentences) {
    if (pacer.spend(claim.all.size / LOOKUPS_PER_UNIT)) await pacer.rest();
    const share = shareIn(claim.all, words);
    if (share > best.share) best = { share, text };
  }
  return best.share > 0 ? best.text.slice(0, MAX_QUOTE_LENGTH).replace(/[\ud800-\udbff]$/, "") : undefined;
}
