// HTML as the text that a reader sees, in one pass and without a tree.
import type { Block, DocumentText } from "../document.js";
import { type Attributes, parseMarkup } from "./markup.js";
import { ROW_LENGTH, TextBuilder } from "./text-builder.js";

const setOf = (words: string): ReadonlySet<string> => new Set(words.split(/\s+/));
const UNSEEN = setOf("script style template iframe noembed noframes select datalist annotation annotation-xml rp");
const BLOCKS = setOf(`address article aside blockquote body caption center dd details dialog div dl dt fieldset
  figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav ol p pre section summary
  table td th tr ul`);
const CHROME_ROLES = setOf("navigation search menu menubar toolbar");
/** As DocBook, Texinfo and Sphinx name their navigation and their links to a heading. */
const CHROME_CLASS = /(?:^|\s)(?:navheader|navfooter|nav-panel|breadcrumbs?|headerlink|copiable-anchor)(?:\s|$)/;
const HIDING_STYLE = /(?:^|;)\s{0,20}display\s*:\s*none/i;
const SPACES = /[ \t\r\n\f\u00a0]+/g;

export function readHtml(html: string): DocumentText {
  const page = new Page(false).read(html);
  // A page may be all navigation, or have left a `nav` open.
  return page.blocks.length > 0 ? page : new Page(true).read(html);
}

class Page {
  private readonly keepsChrome: boolean;
  private readonly builder = new TextBuilder();
  /** What to do at the end of each open element. */
  private readonly closers: ((() => void) | undefined)[] = [];
  private parts: string[] = [];
  private length = 0;
  /** What goes before the next text, if any comes: a space, a line end or the bar between cells. */
  private gap = "";
  private bullet = "";
  /** The last number of each open list. NaN if it is not numbered. */
  private readonly lists: number[] = [];
  private level: number | undefined;
  private title: string | undefined;
  private readonly within = { unseen: 0, chrome: 0, title: 0, svg: 0, pre: 0, row: 0 };

  constructor(keepsChrome: boolean) {
    this.keepsChrome = keepsChrome;
  }

  read(html: string): DocumentText {
    parseMarkup(html, /^\s*<\?xml/.test(html) ? "xhtml" : "html", {
      open: (name, attributes) => void this.closers.push(this.open(name, attributes)),
      close: () => this.closers.pop()?.(),
      text: (text) => this.addText(text),
    });
    this.endBlock();
    return this.builder.build("html", this.title);
  }

  private enter(context: keyof Page["within"]): () => void {
    this.within[context]++;
    return () => void this.within[context]--;
  }

  private open(name: string, attributes: Attributes): (() => void) | undefined {
    const { within } = this;
    if (within.unseen > 0) return undefined;
    if (UNSEEN.has(name) || isHidden(name, attributes)) return this.enter("unseen");
    if (name === "title") return this.enter(within.svg > 0 || this.title !== undefined ? "unseen" : "title");
    if (name === "svg") return this.enter("svg");
    if (within.chrome > 0) return this.reopenContent(name);
    if (!this.keepsChrome && isChrome(name, attributes)) {
      if (BLOCKS.has(name)) this.breakText();
      return this.enter("chrome");
    }
    if (name === "br") this.addLineEnd();
    else if (name === "img" && attributes.alt) this.addText(` ${attributes.alt} `);
    else if (name === "button" || name === "text" || name === "rt") this.gap ||= " ";
    return BLOCKS.has(name) ? this.openBlock(name, attributes) : undefined;
  }

  /** The main content is no navigation, even if an end tag is missing above it. */
  private reopenContent(name: string): (() => void) | undefined {
    if (name !== "main" && name !== "article") return undefined;
    const { chrome } = this.within;
    this.within.chrome = 0;
    return () => {
      this.endBlock();
      this.within.chrome = chrome;
    };
  }

  private openBlock(name: string, attributes: Attributes): () => void {
    if (/^h\d$/.test(name)) {
      this.endBlock();
      this.level = Number(name[1]);
      return () => {
        this.endBlock();
        this.level = undefined;
      };
    }
    if (name === "td" || name === "th") {
      this.gap = " | ";
      return () => void (this.gap = " | ");
    }
    if (name === "tr") {
      this.endBlock();
      const leave = this.enter("row");
      return () => (this.endBlock(), leave());
    }
    this.breakText();
    const leave = name === "pre" ? this.enter("pre") : this.openList(name, attributes);
    return () => (this.breakText(), leave?.());
  }

  private openList(name: string, { start = "1" }: Attributes): (() => void) | undefined {
    if (name === "ul" || name === "ol") {
      this.lists.push(name === "ol" ? Number(start) - 1 : NaN);
      return () => void this.lists.pop();
    }
    if (name !== "li") return undefined;
    const number = (this.lists.at(-1) ?? NaN) + 1;
    if (!Number.isNaN(number)) this.lists[this.lists.length - 1] = number;
    this.bullet = Number.isNaN(number) ? "- " : `${number}. `;
    return () => void (this.bullet = "");
  }

  /** A row of a table and a heading stay whole, whatever blocks they hold. */
  private breakText(): void {
    if (this.level !== undefined && this.length < ROW_LENGTH / 10) this.gap ||= " ";
    else if (this.within.row > 0 && this.length < ROW_LENGTH) this.gap ||= " ";
    else {
      this.endBlock();
      this.level = undefined;
    }
  }

  private addLineEnd(): void {
    if (this.within.pre > 0) this.append("\n");
    // Two in a row part paragraphs.
    else if (this.gap === "\n") this.breakText();
    else if (this.gap !== " | ") this.gap = "\n";
  }

  private addText(text: string): void {
    const { unseen, chrome, title, pre } = this.within;
    if (unseen > 0) return;
    if (title > 0) this.title = (this.title ?? "") + text;
    else if (chrome > 0) return;
    else if (pre > 0) this.append(text.replace(/\r\n?/g, "\n").replaceAll("\u00a0", " "));
    else {
      const spaced = text.replace(SPACES, " ");
      const words = spaced.trim();
      if (spaced.startsWith(" ")) this.gap ||= " ";
      if (words !== "") this.append(words);
      if (spaced.endsWith(" ")) this.gap ||= " ";
    }
  }

  private append(text: string): void {
    // Soft hyphens and zero-width spaces only say where a line may break, and would cut words in two for a search.
    const bullet = this.level === undefined ? this.bullet : "";
    const part = (this.length > 0 ? this.gap : "") + bullet + text.replace(/[\u00ad\u200b\0]/g, "");
    this.builder.expect((this.length += part.length));
    this.parts.push(part);
    this.gap = this.bullet = "";
  }

  private endBlock(): void {
    const { level, within } = this;
    if (this.length === 0) return;
    const isLines = within.pre > 0 || (within.row > 0 && this.length < ROW_LENGTH);
    const kind: Block["kind"] = isLines ? "lines" : "prose";
    const isHeading = level !== undefined && this.length < ROW_LENGTH;
    this.builder.add(this.parts.join(""), isHeading ? { kind: "heading", level } : { kind });
    [this.parts, this.length, this.gap] = [[], 0, ""];
  }
}

function isHidden(name: string, { hidden, style = "" }: Attributes): boolean {
  // A script shows the whole page once it has loaded.
  if (name === "html" || name === "body") return false;
  return (hidden !== undefined && hidden !== "until-found") || HIDING_STYLE.test(style);
}

function isChrome(name: string, { role = "", class: classes = "" }: Attributes): boolean {
  return name === "nav" || CHROME_ROLES.has(role) || CHROME_CLASS.test(classes);
}
