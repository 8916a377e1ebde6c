// CSV and TSV as `column: value` lines, a record a block, so that a chunk makes sense without the header.
import { CsvError, parse } from "csv-parse/sync";
import { KIB } from "../../../base/bytes.js";
import { hasCode } from "../../../base/errors.js";
import { afterLines, findLayout, type Layout } from "../../formats/csv-layout.js";
import { END_OF_FILE } from "../../formats/input-record.js";
import type { DocumentText } from "../document.js";
import { asTitle, TextBuilder } from "./text-builder.js";

const HEAD_LENGTH = 64 * KIB;

/** Undefined if the text is no table with a header, and so is better read as it stands. */
export function readCsv(text: string): DocumentText | undefined {
  const layout = layoutOf(text);
  if (!layout || layout.separator === "") return undefined;
  const table = afterLines(text, layout.skippedLines);
  const builder = new TextBuilder();
  // What stands above the header is its title.
  builder.add(text.slice(0, text.length - table.length).replace(/^"?sep=.*/i, ""));
  let names: string[] | undefined;
  let records = 0;
  const addRecord = (row: string[]): null => {
    const cells = row.map((cell) => (cell === END_OF_FILE ? "" : cell.trim().replace(/\r\n?/g, "\n")));
    if (!cells.some(Boolean)) return null;
    if (!names) names = cells.map((cell) => asTitle(cell) ?? "");
    // Files that were joined repeat their header.
    else if (cells.length !== names.length || cells.some((cell, at) => cell !== names?.[at])) {
      const lines = cells.map((cell, at) => (cell && names?.[at] ? `${names[at]}: ${cell}` : cell));
      builder.add(lines.filter(Boolean).join("\n"), { kind: "lines" });
      records++;
    }
    return null;
  };
  try {
    parse(table, { ...layout.parserOptions, skip_empty_lines: true, on_record: addRecord });
  } catch (error) {
    if (error instanceof CsvError) return undefined;
    throw error;
  }
  return records > 0 ? builder.build("csv") : undefined;
}

/** Nobody is there to settle a doubt about the separator or the header. */
function layoutOf(text: string): Layout | undefined {
  try {
    return findLayout("", text.slice(0, HEAD_LENGTH), { knownNames: [] });
  } catch (error) {
    if (hasCode(error, "invalid") || error instanceof CsvError) return undefined;
    throw error;
  }
}
