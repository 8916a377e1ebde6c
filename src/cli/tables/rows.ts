import { fstatSync } from "node:fs";
import { type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import type { Serac } from "../../client/serac.js";
import type { ScanTableReply, ScanTableRequest, TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { SCAN_LIMITS } from "../../engine/lakehouse/tables/scan-limits.js";
import type { ScanReport } from "../../query/tables/scan-table.js";
import { connected } from "../connect.js";
import type { Reporter } from "../reporter.js";
import { formatTable } from "../table.js";
import { countOf } from "../terminal-text.js";
import { lines, nameOf, printReply, runAndPrint, screenWidth } from "./print-reply.js";
import type { TableFlags } from "./table-flags.js";

export interface DeleteFlags extends TableFlags {
  readonly where: string;
  readonly param?: JsonObject;
  readonly branch?: string;
}

export interface ScanFlags
  extends TableFlags, Pick<ScanTableRequest, "where" | "select" | "limit" | "asOf" | "explain"> {
  readonly param?: JsonObject;
  readonly jsonl?: boolean;
}

const COLUMN_WIDTH = 28;

export function deleteWhere(table: TableRequest, flags: DeleteFlags): Promise<void> {
  const { where, param: params, branch } = flags;
  return runAndPrint(
    (serac) => serac.deleteRows({ ...table, where, params, branch }),
    flags,
    ({ deleted, snapshot }) =>
      lines(
        snapshot === undefined
          ? "No row passes the condition, so nothing changed."
          : `Deleted ${countOf(deleted, "row")} from ${nameOf(table)}, in snapshot ${snapshot}.`,
      ),
  );
}

export function scan(table: TableRequest, flags: ScanFlags): Promise<void> {
  const { where, param: params, select, limit, asOf, explain } = flags;
  const request = { ...table, where, params, select, limit, asOf, explain };
  return connected(flags, async (serac, reporter) => {
    if (flags.jsonl) return printLines(serac, request, reporter);
    const reply = await serac.scanTable(request);
    const table = formatRows(reply, select === undefined);
    const plan = reply.plan ? lines(formatReport(reply.plan)) : "";
    printReply(reply, flags, reporter, () => [table.text, plan].filter(Boolean).join("\n"));
    if (flags.json) return;
    if (reply.rows.length === 0) reporter.notice("No rows.");
    if (table.leftOut.length > 0) {
      reporter.notice(`No room for ${countOf(table.leftOut.length, "column")}; choose with --select, or give --jsonl.`);
    }
    if (reply.nextCursor !== undefined) reporter.notice("More rows follow; raise --limit, or give --jsonl for all.");
  });
}

/** Page by page, all of one snapshot. It waits for a slow reader, and stops when the reader does. */
async function printLines(serac: Serac, request: ScanTableRequest, reporter: Reporter): Promise<void> {
  // A bar would get among the rows on a terminal, also by way of a pipe.
  const showsProgress = fstatSync(process.stdout.fd).isFile();
  let cursor: string | undefined;
  let printed = 0;
  for (let left = request.limit ?? Infinity; left > 0;) {
    const page = await serac.scanTable({ ...request, limit: Math.min(left, SCAN_LIMITS.maxRows), cursor });
    const text = page.rows.map((row) => lines(stringifyJson(row))).join("");
    const failure = await new Promise((settle) => process.stdout.write(text, settle));
    if (page.plan) reporter.notice(formatReport(page.plan));
    if (failure || page.nextCursor === undefined) return;
    cursor = page.nextCursor;
    left -= page.rows.length;
    if (showsProgress) reporter.advance("Scanning", undefined, countOf((printed += page.rows.length), "row"));
  }
}

function formatRows({ columns, rows }: ScanTableReply, mayLeaveOut: boolean): ReturnType<typeof formatTable> {
  if (rows.length === 0 || columns.length === 0) return { text: "", leftOut: [] };
  const shown = columns.map((heading, at) => {
    const values = rows.map((row) => row[heading] ?? null);
    const isNumeric = values.every((value) => value === null || typeof value === "number" || typeof value === "bigint");
    const isOptional = mayLeaveOut && at > 0;
    return { heading, cells: values.map(formatValue), isNumeric, comfortableWidth: COLUMN_WIDTH, isOptional };
  });
  // Only a row's first line has a number, so no stored text can pass for a row.
  const numbers = { heading: "#", cells: rows.map((_, at) => String(at + 1)), isNumeric: true };
  return formatTable([numbers, ...shown], screenWidth());
}

function formatValue(value: Json): string {
  if (value === null) return "";
  return typeof value === "string" ? value : stringifyJson(value);
}

function formatReport({ manifests, files, rows }: ScanReport): string {
  const of = (read: number, total: number, noun: string): string =>
    `${read.toLocaleString("en-US")} of ${countOf(total, noun)}`;
  return `Read ${of(manifests.read, manifests.total, "manifest")}, ${of(files.read, files.total, "file")} and ${countOf(rows.read, "row")}.`;
}
