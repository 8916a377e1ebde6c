// The random rows of ../sql/random-cases.ts as a table's, in which "a.b" is the field of a struct.
import type { JsonObject } from "../../../src/base/json.js";
import type { Metadata } from "../../../src/vectors/row.js";
import { COLUMNS } from "../sql/random-cases.js";

export const TABLE_COLUMNS = [
  "key string",
  ...COLUMNS.map(({ name, type }) =>
    name === "a.b"
      ? "a struct<b: long>"
      : `"${name.replaceAll('"', '""')}" ${type.replace("timestamp", "timestamptz")}`,
  ),
].join(", ");

export function toTableRow({ key, metadata }: { key: string; metadata: Metadata }): JsonObject {
  const entries = Object.entries(metadata).map(([name, value]) =>
    name === "a.b" ? ["a", { b: value }] : [name, value],
  );
  return { key, ...Object.fromEntries(entries) };
}

/** DuckDB's parameters are written `$p0`. */
export const withColons = (where: string) => where.replace(/\$(p\d+)/g, ":$1");
