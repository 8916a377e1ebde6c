// HTML and XML as a stream of events. No DTD is read, so no entity can name a file or expand without bound.
import { Parser } from "htmlparser2";

export type Attributes = Readonly<Record<string, string | undefined>>;

/** Each `open` has its `close`, even if the end tag is missing. */
export interface MarkupHandler {
  open(name: string, attributes: Attributes): void;
  close(name: string): void;
  text(text: string): void;
}

/** The parser's work for each tag grows with the depth. As in browsers, what is nested deeper is laid flat. */
const MAX_DEPTH = 256;
/** Their content is not markup, so they add one level at most. */
const RAW_TEXT = new Set(["script", "style", "title"]);

export class MarkupParser extends Parser {
  private readonly depth: { value: number };
  private isOpening = false;
  private isFlat = false;

  constructor(dialect: "html" | "xhtml" | "xml", handler: MarkupHandler) {
    const depth = { value: 0 };
    super(
      {
        onopentag: (name, attributes) => (depth.value++, handler.open(name, attributes)),
        onclosetag: (name) => (depth.value--, handler.close(name)),
        ontext: (text) => handler.text(text),
      },
      { xmlMode: dialect === "xml", recognizeSelfClosing: dialect !== "html", recognizeCDATA: dialect !== "html" },
    );
    this.depth = depth;
  }

  override onopentagname(start: number, end: number): void {
    this.isOpening = true;
    this.isFlat = this.depth.value >= MAX_DEPTH;
    super.onopentagname(start, end);
  }

  override onclosetag(start: number, end: number): void {
    this.isOpening = false;
    super.onclosetag(start, end);
  }

  protected override isVoidElement(name: string): boolean {
    const isTooDeep = this.isOpening && this.isFlat && (!RAW_TEXT.has(name) || this.depth.value > 2 * MAX_DEPTH);
    return isTooDeep || super.isVoidElement(name);
  }
}

export function parseMarkup(text: string, dialect: "html" | "xhtml" | "xml", handler: MarkupHandler): void {
  new MarkupParser(dialect, handler).end(text);
}
