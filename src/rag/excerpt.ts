import type { Passage } from "./passage.js";

/** The text of one row, and where it is from. */
export interface Excerpt extends Omit<Passage, "number" | "keys" | "tokens" | "endOffset"> {
  readonly key: string;
  /** Its number among its document's chunks. Absent if it is no chunk, or its text is no longer what was extracted. */
  readonly chunk?: number;
}

export function endOf({ startOffset, text }: Pick<Excerpt, "startOffset" | "text">): number {
  return startOffset + text.length;
}

/** The text from `start` to `end` of the document whose chunks these are, in order. What they overlap in comes once. */
export function stitch(excerpts: readonly Excerpt[], start: number, end: number): string {
  let text = "";
  for (const excerpt of excerpts) {
    const from = excerpt.startOffset;
    text += blanks(Math.min(from, end) - start - text.length);
    if (from < end) text += excerpt.text.slice(start + text.length - from, end - from);
  }
  return text;
}

/** Chunks are trimmed, so only the length of the white space between two is known. */
function blanks(length: number): string {
  return length > 0 ? "\n\n".slice(0, length).padEnd(length) : "";
}

/** Keeps the first of those that differ in white space alone. */
export function withoutDuplicates(excerpts: readonly Excerpt[]): Excerpt[] {
  const seen = new Set<string>();
  return excerpts.filter(({ text }) => {
    const plain = text.replace(/\s{2,}|[^\S ]/g, " ").trim();
    return seen.size < seen.add(plain).size;
  });
}
