// From the lines of a PDF to its blocks. A page says where its lines are, but not where its paragraphs end.
import { type PdfLine, type PdfPage, runningLines, UNSPACED_SCRIPT } from "./pdf-lines.js";
import { type Outline, placeHeadings } from "./pdf-outline.js";
import type { TextBuilder } from "./text-builder.js";

const WORD_LENGTH = 40;
const BROKEN_WORD = /(\p{L}+)[-\u2010\u00ad]$/u;
const SENTENCE_END = /[.!?:。！？]["'’”)]?$/;
const BULLET = /^[•◦▪●■‣]/;

export function addPages(builder: TextBuilder, pages: readonly PdfPage[], outline: Outline): void {
  const running = runningLines(pages);
  const words = wordsOf(pages);
  for (const [at, { lines: allLines }] of pages.entries()) {
    const page = at + 1;
    const lines = allLines.filter((line) => !running.has(line));
    const headings = placeHeadings(lines, outline.get(page) ?? []);
    const pitch = pitchOf(lines);
    let paragraph: PdfLine[] = [];
    const endParagraph = (): void => {
      if (paragraph.length === 0) return;
      const isCode = paragraph.every(({ isMonospaced }) => isMonospaced);
      const text = isCode ? paragraph.map(({ text }) => text).join("\n") : joined(paragraph, words);
      builder.add(text, { kind: isCode ? "lines" : "prose", page });
      paragraph = [];
    };
    for (let index = 0, firstFree = 0; index <= lines.length; index++) {
      for (const { title, level, lineCount } of headings[index] ?? []) {
        endParagraph();
        const printed = joined(lines.slice(index, index + lineCount), words);
        builder.add(printed || title, { kind: "heading", level, title, page });
        firstFree = Math.max(firstFree, index + lineCount);
      }
      const line = lines[index];
      if (!line || startsParagraph(line, paragraph, pitch)) endParagraph();
      if (line && index >= firstFree) paragraph.push(line);
    }
  }
}

/** The usual distance between the lines of a paragraph, in font sizes. */
function pitchOf(lines: readonly PdfLine[]): number {
  const steps = lines
    .slice(1)
    .map((line, at) => ((lines[at]?.y ?? 0) - line.y) / line.size)
    .filter((step) => step > 0.9 && step < 2.5)
    .sort((a, b) => a - b);
  // Too few lines cannot show that the text is double-spaced.
  return Math.min(steps[Math.floor(steps.length / 4)] ?? Infinity, steps.length < 5 ? 1.5 : Infinity);
}

function startsParagraph(line: PdfLine, paragraph: readonly PdfLine[], pitch: number): boolean {
  const last = paragraph.at(-1);
  if (!last) return false;
  const { size } = line;
  if (Math.abs(size - last.size) > 0.15 * size || BULLET.test(line.text)) return true;
  const step = (last.y - line.y) / size;
  const endsSentence = SENTENCE_END.test(last.text);
  // The top of the next column.
  if (step < 0) return endsSentence || !/^\p{Ll}/u.test(line.text);
  if (step > 1.15 * pitch) return true;
  if (line.isMonospaced && last.isMonospaced) return false;
  const isIndented = line.left - last.left > 0.8 * size;
  const isShort = line.right - last.right > 6 * size;
  return endsSentence && (isIndented || isShort);
}

function joined(lines: readonly PdfLine[], words: ReadonlySet<string>): string {
  const parts = lines.map(({ text, isMonospaced }, at) => {
    const next = lines[at + 1];
    if (!next) return text;
    if (isMonospaced && next.isMonospaced) return `${text}\n`;
    const stem = BROKEN_WORD.exec(text.slice(-WORD_LENGTH))?.[1];
    if (stem === undefined) return UNSPACED_SCRIPT.test(text.slice(-1)) ? text : `${text} `;
    const rest = /^\p{Ll}+/u.exec(next.text.slice(0, WORD_LENGTH))?.[0];
    return rest === undefined || isCompound(stem.toLowerCase(), rest, words) ? text : text.slice(0, -1);
  });
  return parts.join("").replaceAll("\u00ad", "");
}

/** Whether a hyphen at the end of a line belongs to the word, judged by how the document spells it elsewhere. */
function isCompound(stem: string, rest: string, words: ReadonlySet<string>): boolean {
  if (words.has(`${stem}-${rest}`)) return true;
  return !words.has(stem + rest) && [stem, rest].every((part) => part.length > 3 && words.has(part));
}

/** In lower case, with each hyphenated pair, and without the halves of words that a line end breaks. */
function wordsOf(pages: readonly PdfPage[]): Set<string> {
  const words = new Set<string>();
  let followsBreak = false;
  for (const { text } of pages.flatMap(({ lines }) => lines)) {
    const broken = BROKEN_WORD.exec(text.slice(-WORD_LENGTH))?.[0] ?? "";
    const whole = text.slice(0, text.length - broken.length).toLowerCase();
    for (const { 0: word, 1: next, index } of whole.matchAll(/\p{L}{1,40}(?=(-\p{L}{1,40})?)/gu)) {
      if (index > 0 || !followsBreak) words.add(word);
      if (next) words.add(word + next);
    }
    followsBreak = broken !== "";
  }
  return words;
}
