import { quote } from "../../base/errors.js";
import { refuse } from "./fault.js";

export interface Token {
  readonly kind: "word" | "quoted" | "string" | "number" | "parameter" | "symbol" | "end";
  /** Without its quotes or colon. */
  readonly text: string;
  /** What the grammar matches: a symbol, or a word in lower case. Empty for the other kinds. */
  readonly tag: string;
  readonly at: number;
}

const SPACE = /\s+|--[^\n\r]*/y;
const COMMENT_MARK = /\/\*|\*\//g;
const WORD = /[\p{L}_][\p{L}\p{N}\p{M}_$.]*/uy;
const PARAMETER = /:[\p{L}\p{N}_][\p{L}\p{N}\p{M}_]*/uy;
const NUMBER = /(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?/y;
const SYMBOL = /<>|<=|>=|!=|==|::|@>|<@|&&|\|\||->|[=<>()[\],+\-*/%~]/y;

const INSTEAD = new Map([
  ["?", "parameters are named, as in :name"],
  ["$", "parameters are named, as in :name"],
  ["!", "write NOT"],
  ["&", "write AND"],
  ["|", "write OR"],
  [";", "give one condition, with no semicolon"],
  ["{", "a JSON filter belongs in filter, not in where"],
  ...[..."‘’“”"].map((mark) => [mark, "strings take straight single quotes"] as const),
]);

/** Reads one token ahead, so that a text which breaks a limit is not read to its end. */
export class Tokens {
  current: Token;
  readonly source: string;
  private offset = 0;

  constructor(source: string) {
    this.source = source;
    this.current = this.scan();
  }

  take(): Token {
    const taken = this.current;
    this.current = this.scan();
    return taken;
  }

  /** The token after the current one. */
  peek(): Token {
    const { offset } = this;
    const next = this.scan();
    this.offset = offset;
    return next;
  }

  /** Takes the current token, and lets `read` take what follows it by rules of its own. */
  takeBefore<Result>(read: (rest: string, at: number) => [Result, length: number]): Result {
    this.skipBlanks();
    const [result, length] = read(this.source.slice(this.offset), this.offset);
    this.offset += length;
    this.current = this.scan();
    return result;
  }

  sees(tag: string): boolean {
    return this.current.tag === tag;
  }

  accept(tag: string): boolean {
    if (!this.sees(tag)) return false;
    this.take();
    return true;
  }

  expect(...tags: string[]): void {
    for (const tag of tags) if (!this.accept(tag)) this.refuseCurrent(/\w/.test(tag) ? tag.toUpperCase() : `"${tag}"`);
  }

  refuseCurrent(expected: string): never {
    return refuse(this.current.at, `expected ${expected}`);
  }

  private scan(): Token {
    this.skipBlanks();
    const at = this.offset;
    const first = this.source[at];
    if (first === undefined) return { kind: "end", text: "", tag: "", at };
    if (first === "'") return { kind: "string", text: this.readQuoted(first), tag: "", at };
    if (first === '"' || first === "`") return { kind: "quoted", text: this.readQuoted(first), tag: "", at };

    let text: string | undefined;
    if ((text = this.read(WORD))) return { kind: "word", text, tag: text.toLowerCase(), at };
    if ((text = this.read(SYMBOL))) return { kind: "symbol", text, tag: text, at };
    if ((text = this.read(PARAMETER))) return { kind: "parameter", text: text.slice(1), tag: "", at };
    if ((text = this.read(NUMBER))) {
      if (this.read(WORD)) refuse(at, "this is no number; a name that begins with a digit takes double quotes");
      return { kind: "number", text, tag: "", at };
    }
    const character = String.fromCodePoint(this.source.codePointAt(at)!);
    const instead = INSTEAD.get(character) ?? "a name that holds it takes double quotes";
    return refuse(at, `unexpected ${quote(character)}; ${instead}`);
  }

  private read(pattern: RegExp): string | undefined {
    const start = (pattern.lastIndex = this.offset);
    return pattern.test(this.source) ? this.source.slice(start, (this.offset = pattern.lastIndex)) : undefined;
  }

  private skipBlanks(): void {
    for (;;) {
      const first = this.source[this.offset];
      if (first === " ") this.offset++;
      else if (first === "/" && this.source[this.offset + 1] === "*") this.skipComment();
      else if (first === undefined || (first > " " && first <= "~" && first !== "-") || !this.read(SPACE)) return;
    }
  }

  /** Block comments nest. */
  private skipComment(): void {
    COMMENT_MARK.lastIndex = this.offset + 2;
    for (let open = 1; open > 0;) {
      const mark = COMMENT_MARK.exec(this.source) ?? refuse(this.offset, "this comment has no closing */");
      open += mark[0] === "/*" ? 1 : -1;
    }
    this.offset = COMMENT_MARK.lastIndex;
  }

  /** A doubled mark stands for itself. */
  private readQuoted(mark: string): string {
    const { source, offset } = this;
    let end = source.indexOf(mark, offset + 1);
    const firstMark = end;
    while (end >= 0 && source[end + 1] === mark) end = source.indexOf(mark, end + 2);
    if (end < 0) refuse(offset, `the closing ${mark} is missing; write ${mark}${mark} for one inside the quotes`);
    this.offset = end + 1;
    const text = source.slice(offset + 1, end);
    return end === firstMark ? text : text.replaceAll(mark + mark, mark);
  }
}
