// From the pieces of text that a PDF page draws to its lines, in the order in which they are drawn.
import type { PDFPageProxy } from "pdfjs-dist/legacy/build/pdf.mjs";

/** Lengths are in points, along and across the writing. `y` grows upwards. */
export interface PdfLine {
  text: string;
  left: number;
  right: number;
  y: number;
  /** Of the font of its longest piece. */
  size: number;
  isMonospaced: boolean;
}

export interface PdfPage {
  readonly lines: readonly PdfLine[];
  readonly bottom: number;
  readonly top: number;
}

type TextContent = Awaited<ReturnType<PDFPageProxy["getTextContent"]>>;

/** Chinese and Japanese, whose fonts are all of one width. */
export const UNSPACED_SCRIPT = /[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]/;
/** In font sizes: a superscript stays within it, and the next line does not. */
const SAME_LINE = 0.6;
const WORD_GAP = 0.2;
/** The share of the page's height, at each end, in which a running head or foot lies. */
const MARGIN = 0.15;
const LEAST_REPEATS = 4;

export function linesOfPage({ items, styles }: TextContent): PdfLine[] {
  const lines: PdfLine[] = [];
  let longest = 0;
  for (const item of items) {
    if (!("str" in item) || item.str === "") continue;
    const style = styles[item.fontName];
    const [a = 1, b = 0, c = 0, d = 1, e = 0, f = 0]: number[] = item.transform;
    const angle = Math.atan2(b, a) - (style?.vertical ? Math.PI / 2 : 0);
    const left = e * Math.cos(angle) + f * Math.sin(angle);
    const y = f * Math.cos(angle) - e * Math.sin(angle);
    const right = left + (style?.vertical ? item.height : item.width);
    const size = Math.hypot(c, d) || 1;
    const isMonospaced = style?.fontFamily === "monospace" && !UNSPACED_SCRIPT.test(item.str);
    const line = lines.at(-1);
    if (item.str.trim() === "") {
      if (line) line.text += " ";
    } else if (line && Math.abs(y - line.y) < SAME_LINE * Math.max(size, line.size)) {
      const isApart = item.dir !== "rtl" && (left - line.right > WORD_GAP * size || right < line.left);
      line.text += isApart ? ` ${item.str}` : item.str;
      line.right = right;
      line.isMonospaced &&= isMonospaced;
      if (item.str.length > longest) [longest, line.size, line.y] = [item.str.length, size, y];
    } else {
      lines.push({ text: item.str, left, right, y, size, isMonospaced });
      longest = item.str.length;
    }
  }
  for (const line of lines) line.text = tidy(line.text);
  return lines.filter(({ text }) => text !== "");
}

/** Glyphs that map to no character come as controls. A table of contents leads to its page numbers with dots. */
function tidy(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .replace(/[\ufb00-\ufb06]/g, (ligature) => ligature.normalize("NFKC"))
    .replace(/\. ?\. ?\. ?\. ?\.[. ]*/g, "… ")
    .trim();
}

/** The running heads and feet: lines alone in a margin that repeat their words, or count the pages. */
export function runningLines(pages: readonly PdfPage[]): Set<PdfLine> {
  const groups = new Map<string, PdfLine[]>();
  const join = (key: string, line: PdfLine): void => void (groups.get(key)?.push(line) ?? groups.set(key, [line]));
  for (const [at, page] of pages.entries()) {
    for (const line of marginLines(page)) {
      const place = Math.round(line.y);
      join(`words ${place} ${line.text}`, line);
      const numbers = [/^\d+\b/, /\b\d+$/, /\b\d+(?= ?(?:\/|of) ?\d+$)/].map((at) => Number(at.exec(line.text)?.[0]));
      // Front matter makes the printed number lower than the position, never higher.
      for (const number of new Set(numbers)) if (number <= at + 1) join(`number ${place} ${at - number}`, line);
    }
  }
  const repeated = [...groups].filter(([, lines]) => lines.length >= LEAST_REPEATS);
  // Repeated words are kept once, so that they can be found.
  return new Set(repeated.flatMap(([key, lines]) => (key.startsWith("words") ? lines.slice(1) : lines)));
}

function marginLines({ lines, bottom, top }: PdfPage): PdfLine[] {
  if (lines.length < 4) return [];
  const sorted = lines.toSorted((a, b) => a.y - b.y);
  const margin = MARGIN * (top - bottom);
  return [sorted.slice(0, 2), sorted.slice(-2).reverse()].flatMap(([line, next]) => {
    if (!line || !next) return [];
    const isInMargin = line.y < bottom + margin || line.y > top - margin;
    return isInMargin && Math.abs(line.y - next.y) > 1.8 * line.size && line.text.length < 200 ? [line] : [];
  });
}
