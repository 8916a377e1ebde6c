import type { Block, DocumentFormat, DocumentText } from "../document.js";
import { DOCUMENT_LIMITS } from "../limits.js";
import { skipLongText } from "./unreadable.js";

/** A table row that is longer lays out a page, and its cells hold paragraphs. */
export const ROW_LENGTH = 2000;
const TITLE_LENGTH = 300;
const BETWEEN_BLOCKS = "\n\n";

/** On one line, and short enough to be stored with every chunk. */
export function asTitle(text: string): string | undefined {
  const line = text.trimStart().slice(0, 4 * TITLE_LENGTH);
  return (
    line
      .replace(/[\s\p{Cc}]+/gu, " ")
      .slice(0, TITLE_LENGTH)
      .replace(/[\ud800-\udbff]$/, "")
      .trim()
      .toWellFormed() || undefined
  );
}

/** The text of a format whose file is not its own text, block by block. */
export class TextBuilder {
  private readonly parts: string[] = [];
  private readonly blocks: Block[] = [];
  private length = 0;

  /** Blank text adds nothing. */
  add(content: string, { kind, ...rest }: Omit<Block, "start" | "end"> = { kind: "prose" }): void {
    // The first line of code keeps its indentation.
    const indented = kind === "lines" ? content.slice(content.lastIndexOf("\n", content.search(/\S/)) + 1) : undefined;
    const text = (indented?.trimEnd() ?? content.trim()).toWellFormed();
    if (text === "") return;
    this.expect(text.length);
    const title = kind === "heading" ? { title: asTitle(rest.title ?? text) } : undefined;
    this.blocks.push({ kind, start: this.length, end: this.length + text.length, ...rest, ...title });
    this.parts.push(text);
    this.length += text.length + BETWEEN_BLOCKS.length;
  }

  /** Gives up early if a block that is being put together will not fit. */
  expect(length: number): void {
    if (this.length + length > DOCUMENT_LIMITS.textLength) skipLongText();
  }

  build(format: DocumentFormat, declaredTitle = ""): DocumentText {
    const title = asTitle(declaredTitle) ?? firstHeading(this.blocks);
    return { format, text: this.parts.join(BETWEEN_BLOCKS), ...(title && { title }), blocks: this.blocks };
  }
}

/** The title of a document that declares none: its first heading, if that is of the top level and on the first page. */
export function firstHeading(blocks: readonly Block[]): string | undefined {
  const heading = blocks.find(({ kind }) => kind === "heading");
  return heading?.level === 1 && (heading.page ?? 1) === 1 ? heading.title : undefined;
}
