// What separates the cells of a CSV file, and which of its rows is the header, judged by its beginning.
import type { Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import { quote } from "../../base/errors.js";
import { isNumberOrDate } from "../cells/cell-tally.js";
import { badInput } from "../source.js";
import { foldName } from "../survey.js";
import { countLineEnds, LINE_END } from "./file-text.js";
import type { ReadOptions } from "./input-record.js";

export interface Layout {
  /** Empty for a file of one column. */
  readonly separator: string;
  readonly parserOptions: Options;
  /** The lines above the header, or above the first row if there is no header. */
  readonly skippedLines: number;
  /** How many cells most rows have. */
  readonly width: number;
}

interface SampleRow {
  readonly line: number;
  readonly cells: readonly string[];
  /** The cells that are not blank. */
  readonly filled: readonly string[];
}

interface Sample {
  readonly separator: string;
  /** Those that are not empty. */
  readonly rows: readonly SampleRow[];
  readonly width: number;
  /** The share of the rows that have that width. */
  readonly regularity: number;
}

const SEPARATORS = new Map([
  [",", "comma"],
  [";", "semicolon"],
  ["\t", "tab"],
  ["|", "pipe"],
]);
/** Stands for no separator: a noncharacter, which text does not hold. */
const NEVER = "\uffff";
const EXCEL_HINT = /^"?sep=(.)"?[,;\t ]*(?:\r|\n|$)/i;
const SAMPLE_ROWS = 100;
const MAX_TITLE_ROWS = 30;

export function findLayout(file: string, head: string, options: ReadOptions): Layout {
  const hint = EXCEL_HINT.exec(head)?.[1];
  const { headerLine, separator: given = hint } = options;
  const above = headerLine ? headerLine - 1 : Number(hint !== undefined);
  const text = afterLines(head, above);
  const sampleBy = (separator: string): Sample => sampleOf(text, above, separator, options);
  const known = new Set(options.knownNames.map(foldName));
  const { separator, rows, width } = given === undefined ? bestSample(file, sampleBy, known) : sampleBy(given);
  const header = headerLine === undefined ? findHeader(file, rows, known) : rows[0];
  if (header && header !== rows[0]) {
    options.onGuess?.(`${file}: line ${header.line} is taken as the header; --header-line names another`);
  }
  const parserOptions = parserOptionsOf(separator, isSpaced(header?.cells ?? []), options);
  return { separator, parserOptions, width, skippedLines: header ? header.line - 1 : above };
}

export function afterLines(text: string, count: number): string {
  const ends = text.matchAll(LINE_END);
  let start = 0;
  for (let line = 0; line < count; line++) {
    const end = ends.next().value;
    start = end ? end.index + end[0].length : text.length;
    if (!end) break;
  }
  return text.slice(start);
}

/** Whether a space follows each separator, and so is part of it. */
function isSpaced(cells: readonly string[]): boolean {
  return cells.length > 1 && cells.slice(1).every((cell) => cell.startsWith(" "));
}

function parserOptionsOf(separator: string, hasSpaces: boolean, { quotes }: ReadOptions): Options {
  return {
    delimiter: hasSpaces ? [`${separator} `, separator] : separator || NEVER,
    record_delimiter: ["\r\n", "\n", "\r"],
    quote: quotes !== false && '"',
    // As in 5" of rain.
    relax_quotes: true,
    relax_column_count: true,
  };
}

function sampleOf(text: string, above: number, separator: string, options: ReadOptions): Sample {
  // The head may end within a quoted cell. Other faults are reported when the file is read.
  const lenient = { to: SAMPLE_ROWS, skip_records_with_error: true };
  const read = (hasSpaces: boolean) => parse(text, { ...parserOptionsOf(separator, hasSpaces, options), ...lenient });
  const plain = read(false);
  // The first row keeps its spaces, by which the layout knows of them.
  const records = plain[0] && isSpaced(plain[0]) ? [plain[0], ...read(true).slice(1)] : plain;
  const rows: SampleRow[] = [];
  const widths = new Map<number, number>();
  let line = above + 1;
  for (const cells of records) {
    const filled = cells.map((cell) => cell.trim()).filter(Boolean);
    if (filled.length > 0) {
      rows.push({ line, cells, filled });
      widths.set(cells.length, (widths.get(cells.length) ?? 0) + 1);
    }
    line += 1 + countLineEnds(cells.join());
  }
  const [width = 1, count = 0] = [...widths].sort((a, b) => b[1] - a[1])[0] ?? [];
  return { separator, rows, width, regularity: count / (rows.length || 1) };
}

function bestSample(file: string, sampleBy: (separator: string) => Sample, known: ReadonlySet<string>): Sample {
  const whole = sampleBy("");
  const isNamed = ({ rows }: Sample): boolean => rows[0] !== undefined && namesKnown(rows[0], known);
  const fitsFirstRow = ({ rows, width }: Sample): boolean => rows[0]?.cells.length === width;
  const compare = (a: Sample, b: Sample): number =>
    Number(isNamed(b)) - Number(isNamed(a)) ||
    Number(fitsFirstRow(b) && b.regularity > 0.5) - Number(fitsFirstRow(a) && a.regularity > 0.5) ||
    b.regularity - a.regularity ||
    b.width - a.width;
  const [best, next] = [...SEPARATORS.keys()]
    .map(sampleBy)
    .filter(({ width, rows }) => width > 1 || (rows[0]?.cells.length ?? 0) > 1)
    .sort(compare);
  // Under a lone "text", separators belong to the texts, unless they make a table of which that word is the title.
  const isTable = best && best.regularity > 0.5 && typedColumns(best.rows.slice(2)).length > 0;
  if (!best || (isNamed(whole) && !isTable)) return whole;
  if (!next || compare(best, next) !== 0) return best;
  const [one, other] = [best, next].map(({ separator }) => `--separator ${SEPARATORS.get(separator)}`);
  throw badInput({ file, line: best.rows[0]!.line }, `two separators fit the rows equally; give ${one} or ${other}`);
}

function namesKnown({ filled }: SampleRow, known: ReadonlySet<string>): boolean {
  return filled.some((cell) => known.has(foldName(cell)));
}

/** The first row, unless a fuller one below it shows that it is a title. */
function findHeader(file: string, rows: readonly SampleRow[], known: ReadonlySet<string>): SampleRow | undefined {
  const [first] = rows;
  const isWords = (row: SampleRow): boolean => !row.filled.some(isNumberOrDate);
  if (!first || (isWords(first) && first.filled.length > 1 && namesKnown(first, known))) return first;
  const fail = (problem: string): never => {
    throw badInput({ file, line: first.line }, problem);
  };

  let fullest = new Set(first.filled).size;
  for (const [at, row] of rows.slice(0, MAX_TITLE_ROWS).entries()) {
    if (new Set(row.filled).size <= fullest) continue;
    fullest = new Set(row.filled).size;
    const followsGap = row.line > rows[at - 1]!.line + 1 + countLineEnds(rows[at - 1]!.cells.join());
    const headsValues = typedColumns(rows.slice(at + 1)).some((column) => row.cells[column]?.trim());
    if (isWords(row) && (followsGap || headsValues || namesKnown(row, known))) return row;
  }
  if (first.cells.length === 1 && fullest > 1) {
    fail(
      `${quote(first.filled[0]!)} may be a title or the only column; give --header-line with the header's line, or --separator none`,
    );
  }
  const typed = typedColumns(rows.slice(1));
  if (typed.length > 0 && !namesKnown(first, known) && typed.every((at) => isNumberOrDate(first.cells[at] ?? ""))) {
    fail(`this looks like a row, not a header; give --header-line 0 if there is none, or --header-line ${first.line}`);
  }
  return first;
}

/** The positions of the columns that mostly hold numbers or dates. */
function typedColumns(rows: readonly SampleRow[]): number[] {
  const margins: number[] = [];
  for (const { cells } of rows) {
    cells.forEach((cell, at) => {
      margins[at] = (margins[at] ?? 0) + (cell.trim() === "" ? 0 : isNumberOrDate(cell) ? 1 : -1);
    });
  }
  return margins.flatMap((margin, at) => (margin > 0 ? [at] : []));
}
