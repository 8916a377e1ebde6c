// Text and source code, whose blocks lie between blank lines.
import type { Block, DocumentText } from "../document.js";
import { linesOf } from "./lines.js";

const INDENTED_OR_CLOSING = /[\s)\]}]/;

/** A log has no sentences, so its blocks are "lines". */
export function readPlainText(text: string, kind: "prose" | "lines" = "prose"): DocumentText {
  return { format: "text", text, blocks: blocksOf(text, kind, () => true) };
}

/** A blank line within a definition does not end its block: the next must start at the margin. */
export function readCode(text: string): DocumentText {
  return { format: "code", text, blocks: blocksOf(text, "lines", (first) => !INDENTED_OR_CLOSING.test(first)) };
}

function blocksOf(text: string, kind: Block["kind"], startsBlock: (firstCharacter: string) => boolean): Block[] {
  const blocks: { kind: Block["kind"]; start: number; end: number }[] = [];
  let followsBlank = false;
  for (const { start, end } of linesOf(text)) {
    if (start < end) {
      const last = blocks.at(-1);
      if (!last || (followsBlank && startsBlock(text.charAt(start)))) blocks.push({ kind, start, end });
      else last.end = end;
    }
    followsBlank = start === end;
  }
  return blocks;
}
