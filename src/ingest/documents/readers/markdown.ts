// Markdown is its own text. The parser only says which lines make which block.
import MarkdownIt from "markdown-it";
import type { Block, DocumentText } from "../document.js";
import { type Line, linesOf } from "./lines.js";
import { asTitle, firstHeading } from "./text-builder.js";

const FRONT_MATTER_LENGTH = 16_384;
/** YAML or TOML. A first line that sets no key shows that the dashes are a rule. */
const FRONT_MATTER =
  /^(---|\+\+\+)[ \t]*[\r\n]+(?=(?:#.*[\r\n]+)*[\w"'-]+ ?[:=])[^]*?[\r\n](?:\1|\.\.\.)[ \t]*(?![^\r\n])/;
const TITLE_SETTING = /^title ?[:=][ \t]*(?:"(.*)"|'(.*)'|([^\s>|].*))/m;
const HEADING_LENGTH = 1000;
const KIND_OF_TOKEN = new Map<string, Block["kind"]>([
  ["paragraph_open", "prose"],
  ["html_block", "prose"],
  ["heading_open", "heading"],
  ["fence", "lines"],
  ["code_block", "lines"],
  ["table_open", "lines"],
]);

/**
 * The parser sees a window of lines at a time, and only the ends of a long line. Its tokens take hundreds of times
 * the size of their text, and its time is quadratic in the lines of some quotations.
 */
const WINDOW_LINES = 500;
const LINE_END_LENGTH = 1000;

const blockParser = new MarkdownIt({ html: true, maxNesting: 20 }).disable(["reference", "inline"]);
const inlineParser = new MarkdownIt({ html: true, maxNesting: 5 });

export function readMarkdown(text: string): DocumentText {
  const frontMatter = FRONT_MATTER.exec(text.slice(0, FRONT_MATTER_LENGTH))?.[0] ?? "";
  // Its description and keywords are worth searching.
  const blocks: Block[] = frontMatter ? [{ kind: "lines", start: 0, end: frontMatter.length }] : [];
  const lines = linesOf(text, frontMatter.length);
  let window: Line[] = [];
  for (let isLast = false; !isLast;) {
    for (let next; window.length < WINDOW_LINES && !(next = lines.next()).done;) window.push(next.value);
    isLast = window.length < WINDOW_LINES;
    window = addBlocks(blocks, text, window, isLast);
  }
  const title = asTitle(TITLE_SETTING.exec(frontMatter)?.slice(1).join("") ?? "") ?? firstHeading(blocks);
  return { format: "markdown", text, ...(title && { title }), blocks };
}

/** Returns the lines that the next window must begin with. */
function addBlocks(blocks: Block[], text: string, window: readonly Line[], isLast: boolean): Line[] {
  const tokens = blockParser.parse(window.map((line) => `${sourceOf(text, line)}\n`).join(""), {});
  const last = tokens.findLast(({ map, level, type }) => map && level === (type === "list_item_open" ? 1 : 0));
  const [lastStart = 0, lastEnd = 0] = last?.map ?? [];
  // The last block may go on, so it is left for the next window, unless it fills this one.
  const endLine = isLast || lastStart === 0 ? window.length : lastStart;
  let linesTaken = 0;
  const take = (line: number): Line | undefined => {
    const before = blocks.at(-1)?.end ?? 0;
    const filled = window.slice(linesTaken, line).filter(({ start, end }) => start < end && start >= before);
    linesTaken = line;
    return filled[0] && { start: filled[0].start, end: filled.at(-1)?.end ?? filled[0].end };
  };
  /** A rule has no token here, nor has what is nested too deep for the parser. */
  const takeUnparsed = (line: number): void => {
    const span = take(line);
    if (span && /[\p{L}\p{N}]/u.test(text.slice(span.start, span.end))) blocks.push({ kind: "lines", ...span });
  };
  for (const [at, { type, tag, map }] of tokens.entries()) {
    const kind = KIND_OF_TOKEN.get(type);
    if (!kind || !map || map[0] >= endLine) continue;
    takeUnparsed(map[0]);
    const span = take(map[1]);
    if (!span) continue;
    // A long paragraph that happens to have a rule right under it is no heading.
    const isHeading = kind === "heading" && span.end - span.start <= HEADING_LENGTH;
    const title = isHeading ? titleOf(tokens[at + 1]?.content ?? "") : undefined;
    if (title) blocks.push({ kind, ...span, level: Number(tag.slice(1)), title });
    else blocks.push({ kind: kind === "heading" ? "prose" : kind, ...span });
  }
  takeUnparsed(endLine);
  if (isLast || lastStart > 0 || !last || lastEnd < window.length) return window.slice(endLine);
  // A block that fills the window goes on in the next: a fence is opened again, and a table gets its header again.
  const isOpenFence = last.type === "fence" && last.content.split("\n").length === window.length;
  return window.slice(0, isOpenFence ? 1 : last.type === "table_open" ? 2 : 0);
}

function sourceOf(text: string, { start, end }: Line): string {
  if (end - start <= 2 * LINE_END_LENGTH) return text.slice(start, end);
  return text.slice(start, start + LINE_END_LENGTH) + text.slice(end - LINE_END_LENGTH, end);
}

function titleOf(source: string): string | undefined {
  if (!/[\\`*_~[<&{]/.test(source)) return asTitle(source);
  const tokens = inlineParser.parseInline(source.replace(/\{#[\w-]+\}$/, ""), {})[0]?.children ?? [];
  const words = tokens.map(({ type, content }) =>
    type === "html_inline" ? "" : type.endsWith("break") ? " " : content,
  );
  return asTitle(words.join(""));
}
