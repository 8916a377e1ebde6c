// Which files an input path stands for, and how a message names a place in them.
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { messageOf, quote, SeracError } from "../base/errors.js";
import { errnoOf, isAbsent } from "../storage/system-error.js";

export interface Source {
  readonly path: string;
  /** In the order in which they are read. */
  readonly files: readonly string[];
  /** A folder's files of other kinds. */
  readonly ignored?: { readonly count: number; readonly first: string };
}

export interface Place {
  readonly file: string;
  /** From 1. */
  readonly line: number;
}

const JSONL_NAME = /\.(jsonl|ndjson)(\.gz)?$/i;
/** Puts part-9 before part-10, since the later of two rows with one key wins. */
const NAME_ORDER = new Intl.Collator("en", { numeric: true });

export function describePlace({ file, line }: Place): string {
  return `${file}, line ${line}`;
}

export function badInput(place: Place, problem: string): SeracError {
  return new SeracError("invalid", `${describePlace(place)}: ${problem}`);
}

export function unreadable(path: string, cause: unknown): SeracError {
  let reason = messageOf(cause);
  if (isAbsent(cause)) reason = "there is no such file or folder";
  if (errnoOf(cause) === "EACCES") reason = "this user may not read it";
  return new SeracError("invalid", `cannot read ${path}: ${reason}`, { cause });
}

/** A file is taken whatever its name. A folder gives its JSONL files at any depth, less the hidden ones. */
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
    if (JSONL_NAME.test(file)) files.push(file);
    else ignored = { count: (ignored?.count ?? 0) + 1, first: ignored?.first ?? file };
  }
  if (files.length > 0) return { path, files, ignored };
  const advice = ignored ? `; to read a file with another name, such as ${ignored.first}, give its own path` : "";
  throw new SeracError("invalid", `the folder ${path} holds no *.jsonl or *.ndjson file, plain or .gz${advice}`);
}

/** Does not follow a link to a folder, which could lead in a circle. */
async function* filesUnder(folder: string): AsyncGenerator<string> {
  const entries = await readdir(folder, { withFileTypes: true }).catch((cause) => {
    throw unreadable(folder, cause);
  });
  for (const entry of entries.sort((a, b) => NAME_ORDER.compare(a.name, b.name))) {
    if (entry.name.startsWith(".")) continue;
    if (entry.isDirectory()) yield* filesUnder(join(folder, entry.name));
    else if (entry.isFile() || entry.isSymbolicLink()) yield join(folder, entry.name);
  }
}
