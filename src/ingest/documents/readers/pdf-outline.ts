// The headings of a PDF: the entries of its outline, and the lines that they point at.
import type { PDFDocumentProxy } from "pdfjs-dist/legacy/build/pdf.mjs";
import type { PdfLine } from "./pdf-lines.js";
import { asTitle } from "./text-builder.js";

export interface OutlineEntry {
  readonly title: string;
  readonly level: number;
  /** The height on its page that it points at. */
  readonly y: number | undefined;
}

/** By page number. */
export type Outline = ReadonlyMap<number, readonly OutlineEntry[]>;

export interface PlacedHeading extends OutlineEntry {
  /** How many lines print it. If none does, it stands before the line. */
  readonly lineCount: number;
}

type OutlineNode = Awaited<ReturnType<PDFDocumentProxy["getOutline"]>>[number];

/** Each entry is compared with each line of its page. */
const MOST_ENTRIES_PER_PAGE = 100;
const MOST_LINES_PER_HEADING = 3;
/** The longest that may stand before a title, as in "Appendix A". */
const NUMBERING_LENGTH = 12;
/** Where each kind of destination has its height. */
const PLACE_OF_Y = new Map([
  ["XYZ", 3],
  ["FitH", 2],
  ["FitBH", 2],
  ["FitR", 5],
]);

/** An outline that is damaged costs only the headings. */
export async function readOutline(pdf: PDFDocumentProxy, pageOfObject: ReadonlyMap<number, number>): Promise<Outline> {
  const outline = new Map<number, OutlineEntry[]>();
  const roots = (await pdf.getOutline().catch(() => undefined)) ?? [];
  const pending = roots.map((node) => ({ node, level: 1 })).reverse();
  for (let next; (next = pending.pop());) {
    const { node, level } = next;
    const children: OutlineNode[] = node.items;
    for (const child of children.toReversed()) pending.push({ node: child, level: level + 1 });
    const destination = typeof node.dest === "string" ? await pdf.getDestination(node.dest).catch(() => []) : node.dest;
    const [target, kind] = destination ?? [];
    const page = typeof target === "number" ? target + 1 : pageOfObject.get(target?.num);
    const title = asTitle(node.title);
    if (page === undefined || !title) continue;
    const y: unknown = destination?.[PLACE_OF_Y.get(kind?.name) ?? -1];
    const entries = outline.get(page) ?? [];
    if (entries.length < MOST_ENTRIES_PER_PAGE)
      entries.push({ title, level, y: typeof y === "number" ? y : undefined });
    outline.set(page, entries);
  }
  return outline;
}

/** The headings of one page, by the position of their first line. */
export function placeHeadings(lines: readonly PdfLine[], entries: readonly OutlineEntry[]): PlacedHeading[][] {
  const placed: PlacedHeading[][] = [];
  const keys = entries.length > 0 ? lines.map(({ text }) => keyOf(text)) : [];
  let from = 0;
  for (const entry of entries) {
    const { y = Infinity } = entry;
    const below = lines.findIndex((line, at) => at >= from && line.y <= y + line.size / 2);
    const near = below < 0 ? lines.length : below;
    const [at, lineCount] = findTitle(keys, keyOf(entry.title), near) ??
      findTitle(keys, keyOf(entry.title), from) ?? [near, 0];
    (placed[at] ??= []).push({ ...entry, lineCount });
    from = at + lineCount;
  }
  return placed;
}

/** The first line and the number of the lines that spell the title, perhaps after a number of their own. */
function findTitle(keys: readonly string[], title: string, from: number): [number, number] | undefined {
  for (let at = from; title !== "" && at < keys.length; at++) {
    let spelled = "";
    for (const [count, key] of keys.slice(at, at + MOST_LINES_PER_HEADING).entries()) {
      spelled += key;
      if (spelled.length > title.length + NUMBERING_LENGTH) break;
      if (spelled.endsWith(title) && isNumbering(spelled.slice(0, -title.length))) return [at, count + 1];
    }
  }
  return undefined;
}

function isNumbering(key: string): boolean {
  return /^(?:chapter|appendix|part|section)?(?:[a-z]?|[ivx]+)\d*$/.test(key);
}

function keyOf(text: string): string {
  return text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "");
}
