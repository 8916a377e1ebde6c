// Finds, for each hit, the rows of a table whose column equals one of the hit's fields.
import { quote, refuse } from "../../base/errors.js";
import { parseInstant } from "../../base/instants.js";
import { type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { Pacer } from "../../base/pacer.js";
import { cellOf, columnIdsOf, type Columns, type FlatField, rowToJsonOf } from "../../tables/json/flat-fields.js";
import { primitiveCodecOf } from "../../tables/json/primitive-codecs.js";
import type { PinnedTable } from "../../tables/pinned-table.js";
import { describeType, type IcebergType } from "../../tables/schema.js";
import type { Term } from "../../vectors/fields/readings.js";
import { LIMITS } from "../../vectors/limits.js";
import type { Allowance } from "../../vectors/read-rows.js";
import { anyOf, NEVER, oneOf, type Predicate } from "../predicate.js";
import { readingFor, termReaderOf } from "./cell-terms.js";
import { type ScanReport, scanTable } from "./scan-table.js";

/** A lookup that is bound to its table. */
export interface Probe {
  readonly name: string;
  /** Of a primitive type. */
  readonly column: FlatField;
  readonly select: readonly FlatField[];
  /** Whether a hit gets every matching row, or the first. */
  readonly all: boolean;
  /** For each hit, its field. A list matches by each of its elements. */
  readonly values: readonly Json[];
}

/** For each hit: a row or null, or with `all` an array of rows. */
export type Found = JsonObject | JsonObject[] | null;

export interface LookupResult {
  /** For each probe, and each hit. */
  readonly found: readonly (readonly Found[])[];
  readonly warnings: readonly string[];
  readonly report: ScanReport;
}

export function columnsReadBy(probes: readonly Probe[]): number[] {
  return columnIdsOf(probes.flatMap(({ column, select }) => [column, ...select]));
}

/** One scan serves all the probes. What the hits are given is taken from `allowance`. */
export async function lookUp(
  table: PinnedTable,
  probes: readonly Probe[],
  allowance: Allowance,
): Promise<LookupResult> {
  const columnIds = columnsReadBy(probes);
  const matchers = probes.map((probe) => new Matcher(probe, columnIds, allowance));
  const predicate = anyOf(matchers.map((matcher) => matcher.predicate()));
  const { report, batches } = await scanTable(table, { predicate, columnIds, isSparse: true });
  const pacer = new Pacer();
  for await (const { positions, columns } of batches) {
    for (let row = 0; row < positions.length; row++) {
      for (const matcher of matchers) if (pacer.spend(matcher.offer(columns, row))) await pacer.rest();
    }
  }
  return { found: matchers.map((each) => each.found()), warnings: matchers.flatMap((each) => each.warnings()), report };
}

class Matcher {
  /** The hits that still want rows with a term. */
  private readonly hitsByTerm = new Map<Term, Set<number>>();
  private readonly rowsByHit: JsonObject[][];
  private readonly toJson;
  private readonly termOf;
  private readonly columnAt: number;
  private misfit: Json | undefined;
  private hasSeveral = false;

  constructor(
    private readonly probe: Probe,
    columnIds: readonly number[],
    private readonly allowance: Allowance,
  ) {
    const { column, select, values } = probe;
    this.rowsByHit = values.map(() => []);
    this.toJson = rowToJsonOf(select, columnIds, "keep");
    this.termOf = termReaderOf(column.type, readingFor(column.type)!);
    this.columnAt = columnIds.indexOf(column.columnId);
    const toTerm = jsonReaderOf(column.type);
    values.forEach((value, hit) => {
      for (const item of Array.isArray(value) ? value : [value]) {
        const term = item === null ? undefined : toTerm(item);
        if (term !== undefined) this.hitsByTerm.set(term, (this.hitsByTerm.get(term) ?? new Set<number>()).add(hit));
        else if (item !== null) this.misfit ??= item;
      }
    });
  }

  predicate(): Predicate {
    const { name: field, type } = this.probe.column;
    if (this.hitsByTerm.size === 0) return NEVER;
    return {
      kind: "test",
      field,
      reading: readingFor(type)!,
      scope: "value",
      condition: oneOf([...this.hitsByTerm.keys()]),
    };
  }

  /** Gives a row to the hits that want it, and returns the work that it took. */
  offer(columns: Columns, row: number): number {
    const { probe, rowsByHit, allowance } = this;
    const cell = cellOf(probe.column, columns[this.columnAt]![row]!);
    const hits = cell === null ? undefined : this.hitsByTerm.get(this.termOf(cell)!);
    let json: JsonObject | undefined;
    let bytes = 0;
    for (const hit of hits ?? []) {
      if (!probe.all && rowsByHit[hit]!.length > 0) {
        this.hasSeveral = true;
        hits!.delete(hit);
        continue;
      }
      json ??= this.toJson(columns, row);
      bytes ||= Buffer.byteLength(stringifyJson(json));
      if ((allowance.bytes -= bytes) < 0)
        refuse(
          `with lookup ${quote(probe.name)} the answer has more than ${LIMITS.bytesPerRead} bytes; ask for fewer hits or columns`,
        );
      rowsByHit[hit]!.push(json);
    }
    return 1 + bytes / 64 + (hits?.size ?? 0) / 16;
  }

  found(): Found[] {
    return this.rowsByHit.map((rows) => (this.probe.all ? rows : (rows[0] ?? null)));
  }

  warnings(): string[] {
    const { name, column } = this.probe;
    const warnings: string[] = [];
    if (this.hasSeveral)
      warnings.push(
        `lookup ${quote(name)} found several rows for a hit, and gave the first; "all": true gives them all`,
      );
    if (this.misfit !== undefined)
      warnings.push(
        `lookup ${quote(name)} found nothing for ${stringifyJson(this.misfit).slice(0, 120)}, which column ${quote(column.name)} cannot hold: it has the type ${describeType(column.type)}`,
      );
    return warnings;
  }
}

/** The term that a hit's value would have in the column. A whole number and its digits are alike, since a key is a string. */
function jsonReaderOf(type: IcebergType): (json: Json) => Term | undefined {
  const reading = readingFor(type);
  if (typeof type !== "string" || !reading) return () => undefined;
  if (reading === "instant") return (json) => (typeof json === "string" ? parseInstant(json) : undefined);
  const [{ toValue }, termOf] = [primitiveCodecOf(type), termReaderOf(type, reading)];
  return (json) => {
    const isWhole = typeof json === "bigint" || Number.isSafeInteger(json);
    const value = toValue(type === "string" && isWhole ? String(json) : json);
    return value === undefined ? undefined : termOf(value);
  };
}
