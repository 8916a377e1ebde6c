import { expect } from "vitest";
import type { DocumentHints, DocumentText, Unindexed } from "../../../../src/ingest/documents/document.js";
import { readDocument } from "../../../../src/ingest/documents/readers/read-document.js";

type Labels = Omit<DocumentHints, "name">;

export function outcomeOf(name: string, body: string | Uint8Array, labels: Labels = {}) {
  return readDocument(typeof body === "string" ? Buffer.from(body) : body, { name, ...labels });
}

/** What holds for every document. */
export function expectSound({ text, blocks, title = "" }: DocumentText): void {
  expect(text.isWellFormed() && title.isWellFormed()).toBe(true);
  const isSound = ({ start, end }: { start: number; end: number }, at: number): boolean =>
    start >= (blocks[at - 1]?.end ?? 0) && end <= text.length && text.slice(start, end).trim() !== "";
  expect(blocks.filter((block, at) => !isSound(block, at))).toEqual([]);
}

export async function read(name: string, body: string | Uint8Array, labels?: Labels): Promise<DocumentText> {
  const outcome = await outcomeOf(name, body, labels);
  if ("state" in outcome) throw new Error(`${name} was ${outcome.state}: ${outcome.reason}`);
  expectSound(outcome);
  return outcome;
}

/** Prose as it is, lines after "lines: ", and a heading's title after its level, as in "h2: ". */
export function blocksOf({ text, blocks }: DocumentText): string[] {
  return blocks.map(({ kind, start, end, level, title }) =>
    kind === "heading" ? `h${level}: ${title}` : (kind === "lines" ? "lines: " : "") + text.slice(start, end),
  );
}

export async function readBlocks(name: string, body: string | Uint8Array, labels?: Labels): Promise<string[]> {
  return blocksOf(await read(name, body, labels));
}

export function unindexed(state: Unindexed["state"], reason: RegExp): Unindexed {
  return { state, reason: expect.stringMatching(reason) };
}
