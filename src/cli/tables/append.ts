import { resolve } from "node:path";
import { MAX_PARSED_BYTES, rowWeigher } from "../../api/json-size.js";
import { MIB } from "../../base/bytes.js";
import { quote, refuse } from "../../base/errors.js";
import { type JsonObject, stringifyJson } from "../../base/json.js";
import type { Serac } from "../../client/serac.js";
import type { AppendReply, TableDescription, TableRequest } from "../../engine/lakehouse/tables/requests.js";
import { findSource, FORMAT_NAMES, type Source } from "../../ingest/source.js";
import type { NestedField } from "../../tables/schema.js";
import { parseType } from "../../tables/write/column-syntax.js";
import { connected } from "../connect.js";
import type { Reporter } from "../reporter.js";
import { countOf } from "../terminal-text.js";
import { type FileRowOptions, rowsForTable } from "./file-rows.js";
import { lines, nameOf, printReply } from "./print-reply.js";
import type { TableFlags } from "./table-flags.js";

export interface AppendFlags extends TableFlags, FileRowOptions {
  readonly branch?: string;
}

/** Of JSON. Half of what a request may hold. */
const PART_BYTES = 32 * MIB;
/** Narrow rows reach this first. */
const PART_PARSED_BYTES = 0.75 * MAX_PARSED_BYTES.bulk;

export function append(table: TableRequest, paths: readonly string[], flags: AppendFlags): Promise<void> {
  return connected(flags, async (serac, reporter) => {
    const source = await sourceOf(paths, reporter);
    const target = { ...table, branch: flags.branch };
    // It changes nothing, and refuses a table or a branch that cannot be written before a long file is read.
    await serac.appendRows({ ...target, rows: [] });
    const fields = fieldsOf(await serac.describeTable(table));
    const reply = await send(serac, target, rowsForTable(source, fields, flags, reporter), reporter);
    printReply(reply, flags, reporter, ({ appended, snapshot }) =>
      lines(
        snapshot === undefined
          ? "The input holds no rows, so nothing changed."
          : `Appended ${countOf(appended, "row")} to ${nameOf(table)}, in snapshot ${snapshot}.`,
      ),
    );
  });
}

/** All that does not fit the last request is staged, and that request commits it all. */
export async function send(
  serac: Pick<Serac, "stagePart" | "appendRows">,
  { branch, ...table }: TableRequest & { readonly branch?: string },
  batches: AsyncIterable<readonly JsonObject[]>,
  reporter: Reporter,
  partBytes = PART_BYTES,
): Promise<AppendReply> {
  const parts: string[] = [];
  let rows: JsonObject[] = [];
  let [bytes, parsedBytes, total] = [0, 0, 0];
  let weigh = rowWeigher();
  for await (const batch of batches) {
    for (const row of batch) {
      const json = stringifyJson(row);
      const rowBytes = Buffer.byteLength(json) + 1;
      if ((bytes + rowBytes > partBytes || parsedBytes > PART_PARSED_BYTES) && rows.length > 0) {
        parts.push((await serac.stagePart({ ...table, rows })).part);
        [rows, bytes, parsedBytes, weigh] = [[], 0, 0, rowWeigher()];
      }
      rows.push(row);
      bytes += rowBytes;
      parsedBytes += weigh(json);
    }
    reporter.advance("Appending", undefined, countOf((total += batch.length), "row"));
  }
  return serac.appendRows({ ...table, branch, parts, rows });
}

async function sourceOf(paths: readonly string[], reporter: Reporter): Promise<Source> {
  const sources: Source[] = [];
  for (const path of paths) sources.push(await findSource(path));
  for (const { count, first } of sources.flatMap(({ ignored }) => ignored ?? [])) {
    reporter.warn(`ignoring ${countOf(count, "file")} not named as ${FORMAT_NAMES}, such as ${quote(first)}`);
  }
  const files = sources.flatMap((source) => source.files);
  const seen = new Set<string>();
  const twice = files.find((file) => seen.size === seen.add(resolve(file)).size);
  if (twice !== undefined) refuse(`${quote(twice)} is given twice, which would double its rows`);
  return { path: paths.join(", "), files };
}

function fieldsOf({ columns }: TableDescription): NestedField[] {
  // Reading a row goes by names, so the ids within a column do not matter.
  return columns.map(({ id, name, required, type }) => ({ id, name, required, type: parseType(type, () => 0).type }));
}
