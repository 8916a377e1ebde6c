import { quote, refuse } from "../../../base/errors.js";
import type { Json } from "../../../base/json.js";
import { readTableReference, TABLE_FORMS, type TableReference } from "../../../query/sql/table-reference.js";
import { comparedTypeOf } from "../../../query/tables/collect-values.js";
import { columnsReadBy, type Found, lookUp, type Probe } from "../../../query/tables/look-up.js";
import { TableFields } from "../../../query/tables/table-fields.js";
import { isReadable } from "../../../tables/json/flat-fields.js";
import { checkCount } from "../../../vectors/check-input.js";
import { valueOf } from "../../../vectors/columns.js";
import { LIMITS } from "../../../vectors/limits.js";
import type { Allowance } from "../../../vectors/read-rows.js";
import type { Row } from "../../../vectors/row.js";
import type { Lookup } from "../../operations.js";
import type { NamedTable, TableReader } from "./table-reader.js";

const MAX_LOOKUPS = 16;

export interface BoundLookup extends Omit<Probe, "values"> {
  readonly source: NamedTable;
  /** The hit's. */
  readonly field: string;
}

/** Pins the tables and finds every fault, before any search. */
export async function bindLookups(reader: TableReader, lookups: readonly Lookup[]): Promise<BoundLookup[]> {
  if (lookups.length > 0) checkCount("the number of lookups", lookups.length, MAX_LOOKUPS);
  const references = lookups.map(({ table }) => parseTable(table));
  const names = lookups.map((lookup, at) => lookup.as ?? references[at]!.parts.at(-1)!);
  const repeated = names.find((name, at) => names.indexOf(name) < at);
  if (repeated !== undefined) refuse(`two lookups have the name ${quote(repeated)}; give one another with "as"`);

  const sources = await Promise.all(references.map((reference) => reader.open(reference)));
  return lookups.map(({ field, column = field, select, all = false }, at) => {
    const source = sources[at]!;
    const fields = new TableFields(source.name, source.table.fields);
    const compared = fields.find(column);
    comparedTypeOf(compared);
    if (select?.length) checkCount("the number of a lookup's columns", select.length, LIMITS.metadataFields);
    const selected = select?.map((name) => fields.find(name)) ?? fields.columns().filter(isReadable);
    return { name: names[at]!, source, field, column: compared, select: selected, all };
  });
}

function parseTable(text: string): TableReference {
  const [reference, length] = readTableReference(text, (problem) => refuse(`Invalid lookup: ${problem}`));
  return length === text.length
    ? reference
    : refuse(`Invalid lookup: ${quote(text)} names no table; write ${TABLE_FORMS}`);
}

/** For each hit, what each lookup found, by its name. Each table is scanned once. */
export async function runLookups(
  reader: TableReader,
  lookups: readonly BoundLookup[],
  hits: readonly Row[],
  allowance: Allowance,
): Promise<{ byHit: Record<string, Found>[]; warnings: string[] }> {
  const found = new Map<BoundLookup, readonly Found[]>();
  const warnings: string[] = [];
  for (const [name, table] of new Map(lookups.map(({ source }) => [source.name, source.table]))) {
    const ofTable = lookups.filter(({ source }) => source.name === name);
    const probes = ofTable.map((lookup) => ({ ...lookup, values: hits.map((hit) => fieldOf(hit, lookup.field)) }));
    const result = await lookUp(reader.batches.over(name, table, columnsReadBy(probes).length), probes, allowance);
    ofTable.forEach((lookup, at) => found.set(lookup, result.found[at]!));
    warnings.push(...result.warnings);
    reader.record(name, "lookup", result.report);
  }
  const byHit = hits.map((_, at) =>
    Object.fromEntries(lookups.map((lookup) => [lookup.name, found.get(lookup)![at]!])),
  );
  return { byHit, warnings };
}

function fieldOf({ key, metadata }: Row, field: string): Json {
  return field === "_key" ? key : (valueOf(metadata, field) ?? null);
}
