import type { Deadline } from "../../../base/deadline.js";
import type { JsonObject } from "../../../base/json.js";
import type { TablePins } from "../../../query/cursor.js";
import { ALWAYS, type Predicate } from "../../../query/predicate.js";
import type { Answered, Selector } from "../../../query/selector.js";
import { mayHaveSubquery, Where } from "../../../query/sql/where.js";
import { BatchCache } from "../../../query/tables/batch-cache.js";
import { TableFields } from "../../../query/tables/table-fields.js";
import { ValueCache } from "../../../query/tables/value-cache.js";
import type { NestedField } from "../../../tables/schema.js";
import type { Sources } from "../sources/sources.js";
import { OpenTables, type TableCheck } from "./open-tables.js";
import { TableReader, type Viewpoint } from "./table-reader.js";

export type { TablePins } from "../../../query/cursor.js";

/** A condition on a table's rows. Among the `pins` belongs that of the table itself. */
export interface TableWhere extends Viewpoint {
  /** The table, as messages name it. */
  readonly name: string;
  readonly columns: readonly NestedField[];
  readonly where?: string;
  readonly params?: JsonObject;
}

/** Gives a query its reader. All that one function gives see each table at the same snapshot. */
export type ReaderSource = (viewpoint: Viewpoint) => TableReader;

/** Reads the tables that subqueries and lookups name. */
export class Joins {
  constructor(
    private readonly sources: Sources,
    private readonly check?: TableCheck,
    private readonly cache = new ValueCache(),
    private readonly batches = new BatchCache(),
  ) {}

  /** Shares the caches, which are asked only about a table that has passed the check. */
  checkedBy(check: TableCheck): Joins {
    return new Joins(this.sources, check, this.cache, this.batches);
  }

  /** The snapshots are held until `use` settles. */
  async reading<T>(use: (readerOf: ReaderSource) => Promise<T>, deadline?: Deadline): Promise<T> {
    const tables = new OpenTables(this.sources, this.check, deadline);
    try {
      return await use((viewpoint) => new TableReader(tables, this.cache, this.batches, viewpoint));
    } finally {
      await tables.close();
    }
  }

  /** Runs the subqueries of a condition on an index. Undefined if it has none. */
  async answer(selector: Selector, viewpoint: Viewpoint, deadline?: Deadline): Promise<Answered | undefined> {
    if (!mayHaveSubquery(selector.where)) return undefined;
    return this.reading((readerOf) => answerWith(readerOf(viewpoint), selector), deadline);
  }

  /** `pins` and `schemas` are those of the tables that its subqueries read. */
  async bindTableWhere(
    request: TableWhere,
    deadline?: Deadline,
  ): Promise<{ predicate: Predicate; pins: TablePins; schemas?: Viewpoint["schemas"] }> {
    const { name, columns, params = {}, nowMs } = request;
    if (request.where === undefined) return { predicate: ALWAYS, pins: {} };
    const where = new Where(request.where, params);
    return this.reading(async (readerOf) => {
      const reader = readerOf(request);
      const answers = await reader.answer(where);
      return {
        predicate: where.bind(new TableFields(name, columns), nowMs, answers),
        pins: reader.pins,
        schemas: reader.schemas,
      };
    }, deadline);
  }
}

export async function answerWith(reader: TableReader, selector: Selector): Promise<Answered | undefined> {
  if (!mayHaveSubquery(selector.where)) return undefined;
  const where = new Where(selector.where, selector.params ?? {});
  if (where.subqueries.length === 0) return undefined;
  const answers = await reader.answer(where);
  return { bind: (fields) => where.bind(fields, reader.viewpoint.nowMs, answers), pins: reader.pins };
}
