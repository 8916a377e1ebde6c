import { hasCode, SeracError } from "../../../base/errors.js";
import type { TablePins } from "../../../query/cursor.js";
import type { TableRead } from "../../../query/explain.js";
import type { Answers } from "../../../query/sql/binder.js";
import type { Subquery } from "../../../query/sql/syntax.js";
import type { TableReference } from "../../../query/sql/table-reference.js";
import type { ValueSet } from "../../../query/sql/value-set.js";
import type { Where } from "../../../query/sql/where.js";
import { comparedTypeOf, MAX_VALUE_BYTES, refuseTooManyValues } from "../../../query/tables/collect-values.js";
import type { ScanReport } from "../../../query/tables/scan-table.js";
import { TableFields } from "../../../query/tables/table-fields.js";
import type { BatchCache } from "../../../query/tables/batch-cache.js";
import type { ValueCache } from "../../../query/tables/value-cache.js";
import type { FlatField } from "../../../tables/json/flat-fields.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { formatTableSource } from "../sources/table-source.js";
import { type OpenTables, sourceOf } from "./open-tables.js";

/** What one query's reading of tables starts from. */
export interface Viewpoint {
  /** Where a table lies, unless its name says otherwise. */
  readonly bucket: string;
  readonly nowMs: number;
  /** The snapshots that are chosen already, as by an earlier page. */
  readonly pins?: TablePins;
  /** The ids of the schemas that went with them. A table's schema can be newer than its snapshot's. */
  readonly schemas?: Readonly<Record<string, number>>;
}

export interface NamedTable {
  readonly name: string;
  readonly table: PinnedTable;
}

/** Reads tables for one query, and records what it read. */
export class TableReader {
  /** Of the tables that it has opened. */
  readonly pins: Record<string, string | null> = {};
  readonly schemas: Record<string, number> = {};
  readonly reads: TableRead[] = [];
  private valueBytes = 0;

  constructor(
    private readonly tables: OpenTables,
    private readonly cache: ValueCache,
    readonly batches: BatchCache,
    readonly viewpoint: Viewpoint,
  ) {}

  async open(reference: TableReference): Promise<NamedTable> {
    const { bucket, pins, schemas } = this.viewpoint;
    const source = sourceOf(reference, bucket);
    const name = formatTableSource(source);
    const table = await this.tables.open(source, pins?.[name], schemas?.[name]).catch((cause: unknown) => {
      const isDefault = reference.bucket === undefined && reference.catalog === undefined;
      if (!isDefault || !hasCode(cause, "not_found") || pins?.[name] !== undefined) throw cause;
      throw new SeracError("not_found", `${cause.message}; a table of another bucket is bucket.namespace.name`, {
        cause,
      });
    });
    this.pins[name] = table.snapshotId ?? null;
    if (table.schemaId !== undefined) this.schemas[name] = table.schemaId;
    return { name, table };
  }

  /** One subquery after another, which bounds the memory. The tables are pinned together. */
  async answer(where: Where, subqueries = where.subqueries): Promise<Answers> {
    const tables = await Promise.all(subqueries.map(({ table }) => this.open(table)));
    const answers = new Map<Subquery, ValueSet>();
    for (const [at, subquery] of subqueries.entries())
      answers.set(subquery, await this.run(where, subquery, tables[at]!));
    return answers;
  }

  record(table: string, purpose: TableRead["purpose"], { manifests, files, rows }: ScanReport, isCached = false): void {
    const ifRead = (count: number): number => (isCached ? 0 : count);
    this.reads.push({
      table,
      purpose,
      isCached,
      manifests: manifests.total,
      manifestsRead: ifRead(manifests.read),
      files: files.total,
      filesRead: ifRead(files.read),
      rowsRead: ifRead(rows.read),
      matchingRows: rows.matched,
    });
  }

  private async run(where: Where, subquery: Subquery, { name, table }: NamedTable): Promise<ValueSet> {
    const { column, alias, asText, inner } = subquery;
    const fields = new TableFields(name, table.fields, alias);
    let field: FlatField;
    try {
      field = fields.find(column.name);
      comparedTypeOf(field);
    } catch (error) {
      where.refuseAt(column.at, error);
    }
    const predicate = where.bindSubquery(subquery, fields, this.viewpoint.nowMs, await this.answer(where, inner));
    const { set, bytes, report, isCached } = await this.cache.get(name, table, { field, asText, predicate });
    if ((this.valueBytes += bytes) > MAX_VALUE_BYTES) refuseTooManyValues();
    this.record(name, "subquery", report, isCached);
    return set;
  }
}
