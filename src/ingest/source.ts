// Which files an input path stands for, and how a message names a place in them.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, quote, SeracError } from "../base/errors.js";
import { errnoOf, isAbsent } from "../storage/system-error.js";
import type { PinnedTable } from "../tables/pinned-table.js";
import { checkNotTable, checkNotWithinTable } from "./table-folders.js";

export interface Source {
  readonly path: string;
  /** In the order in which they are read. */
  readonly files: readonly string[];
  /** A folder's files of other kinds. */
  readonly ignored?: { readonly count: number; readonly first: string };
  /** Read in place of any files. */
  readonly table?: PinnedTable;
  /** The columns that the table declares to identify a row. */
  readonly identifiers?: readonly string[];
  /** What of the table is left out. */
  readonly warnings?: readonly string[];
}

export interface Place {
  readonly file: string;
  /** From 1. */
  readonly line: number;
  /** The file has no lines, so `line` counts its rows. */
  readonly isBinary?: boolean;
}

export const DATA_NAME = /\.(csv|tsv|tab|psv|json|jsonl|ndjson|parquet|arrows?|feather|ipc)(\.gz)?$/i;
export const FORMAT_NAMES = "CSV, TSV, JSON, JSONL, Parquet or Arrow";
/** Puts part-9 before part-10, since the later of two rows with one key wins. */
const NAME_ORDER = new Intl.Collator("en", { numeric: true });

/** A column is given by its name, or by its position in the line. */
export function describePlace({ file, line, isBinary }: Place, column?: string | number): string {
  const within = column === undefined ? "" : `, column ${typeof column === "string" ? quote(column) : column}`;
  return `${file}, ${isBinary ? "row" : "line"} ${line}${within}`;
}

export function badInput(place: Place, problem: string, column?: string | number): SeracError {
  return new SeracError("invalid", `${describePlace(place, column)}: ${problem}`);
}

export function refuse(message: string): never {
  throw new SeracError("invalid", message);
}

export function unreadable(path: string, cause: unknown): SeracError {
  let reason = messageOf(cause);
  if (isAbsent(cause)) reason = "there is no such file or folder";
  if (errnoOf(cause) === "EACCES") reason = "this user may not read it";
  return new SeracError("invalid", `cannot read ${path}: ${reason}`, { cause });
}

/** A file is taken whatever its name. A folder gives its data files at any depth, less the hidden ones. */
export async function findSource(path: string): Promise<Source> {
  const found = path === "-" ? undefined : await stat(path).catch((cause) => Promise.reject(unreadable(path, cause)));
  if (found?.isFile()) return { path, files: [path] };
  if (!found?.isDirectory()) {
    throw new SeracError(
      "invalid",
      `${quote(path)} is a stream, which cannot be read again after it is checked; save it to a file first`,
    );
  }
  const files: string[] = [];
  let ignored: Source["ignored"];
  for await (const file of filesUnder(path)) {
    if (DATA_NAME.test(file)) files.push(file);
    else ignored = { count: (ignored?.count ?? 0) + 1, first: ignored?.first ?? file };
  }
  if (files.some((file) => file.endsWith(".parquet"))) await checkNotWithinTable(path);
  if (files.length > 0) return { path, files, ignored };
  const advice = ignored ? `; to read a file with another name, such as ${ignored.first}, give its own path` : "";
  throw new SeracError("invalid", `the folder ${path} holds no file named as ${FORMAT_NAMES}${advice}`);
}

/** Does not follow a link to a folder, which could lead in a circle. */
async function* filesUnder(folder: string): AsyncGenerator<string> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((cause) => {
    throw unreadable(folder, cause);
  });
  await checkNotTable(
    folder,
    entries.map(({ name }) => name),
  );
  for (const entry of entries.sort((a, b) => NAME_ORDER.compare(a.name, b.name))) {
    if (entry.name.startsWith(".")) continue;
    if (entry.isDirectory()) yield* filesUnder(join(folder, entry.name));
    else if (entry.isFile() || entry.isSymbolicLink()) yield join(folder, entry.name);
  }
}
