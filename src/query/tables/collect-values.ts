import { MIB } from "../../base/bytes.js";
import { quote, refuse } from "../../base/errors.js";
import { pacedSort } from "../../base/paced-sort.js";
import { Pacer } from "../../base/pacer.js";
import { cellToJsonOf } from "../../tables/json/cell-to-json.js";
import { cellOf, type FlatField } from "../../tables/json/flat-fields.js";
import type { PinnedTable } from "../../tables/pinned-table.js";
import { describeType } from "../../tables/schema.js";
import type { ScalarType } from "../../vectors/fields/column-types.js";
import { compareTerms, type Term } from "../../vectors/fields/readings.js";
import type { Predicate } from "../predicate.js";
import { declaredReading } from "../sql/typing.js";
import type { ValueSet } from "../sql/value-set.js";
import { type TermReader, termReaderOf } from "./cell-terms.js";
import { scalarTypeFor } from "./column-type.js";
import { type ScanReport, scanTable } from "./scan-table.js";

/** For the values of one subquery, and for those of all in one condition. */
export const MAX_VALUE_BYTES = 256 * MIB;
/** What a value takes in a set, beside the characters of a string. */
const BYTES_PER_VALUE = 48;
const SURROGATE = /[\ud800-\udfff]/;

/** A subquery that is bound to its table. */
export interface ValueQuery {
  readonly field: FlatField;
  readonly asText: boolean;
  readonly predicate: Predicate;
}

export interface CollectedValues {
  readonly set: ValueSet;
  readonly bytes: number;
  readonly report: ScanReport;
}

/** The type by which the values of a column are compared. Refuses a list, a map and a struct. */
export function comparedTypeOf({ name, type }: FlatField): ScalarType {
  return (
    scalarTypeFor(type) ??
    refuse(`column ${quote(name)} has the type ${describeType(type)}, and cannot be compared; name a primitive column`)
  );
}

export function refuseTooManyValues(): never {
  return refuse(
    `the subqueries give more than ${MAX_VALUE_BYTES / MIB} MiB of distinct values, at ${BYTES_PER_VALUE} bytes each beside their text; narrow them with WHERE`,
  );
}

export async function collectValues(
  table: PinnedTable,
  query: ValueQuery,
  maxBytes = MAX_VALUE_BYTES,
): Promise<CollectedValues> {
  const { field, asText, predicate } = query;
  const type = asText ? "string" : comparedTypeOf(field);
  const toJson = cellToJsonOf(field.type);
  const termOf: TermReader = asText ? (cell) => String(toJson(cell)) : termReaderOf(field.type, declaredReading(type));
  const { report, batches } = await scanTable(table, { predicate, columnIds: [field.columnId] });

  const pacer = new Pacer();
  const distinct = new Set<Term>();
  let [hasNull, bytes] = [false, 0];
  for await (const { columns } of batches) {
    for (const column of columns[0]!) {
      const cell = cellOf(field, column);
      const term = cell === null ? undefined : termOf(cell);
      if (term === undefined) hasNull = true;
      else if (distinct.size < distinct.add(term).size)
        bytes += BYTES_PER_VALUE + (typeof term === "string" ? term.length : 0);
      if (bytes > maxBytes) refuseTooManyValues();
      if (pacer.spend(1 / 4)) await pacer.rest();
    }
  }
  const terms = [...distinct];
  const compare =
    type === "string" && !terms.some((term) => SURROGATE.test(String(term))) ? compareUnits : compareTerms;
  return { set: { type, terms: await pacedSort(terms, compare, pacer), hasNull }, bytes, report };
}

/** For distinct strings without surrogates, the order of UTF-8, at the engine's own speed. */
function compareUnits(a: Term, b: Term): number {
  return a < b ? -1 : 1;
}
