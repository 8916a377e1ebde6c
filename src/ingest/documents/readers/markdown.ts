// Markdown is its own text. The parser only says which lines make which block.
import MarkdownIt, { type Token } from "markdown-it";
import type { Block, DocumentText } from "../document.js";
import { linesOf } from "./lines.js";
import { asTitle, firstHeading } from "./text-builder.js";

const FRONT_MATTER_LENGTH = 16_384;
/** YAML or TOML. A first line that sets no key shows that the dashes are a rule. */
const FRONT_MATTER = /^(---|\+\+\+)[ \t]*[\r\n]+(?=(?:#.*[\r\n]+)*[\w"'-]+ ?[:=])[^]*?[\r\n](?:\1|\.\.\.)[ \t]*$/my;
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

const inlineParser = new MarkdownIt({ html: true });

export function readMarkdown(text: string): DocumentText {
  FRONT_MATTER.lastIndex = 0;
  const frontMatter = FRONT_MATTER.exec(text.slice(0, FRONT_MATTER_LENGTH))?.[0] ?? "";
  // Its description and keywords are worth searching.
  const blocks: Block[] = frontMatter ? [{ kind: "lines", start: 0, end: frontMatter.length }] : [];
  const body = text.slice(frontMatter.length);
  const lines = linesOf(body);
  let linesTaken = 0;
  /** The stretch from the last line taken up to `line`, less blank lines at its ends. */
  const take = (line: number): { start: number; end: number } | undefined => {
    let [start, end] = [-1, -1];
    for (let next; linesTaken < line && !(next = lines.next()).done; linesTaken++) {
      if (next.value.start === next.value.end) continue;
      if (start < 0) start = next.value.start;
      end = next.value.end;
    }
    return start < 0 ? undefined : { start: frontMatter.length + start, end: frontMatter.length + end };
  };
  /** Link definitions have no token, nor has what is nested too deep for the parser. */
  const takeUnparsed = (line: number): void => {
    const span = take(line);
    if (span && /[\p{L}\p{N}]/u.test(text.slice(span.start, span.end))) blocks.push({ kind: "lines", ...span });
  };
  parseBlocks(body, (token, next) => {
    const kind = KIND_OF_TOKEN.get(token.type);
    if (!kind || !token.map) return;
    takeUnparsed(token.map[0]);
    const span = take(token.map[1]);
    if (!span) return;
    if (kind !== "heading") return void blocks.push({ kind, ...span });
    const source = next?.content ?? "";
    // A long paragraph that happens to have a rule right under it is no heading.
    const title = source.length > HEADING_LENGTH ? undefined : titleOf(source);
    blocks.push(title ? { kind, ...span, level: Number(token.tag.slice(1)), title } : { kind: "prose", ...span });
  });
  takeUnparsed(Infinity);
  const title = asTitle(TITLE_SETTING.exec(frontMatter)?.slice(1).join("") ?? "") ?? firstHeading(blocks);
  return { format: "markdown", text, ...(title && { title }), blocks };
}

/** Hands over tokens as they are made, since all those of a long document take a hundred times its size. */
function parseBlocks(text: string, onToken: (token: Token, next: Token | undefined) => void): void {
  const drain = (tokens: Token[]): false => {
    tokens.forEach((token, at) => onToken(token, tokens[at + 1]));
    tokens.length = 0;
    return false;
  };
  const parser = new MarkdownIt({ html: true }).disable("reference");
  parser.core.ruler.enableOnly(["normalize", "block"]);
  parser.block.ruler.before("table", "drain", (state) => drain(state.tokens));
  drain(parser.parse(text, {}));
}

function titleOf(source: string): string | undefined {
  const tokens = inlineParser.parseInline(source.replace(/\{#[\w-]+\}$/, ""), {})[0]?.children ?? [];
  const words = tokens.map(({ type, content }) =>
    type === "html_inline" ? "" : type.endsWith("break") ? " " : content,
  );
  return asTitle(words.join(""));
}
