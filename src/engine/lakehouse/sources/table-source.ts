import { resolve } from "node:path";
import { z } from "zod";
import { quote, refuse } from "../../../base/errors.js";
import { parseTableName } from "../../../tables/catalog/names.js";

/** Where a table is found. Plain JSON, since a link stores it; it holds no secret. */
export type TableSource =
  /** In Serac's catalog. `table` is a namespace and a name, joined by dots. */
  | { readonly bucket: string; readonly table: string; readonly ref?: string }
  /** In another Iceberg REST catalog, which the operator has defined under this name. */
  | { readonly catalog: string; readonly table: string; readonly ref?: string }
  /** An Iceberg metadata file, or the folder of an Iceberg or Delta Lake table, whose newest version counts. */
  | { readonly location: string; readonly ref?: string };

const text = z.string().min(1).max(4096);
const ref = text.optional();

export const tableSourceShape: z.ZodType<TableSource> = z.union(
  [
    z.strictObject({ bucket: text, table: text, ref }),
    z.strictObject({ catalog: text, table: text, ref }),
    z.strictObject({ location: text, ref }),
  ],
  'must be {"bucket", "table"}, {"catalog", "table"} or {"location"}, each with an optional "ref"',
);

/** For a command's help. */
export const TABLE_SOURCE_FORMS =
  "<bucket>/<namespace>.<name>, <catalog>:<namespace>.<name>, or a table's folder or metadata file (/…, ./… or s3://…)";

const URL_START = /^(?:[a-z][a-z0-9+.-]*:\/\/|file:\/)/i;
const PATH = /^(?:\/|\.\.?(?:\/|$))|\/$|\.metadata\.json(?:\.gz)?$/;
const NAMED = /^([^/:]+)([/:])(.+)$/s;

/** Reads a command's argument. Its form alone decides, so a folder of the same name never stands in for a table. */
export function parseTableSource(argument: string, ref?: string): TableSource {
  const choice = ref === undefined ? {} : { ref };
  if (URL_START.test(argument)) return { location: argument, ...choice };
  if (PATH.test(argument)) return { location: resolve(argument), ...choice };
  const [, owner, separator, table] = NAMED.exec(argument) ?? [];
  if (owner === undefined || !table?.includes(".")) {
    refuse(`${quote(argument)} names no table; give ${TABLE_SOURCE_FORMS}`);
  }
  parseTableName(owner, table);
  return separator === "/" ? { bucket: owner, table, ...choice } : { catalog: owner, table, ...choice };
}

/** The inverse of `parseTableSource`, without the ref. */
export function formatTableSource(source: TableSource): string {
  if ("location" in source) return source.location;
  return "bucket" in source ? `${source.bucket}/${source.table}` : `${source.catalog}:${source.table}`;
}
