import type { Block, DocumentText } from "../document.js";

/** Longer than any word, hash or path. */
const MIN_LENGTH = 400;
/** A run is matched in pieces, since one loop over megabytes would overflow the matcher's stack. */
const PIECE = /[A-Za-z0-9+/=]{60,4096}/g;
/** What may lie between the lines of wrapped base64. */
const LINE_BREAK = /^(?:\r?\n|\\n)?[ \t]{0,16}$/;
const MAX_BREAK_LENGTH = 18;

/** Takes inline images and the like out of the blocks. They cost the model hundreds of chunks, and mean nothing. */
export function withoutBase64(document: DocumentText): DocumentText {
  const { text } = document;
  const blocks = document.blocks.flatMap((block) => {
    if (block.kind === "heading" || block.end - block.start < MIN_LENGTH) return block;
    const parts: Block[] = [];
    let { start } = block;
    for (const [from, to] of runsIn(text.slice(block.start, block.end))) {
      parts.push({ ...block, start, end: block.start + from });
      start = block.start + to;
    }
    return [...parts, { ...block, start }].filter(({ start, end }) => /\S/.test(text.slice(start, end)));
  });
  return { ...document, blocks };
}

function runsIn(text: string): [from: number, to: number][] {
  const runs: [number, number][] = [];
  for (const { 0: piece, index: at } of text.matchAll(PIECE)) {
    const last = runs.at(-1);
    if (last && at - last[1] <= MAX_BREAK_LENGTH && LINE_BREAK.test(text.slice(last[1], at)))
      last[1] = at + piece.length;
    else runs.push([at, at + piece.length]);
  }
  // A gene's sequence, or a column of hashes, lacks one of the three.
  const isMixed = (run: string): boolean => [/[a-z]/, /[A-Z]/, /\d/].every((kind) => kind.test(run));
  return runs.filter(([from, to]) => to - from >= MIN_LENGTH && isMixed(text.slice(from, to)));
}
