import { hasCode } from "../../../src/base/errors.js";
import type { JsonObject } from "../../../src/base/json.js";
import { FieldResolver } from "../../../src/query/field-resolver.js";
import { matchesRow } from "../../../src/query/match-row.js";
import { parseWhere } from "../../../src/query/sql/where.js";
import { FieldTally } from "../../../src/vectors/fields/field-kinds.js";
import { conform, parseSchema, type SchemaInput } from "../../../src/vectors/fields/schema.js";
import type { Metadata } from "../../../src/vectors/row.js";

export const NOW_MS = Date.parse("2024-03-31T12:00:00Z");

/** Rows by key, on which conditions are evaluated with no engine. */
export function tableOf(given: Record<string, Metadata>, input?: SchemaInput, nonFilterableFields: string[] = []) {
  const schema = input && parseSchema(input, undefined);
  const fail = (problem: string): never => {
    throw new Error(problem);
  };
  const rows = Object.entries(given).map(([key, metadata]) => ({
    key,
    metadata: schema ? conform(metadata, schema, fail) : metadata,
  }));
  const tally = new FieldTally();
  for (const { metadata } of rows) tally.add(metadata);
  const definition = { dimension: 1, metric: "euclidean", nonFilterableFields, ...(schema && { schema }) } as const;
  const resolver = () => new FieldResolver("docs", definition, [tally]);
  const bind = (where: string, params: JsonObject = {}) => parseWhere(where, params)(resolver(), NOW_MS);
  return {
    resolver,
    bind,
    /** The keys of the passing rows, with spaces between them. */
    passing(where: string, params?: JsonObject): string {
      const predicate = bind(where, params);
      return rows.flatMap((row) => (matchesRow(predicate, row) ? [row.key] : [])).join(" ");
    },
    refusal(where: string, params?: JsonObject): string {
      try {
        bind(where, params);
      } catch (error) {
        if (hasCode(error, "invalid")) return error.message;
        throw error;
      }
      return "accepted";
    },
  };
}

/** A table with the one field `x`, and the keys a, b, c and so on. Undefined leaves the field out. */
export function columnOf(values: readonly (Metadata[string] | undefined)[], type?: string) {
  const rows = values.map((x, i) => [String.fromCharCode(97 + i), x === undefined ? {} : { x }]);
  return tableOf(Object.fromEntries(rows), type === undefined ? undefined : { columns: [{ name: "x", type }] });
}
