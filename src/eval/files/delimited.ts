// Reads a table whose columns are known beforehand, which settles what `serac ingest` must be told by flags.
import { CsvError, parse } from "csv-parse/sync";
import { quote } from "../../base/errors.js";
import { countLineEnds } from "../../ingest/formats/file-text.js";
import { badInput, type Place } from "../../ingest/source.js";
import { type Cells, cellsOf, type Columns, parseGrade, type Role, rolesOf } from "./columns.js";

export interface Row extends Place {
  readonly cells: Cells;
  /** The columns that its file has. */
  readonly roles: readonly (Role | undefined)[];
}

interface Line {
  readonly line: number;
  /** Trimmed, and without the empty ones at the end. */
  readonly values: readonly string[];
}

interface Layout {
  readonly separator: string;
  readonly roles: readonly (Role | undefined)[];
  readonly header?: Line;
  /** The lines of the sample that are good rows in this layout. */
  readonly fitting: readonly Line[];
}

/** Stands for any run of spaces and tabs. */
const SPACES = " ";
/** The comma is last, since it is the likeliest to lie within a cell. */
const SEPARATORS = ["\t", ";", "|", ","];
const SAMPLE_LENGTH = 32 * 1024;

export function readDelimited(file: string, text: string, columns: Columns, warn: (message: string) => void): Row[] {
  const { separator, roles, header, fitting } = bestLayout(text.slice(0, SAMPLE_LENGTH), columns);
  const lines = linesOf(text, separator, (line) => {
    throw badInput({ file, line }, "a quote opens a cell and is not closed");
  });
  if (lines.length === 0) return [];
  const firstLine = header ? header.line + 1 : fitting[0]?.line;
  if (firstLine === undefined) throw badInput({ file, line: lines[0]!.line }, misfit(lines[0]!, columns));
  const top = header?.line ?? firstLine;
  if (lines.some((each) => each.line < top && !isAside(each, header))) {
    warn(`${file}: line ${top} is taken as the ${header ? "header" : "first row"}, and what is above it is left out`);
  }
  const rows = lines.filter((each) => each.line >= firstLine && !isAside(each, header));
  return rows.map((row) => {
    const { line, values } = row;
    if (values.length > roles.length) throw badInput({ file, line }, misfit(row, columns));
    return { file, line, roles, cells: cellsOf(values, roles) };
  });
}

function misfit({ values }: Line, { form }: Columns): string {
  const cells = values.length === 1 ? "1 cell" : `${values.length} cells`;
  return `a row should have ${form}, and this one has ${cells}: ${quote(values.join(" | "))}`;
}

/** A comment, a code fence, or the header again, as in files that were joined. */
function isAside({ values }: Line, header: Line | undefined): boolean {
  return /^(#\s|#$|```)/.test(values[0]!) || values.join() === header?.values.join();
}

/** The one under which the most rows are good. Of equals, the first: tabs before spaces, and a header before none. */
function bestLayout(sample: string, columns: Columns): Layout {
  const separators = columns.maySplitAtSpaces ? [...SEPARATORS, SPACES] : SEPARATORS;
  const layouts = separators.flatMap((separator) => layoutsBy(separator, linesOf(sample, separator), columns));
  const named = layouts.filter(({ header }) => header);
  return (named.length > 0 ? named : layouts).reduce((best, each) =>
    each.fitting.length > best.fitting.length ? each : best,
  );
}

function layoutsBy(separator: string, lines: readonly Line[], columns: Columns): Layout[] {
  const layout = (roles: Layout["roles"], header?: Line): Layout => {
    const fitting = lines.filter((line) => line !== header && !isAside(line, header) && fits(line, roles));
    return { separator, roles, header, fitting };
  };
  for (const line of lines) {
    const roles = rolesOf(line.values, columns);
    if (roles) return [layout(roles, line)];
  }
  // The widest first, so that a row which lacks its grade does not make the others' too long.
  return [...columns.orders.values()].reverse().map((roles) => layout(roles));
}

function fits({ values }: Line, roles: Layout["roles"]): boolean {
  const isGood = (role: Role | undefined, value = ""): boolean =>
    role === undefined || (role === "grade" ? parseGrade(value) !== undefined : value !== "");
  return values.length <= roles.length && roles.every((role, at) => isGood(role, values[at]));
}

/** The lines that are not blank. */
function linesOf(text: string, separator: string, onOpenQuote?: (line: number) => never): Line[] {
  let lines: Line[] = [];
  let line = 1;
  const take = (cells: string[]): null => {
    const trimmed = cells.map((cell) => cell.trim());
    const values =
      separator === SPACES ? trimmed.filter(Boolean) : trimmed.slice(0, trimmed.findLastIndex(Boolean) + 1);
    if (values.length > 0) lines.push({ line, values });
    line += 1 + countLineEnds(cells.join());
    return null;
  };
  const options = {
    delimiter: separator === SPACES ? [" ", "\t"] : [`${separator} `, separator],
    record_delimiter: ["\r\n", "\n", "\r"],
    relax_column_count: true,
    on_record: take,
  };
  try {
    parse(text, { ...options, relax_quotes: separator !== "\t" });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    if (separator !== "\t") return onOpenQuote?.(line) ?? lines;
    // Between tabs, a spreadsheet quotes cells as CSV does. Other writers never do, and their quotes are text.
    [lines, line] = [[], 1];
    parse(text, { ...options, quote: false });
  }
  return lines;
}
