import type { Block, DocumentText } from "./document.js";

/** Every chunk stores its path, so one enormous heading must not multiply. */
const MAX_TITLE_LENGTH = 120;
const MAX_PATH_LENGTH = 400;
const MAX_LEVEL = 9;
/** A chunk may run over a rule or a list marker between two blocks, but not over more of what the reader left out. */
const MAX_MARKUP_BETWEEN_BLOCKS = 64;

/** A block less the blanks at its ends. */
export interface Part {
  readonly kind: Block["kind"];
  readonly start: number;
  readonly end: number;
  readonly heading: string | undefined;
}

/** Any number of headings and the blocks after them, on one page. No chunk reaches outside its section. */
export interface Section {
  readonly page: number | undefined;
  /** At least one. */
  readonly parts: Part[];
}

export function* sectionsOf({ text, blocks }: DocumentText): Generator<Section> {
  /** By level, with holes. */
  const titles: string[] = [];
  let heading: string | undefined;
  let section: Section | undefined;
  for (const block of blocks) {
    const [start, end] = trimmed(text, block.start, block.end);
    if (start === end) continue;
    if (block.kind === "heading") {
      titles.length = Math.min(Math.max(block.level ?? 1, 1), MAX_LEVEL) - 1;
      titles.push(shortened(block.title ?? text.slice(start, end)));
      heading = pathOf(titles);
    }
    const part = { kind: block.kind, start, end, heading };
    if (section && section.page === block.page && follows(text, section.parts.at(-1)!, part)) {
      section.parts.push(part);
      continue;
    }
    if (section) yield section;
    section = { page: block.page, parts: [part] };
  }
  if (section) yield section;
}

function follows(text: string, last: Part, part: Part): boolean {
  if (last.kind === "heading") return true;
  return part.kind !== "heading" && text.slice(last.end, part.start).trim().length <= MAX_MARKUP_BETWEEN_BLOCKS;
}

/** The range without the blanks at its ends. */
export function trimmed(text: string, start: number, end: number): [start: number, end: number] {
  const rest = text.slice(start, end).trimStart();
  return [end - rest.length, end - rest.length + rest.trimEnd().length];
}

function shortened(title: string): string {
  const line = title.trim().replace(/\s+/g, " ");
  if (line.length <= MAX_TITLE_LENGTH) return line;
  return `${line.slice(0, MAX_TITLE_LENGTH - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** The outermost headings give way if the path is too long. */
function pathOf(titles: readonly string[]): string | undefined {
  const kept = titles.filter((title) => title !== "");
  while (kept.join(" > ").length > MAX_PATH_LENGTH) kept.shift();
  return kept.length > 0 ? kept.join(" > ") : undefined;
}
