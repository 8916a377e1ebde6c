// Whether a path holds rows or documents, when the user has not said.
import { stat } from "node:fs/promises";
import { basename } from "node:path";
import { KIB } from "../../base/bytes.js";
import { formatOfName, suffixOf } from "../documents/readers/formats.js";
import { openBytes, peek } from "../formats/file-bytes.js";
import { DATA_NAME, unreadable } from "../source.js";
import { openOrigin, type OriginOptions } from "./open-origin.js";

export type InputKind = "rows" | "documents";

/** A folder's files that speak for each kind. */
export type Census = Readonly<Record<InputKind, number>>;

/** What lies beside data without being the point of its folder, and the same beside documents. */
const ABOUT_DATA = /^(?:readme|licen[cs]e|copying|notice|changelog|citation|authors|(?:md5|sha\d+)sums)(?:[._-]|$)/i;
const ABOUT_PROJECT = /^(?:package|composer|deno|[jt]sconfig(?:\..*)?|.*[-.]lock|_meta|_category_)\.json$/i;
const STRAY_SCRIPTS = 2;
/** A kind wins if it has this many times the files of the other. */
const MAJORITY = 2;
const HEAD_BYTES = 32 * KIB;
const LAST_LINES = 5;

/**
 * A folder with many of both kinds gives their numbers. An index that holds documents settles any input that can be read
 * as documents, so that a later run does not change its mind because files have come and gone.
 */
export async function guessKind(
  path: string,
  options: OriginOptions = {},
  holdsDocuments: () => Promise<boolean> = async () => false,
): Promise<InputKind | Census> {
  const found = path === "-" ? undefined : await stat(path).catch((cause) => Promise.reject(unreadable(path, cause)));
  if (!found?.isDirectory() && !found?.isFile()) return "rows";
  const names = found.isFile() ? [basename(path)] : await namesIn(path, options);
  const guess = found.isFile() ? await kindOfFile(path) : winnerOf(censusOf(names));
  if (guess === "documents" || names.every((name) => formatOfName(name) === undefined)) return guess;
  return (await holdsDocuments()) ? "documents" : guess;
}

async function namesIn(folder: string, options: OriginOptions): Promise<string[]> {
  const origin = await openOrigin(folder, options);
  const { entries, skipped } = await origin.list().finally(() => origin.close());
  // Rows may be read through a link that leads out of the folder.
  return [...entries, ...skipped].map(({ source }) => basename(source));
}

function winnerOf(census: Census): InputKind | Census {
  if (census.documents >= census.rows * MAJORITY) return "documents";
  return census.rows >= census.documents * MAJORITY ? "rows" : census;
}

function censusOf(names: readonly string[]): Census {
  const data = names.filter((name) => DATA_NAME.test(name));
  const others = names.filter((name) => !DATA_NAME.test(name) && formatOfName(name) !== undefined);
  const scripts = others.filter((name) => formatOfName(name) === "code").length;
  const notes = others.filter((name) => formatOfName(name) !== "code" && ABOUT_DATA.test(name)).length;
  const hasDocuments = others.length - notes - Math.min(scripts, STRAY_SCRIPTS) > 0;
  const rows = data.filter((name) => !ABOUT_PROJECT.test(name)).length;
  return { rows: others.length > 0 ? rows : data.length, documents: hasDocuments ? others.length : 0 };
}

async function kindOfFile(path: string): Promise<InputKind> {
  const name = basename(path);
  const format = formatOfName(name);
  if (DATA_NAME.test(name) || format === "json") return "rows";
  if (format !== undefined && format !== "text") return "documents";
  // Exports come under any name, so only a name that prose has too leaves a doubt.
  if (format === undefined && suffixOf(name) !== "") return "rows";
  const bytes = await openBytes(path);
  const { head } = await peek(bytes.chunks, HEAD_BYTES).finally(() => bytes.close());
  return looksLikeRows(Buffer.concat(head).subarray(0, HEAD_BYTES)) ? "rows" : "documents";
}

/** Parquet, Arrow, JSON, or lines with equally many separators. A title may stand above those. */
function looksLikeRows(head: Buffer): boolean {
  const raw = head.toString("latin1");
  if (/^(?:PAR1|ARROW1|\xff{4})/.test(raw)) return true;
  // This is enough decoding to find ASCII in UTF-16.
  const text = raw.replaceAll("\0", "").replace(/^(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)/, "");
  if (/^\s*(?:\[\s*)?\{\s*"/.test(text)) return true;
  const lines = text.replace(/"[^"]*"/g, "_").split(/[\r\n]+/);
  if (head.length === HEAD_BYTES) lines.pop();
  const last = lines.filter((line) => line !== "").slice(-LAST_LINES);
  // In prose a space follows a comma, and a tab indents.
  return [/,(?! )/, /;(?! )/, /(?<!^\t*)\t/, /\|/].some((separator) => {
    const widths = new Set(last.map((line) => line.split(separator).length));
    return last.length > 1 && widths.size === 1 && !widths.has(1);
  });
}
