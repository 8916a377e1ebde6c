import { CsvError, parse } from "csv-parse";
import { quote } from "../../base/errors.js";
import type { JsonObject } from "../../base/json.js";
import { badInput, describePlace, type Place } from "../source.js";
import { afterLines, findLayout, type Layout } from "./csv-layout.js";
import { countLineEnds } from "./file-text.js";
import { END_OF_FILE, type InputRecord, MAX_RECORD_LENGTH, MAX_RECORD_SIZE, type ReadOptions } from "./input-record.js";

interface CsvRow extends Place {
  readonly cells: readonly string[];
}

const UNCLOSED = "a quote opens a cell and is not closed; close it, or give --no-quotes if quotes are plain text here";

/** `head` is the beginning of the text, which `chunks` has too. */
export async function* readCsv(
  file: string,
  head: string,
  chunks: AsyncIterable<string>,
  options: ReadOptions,
): AsyncGenerator<InputRecord[]> {
  const layout = findLayout(file, head, options);
  let header: Header | undefined;
  for await (const rows of rowsOf(file, chunks, layout, options)) {
    const records: InputRecord[] = [];
    for (const row of rows) {
      if (row.cells.every((cell) => cell.trim() === "" || cell === END_OF_FILE)) continue;
      const isHeader = header ? header.isRepeatedIn(row) : options.headerLine !== 0;
      header ??= new Header(isHeader ? row.cells : row.cells.map(() => ""), layout.width, options.shortRows === true);
      if (isHeader) continue;
      const fields = header.fieldsOf(row);
      records.push({ file, line: row.line, fields, separator: layout.separator, header: header.named });
    }
    yield records;
  }
}

async function* rowsOf(
  file: string,
  chunks: AsyncIterable<string>,
  layout: Layout,
  { onGuess }: ReadOptions,
): AsyncGenerator<CsvRow[]> {
  let line = layout.skippedLines + 1;
  let rows: CsvRow[] = [];
  /** The chunks that the row being parsed may lie in. */
  let recent: string[] = [];
  let onMisquoted = onGuess;
  const take = (cells: string[]): null => {
    const start = line;
    for (const [at, cell] of cells.entries()) {
      if (cell.includes("\n") || cell.includes("\r")) {
        if (isMisquoted(cell, recent)) throw badInput({ file, line }, UNCLOSED, at + 1);
        line += countLineEnds(cell);
      } else if (onMisquoted && isMisquoted(cell, recent)) {
        onMisquoted(
          `${describePlace({ file, line }, at + 1)}: the cell goes on after its quotes, so they are kept as text`,
        );
        onMisquoted = undefined;
      }
    }
    line++;
    rows.push({ file, line: start, cells });
    return null;
  };
  // Rows are taken as they are parsed, because a stream that fails drops those that it holds, and their lines.
  const parser = parse({ ...layout.parserOptions, max_record_size: MAX_RECORD_LENGTH, on_record: take });
  // The callback of the write that fails gets the error too.
  parser.on("error", () => {});
  async function* feed(text?: string): AsyncGenerator<CsvRow[]> {
    if (text !== undefined) recent.push(text);
    const error = await new Promise((resolve) =>
      text === undefined ? parser.end(resolve) : parser.write(text, resolve),
    );
    if (rows.length > 0) recent = recent.slice(-2);
    yield rows;
    rows = [];
    if (!error) return;
    if (!(error instanceof CsvError)) throw error;
    const isTooLong = error.code === "CSV_MAX_RECORD_SIZE";
    const problem = isTooLong ? `the row is longer than ${MAX_RECORD_SIZE}, or ${UNCLOSED}` : UNCLOSED;
    throw badInput({ file, line }, problem, typeof error.index === "number" ? error.index + 1 : undefined);
  }
  let toSkip = layout.skippedLines;
  for await (const chunk of chunks) {
    const text = toSkip > 0 ? afterLines(chunk, toSkip) : chunk;
    if (toSkip > 0) toSkip -= countLineEnds(chunk);
    if (text !== "") yield* feed(text);
  }
  yield* feed();
}

/**
 * Whether a quote opened the cell and did not close it at its end, as when a stray one swallows rows up to the next.
 * The lenient parser then leaves it in. A cell that truly begins with a quote has its quotes doubled in the file.
 */
function isMisquoted(cell: string, source: readonly string[]): boolean {
  return cell.startsWith('"') && !source.join("").includes(`"${cell.replaceAll('"', '""')}"`);
}

class Header {
  /** The names of the columns that the file names. */
  readonly named: readonly string[];
  private readonly written: readonly string[];
  private readonly names: readonly string[];
  /** Separators after the last name need no cells. */
  private readonly leastCells: number;
  private readonly mostCells: number;

  constructor(cells: readonly string[], usualWidth: number, allowsShortRows: boolean) {
    this.written = cells.map((cell) => cell.trim());
    this.names = distinctNames(this.written);
    this.named = this.names.filter((_, at) => this.written[at] !== "");
    this.leastCells = allowsShortRows ? 0 : this.written.findLastIndex(Boolean) + 1 || cells.length;
    this.mostCells = Math.max(cells.length, usualWidth);
  }

  /** As it is in files that were joined. A row of one column may equal its header by chance. */
  isRepeatedIn({ cells }: CsvRow): boolean {
    return this.written.length > 1 && this.written.every((name, at) => name === cells[at]?.trim());
  }

  fieldsOf(row: CsvRow): JsonObject {
    const { cells } = row;
    const { names } = this;
    const counts = (): string => `the row has ${cells.length} cells, and the header ${names.length}`;
    if (cells.length < this.leastCells) {
      const advice = "quote a cell that holds a line end, or give --short-rows if the last cells are just empty";
      throw badInput(row, `${counts()}; ${advice}`, names[cells.length]);
    }
    // An empty cell too many may be the last column's, pushed out by a separator in a text.
    if (cells.length > this.mostCells || cells.some((cell, at) => at >= names.length && cell.trim() !== "")) {
      const advice = "quote a cell that holds the separator, or give --separator or --header-line";
      throw badInput(row, `${counts()}, which begins with ${quote(names[0]!)}; ${advice}`, names.length + 1);
    }
    // Without a prototype, __proto__ is a name like any other.
    const fields: JsonObject = Object.create(null);
    names.forEach((name, at) => {
      if (cells[at]) fields[name] = cells[at];
    });
    return fields;
  }
}

/** A blank name becomes column_3, by its position, and the second "note" becomes note_2. */
function distinctNames(written: readonly string[]): string[] {
  const reserved = new Set(written);
  const given = new Set<string>();
  return written.map((own, at) => {
    const stem = own || `column_${at + 1}`;
    let name = stem;
    for (let copy = 2; given.has(name) || (name !== own && reserved.has(name)); copy++) name = `${stem}_${copy}`;
    given.add(name);
    return name;
  });
}
