// Text in columns. Widths are counted in a terminal's cells, of which a Chinese character or an emoji takes two.
import stringWidth from "string-width";
import { printable } from "./terminal-text.js";

export interface Column {
  readonly heading: string;
  readonly cells: readonly string[];
  /** How narrow it may get and still read well. Without this it is never narrowed. */
  readonly comfortableWidth?: number;
  readonly isNumeric?: boolean;
  /** It is left out if it would crowd the others. */
  readonly isOptional?: boolean;
}

export interface Table {
  readonly text: string;
  /** The headings of the optional columns that had no room. */
  readonly leftOut: readonly string[];
}

interface Placed {
  readonly texts: readonly string[];
  readonly fullWidth: number;
  readonly column: Column;
  width: number;
}

const GAP = "  ";
const MIN_WIDTH = 4;
const MAX_LINES = 4;
/** In code units. It is more than any cell shows, and bounds the work on a long text. */
const MAX_CELL_LENGTH = 2000;
const ASCII = /^[ -~]*$/;
const graphemes = new Intl.Segmenter();

/** Cells wrap onto a few lines and are then cut. Lines outrun `width` only if the columns cannot get any narrower. */
export function formatTable(columns: readonly Column[], width: number): Table {
  const placed = chooseColumns(columns, width);
  fitWidths(placed, width);
  const [headings = [], ...rows] = placed[0]!.texts.map((_, row) => linesOf(placed, row));
  const rule = placed.map((column) => "-".repeat(column.width)).join(GAP);
  const shown = new Set(placed.map(({ column }) => column));
  return {
    text: `${[...headings, rule, ...rows.flat()].join("\n")}\n`,
    leftOut: columns.filter((column) => !shown.has(column)).map(({ heading }) => heading),
  };
}

function place(column: Column, tableWidth: number): Placed {
  const texts = [column.heading, ...column.cells].map((text) => {
    return printable(text.length > MAX_CELL_LENGTH ? `${text.slice(0, MAX_CELL_LENGTH)}…` : text).toWellFormed();
  });
  // Measuring is slow, and past the table's own width the exact figure is of no use.
  const fullWidth = texts.reduce((most, text) => (most > tableWidth ? most : Math.max(most, stringWidth(text))), 1);
  return { texts, fullWidth, column, width: Math.min(fullWidth, column.comfortableWidth ?? Infinity) };
}

function widthOf(placed: readonly Placed[]): number {
  return placed.reduce((sum, { width }) => sum + GAP.length + width, -GAP.length);
}

function chooseColumns(columns: readonly Column[], width: number): Placed[] {
  const all = columns.map((column) => place(column, width));
  let room = width - widthOf(all.filter(({ column }) => !column.isOptional));
  return all.filter(({ column, width }) => {
    if (!column.isOptional) return true;
    if (GAP.length + width > room) return false;
    room -= GAP.length + width;
    return true;
  });
}

/** Takes what is too much from the widest columns, or shares out what is spare among those that wrap. */
function fitWidths(placed: readonly Placed[], width: number): void {
  const flexible = placed.filter(({ column }) => column.comfortableWidth !== undefined);
  let spare = width - widthOf(placed);
  for (; spare < 0 && flexible.some((column) => column.width > MIN_WIDTH); spare++) {
    flexible.reduce((widest, column) => (column.width > widest.width ? column : widest)).width--;
  }
  while (spare > 0) {
    const wrapping = flexible.filter((column) => column.width < column.fullWidth).slice(0, spare);
    if (wrapping.length === 0) return;
    for (const column of wrapping) column.width++;
    spare -= wrapping.length;
  }
}

function linesOf(placed: readonly Placed[], row: number): string[] {
  const cells = placed.map(({ texts, width }) => wrap(texts[row]!, width));
  const height = cells.reduce((most, lines) => Math.max(most, lines.length), 1);
  return Array.from({ length: height }, (_, line) => {
    const pieces = placed.map(({ column, width }, at) => {
      const text = cells[at]![line] ?? "";
      const padding = " ".repeat(Math.max(0, width - stringWidth(text)));
      return column.isNumeric ? padding + text : text + padding;
    });
    return pieces.join(GAP).trimEnd();
  });
}

function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (let rest = text; rest !== "";) {
    let end = fittingLength(rest, width);
    if (end < rest.length) {
      if (lines.length === MAX_LINES - 1) return [...lines, `${rest.slice(0, fittingLength(rest, width - 1))}…`];
      // A text with few spaces, such as a URL or Chinese, is broken anywhere.
      const space = rest.lastIndexOf(" ", end);
      if (space > end / 3) end = space;
    }
    lines.push(rest.slice(0, end));
    rest = rest.slice(end).trimStart();
  }
  return lines;
}

/** How many code units of the text fit in `width`, in whole characters. */
function fittingLength(text: string, width: number): number {
  if (ASCII.test(text.slice(0, width + 1))) return Math.min(text.length, width);
  let used = 0;
  for (const { segment, index } of graphemes.segment(text)) {
    used += stringWidth(segment);
    if (used > width && index > 0) return index;
  }
  return text.length;
}
