// The paragraphs and table rows of WordprocessingML, as Word shows them with tracked changes accepted.
import type { Attributes, MarkupHandler } from "./markup.js";
import { ROW_LENGTH, type TextBuilder } from "./text-builder.js";
import { localName } from "./zip-package.js";

export interface Paragraph {
  text: string;
  /** Those that it refers to, such as "footnote 2". */
  readonly notes: string[];
  isRow?: boolean;
  styleId?: string;
  outlineLevel?: number;
  isListItem?: boolean;
}

/** Deleted text, former settings, tab stops, pronunciations, and the second copy that a drawing has for old readers. */
const UNSEEN = new Set(["del", "moveFrom", "pPrChange", "rPrChange", "tabs", "rt", "Fallback"]);
const CHARACTERS = new Map([
  ["tab", "\t"],
  ["ptab", "\t"],
  ["br", "\n"],
  ["cr", "\n"],
  ["noBreakHyphen", "-"],
]);

/** Whatever its namespace prefix. */
export function attributeOf(attributes: Attributes, wanted: string): string | undefined {
  for (const name in attributes) if (localName(name) === wanted) return attributes[name];
  return undefined;
}

export class ParagraphWalker implements MarkupHandler {
  /** The footnote or endnote that is being read. */
  note = "";
  hasImages = false;
  private readonly builder: TextBuilder;
  private readonly onParagraph: (paragraph: Paragraph) => void;
  /** A text box has its paragraphs within another. */
  private readonly paragraphs: Paragraph[] = [];
  /** The paragraphs of each cell of the open row. The cells of a table within it count as its own. */
  private cells: Paragraph[][] = [];
  private rowLength = 0;
  private rowDepth = 0;
  private unseenDepth = 0;
  private isText = false;
  private isHiddenRun = false;

  constructor(builder: TextBuilder, onParagraph: (paragraph: Paragraph) => void) {
    this.builder = builder;
    this.onParagraph = onParagraph;
  }

  open(name: string, attributes: Attributes): void {
    if (this.unseenDepth > 0 || UNSEEN.has(name)) return void this.unseenDepth++;
    const paragraph = this.paragraphs.at(-1);
    if (name === "p") this.paragraphs.push({ text: "", notes: [] });
    else if (name === "r") this.isHiddenRun = false;
    else if (name === "t") this.isText = true;
    else if (name === "tr") this.rowDepth++;
    else if (name === "tc") this.cells.push([]);
    else if (name === "blip" || name === "imagedata") this.hasImages = true;
    else if (name === "footnote" || name === "endnote") this.note = `${name} ${attributeOf(attributes, "id")}`;
    else if (name === "vanish") this.isHiddenRun = !/^(?:0|false|off)$/.test(attributeOf(attributes, "val") ?? "");
    else if (!paragraph) return;
    else if (name === "pStyle") paragraph.styleId = attributeOf(attributes, "val");
    else if (name === "outlineLvl") paragraph.outlineLevel = parseInt(attributeOf(attributes, "val") ?? "");
    else if (name === "numId") paragraph.isListItem = attributeOf(attributes, "val") !== "0";
    else if (name === "footnoteReference" || name === "endnoteReference") {
      paragraph.notes.push(`${name.replace("Reference", "")} ${attributeOf(attributes, "id")}`);
    } else this.append(CHARACTERS.get(name) ?? "");
  }

  text(text: string): void {
    if (this.isText) this.append(text.replaceAll("\u00ad", ""));
  }

  close(name: string): void {
    if (this.unseenDepth > 0) this.unseenDepth--;
    else if (name === "t") this.isText = false;
    else if (name === "r") this.isHiddenRun = false;
    else if (name === "p") this.endParagraph();
    else if (name === "tr" && --this.rowDepth === 0) this.endRow();
  }

  private append(text: string): void {
    const paragraph = this.paragraphs.at(-1);
    if (!paragraph || this.isHiddenRun) return;
    paragraph.text += text;
    this.builder.expect(this.rowLength + paragraph.text.length);
  }

  private endParagraph(): void {
    const paragraph = this.paragraphs.pop();
    if (!paragraph || (paragraph.text.trim() === "" && paragraph.notes.length === 0)) return;
    const cell = this.rowDepth > 0 ? this.cells.at(-1) : undefined;
    if (!cell) return this.onParagraph(paragraph);
    cell.push(paragraph);
    this.rowLength += paragraph.text.length;
  }

  private endRow(): void {
    const { cells, rowLength } = this;
    [this.cells, this.rowLength] = [[], 0];
    if (rowLength > ROW_LENGTH) return cells.flat().forEach(this.onParagraph);
    const texts = cells.map((cell) => cell.map(({ text }) => text.trim()).join(" ")).filter(Boolean);
    this.onParagraph({ text: texts.join(" | "), notes: cells.flat().flatMap(({ notes }) => notes), isRow: true });
  }
}
