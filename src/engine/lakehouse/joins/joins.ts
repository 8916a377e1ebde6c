import type { JsonObject } from "../../../base/json.js";
import { ALWAYS, type Predicate } from "../../../query/predicate.js";
import { parseWhere } from "../../../query/sql/where.js";
import { TableFields } from "../../../query/tables/table-fields.js";
import type { NestedField } from "../../../tables/schema.js";
import type { Sources } from "../sources/sources.js";

/** By a table's name, the snapshot at which a request reads it; null if it had none yet. */
export type TablePins = Readonly<Record<string, string | null>>;

/** A condition on a table's rows. */
export interface TableWhere {
  /** The table, as messages name it. */
  readonly name: string;
  readonly columns: readonly NestedField[];
  /** Where a subquery's table lies, unless it says otherwise. */
  readonly bucket: string;
  readonly where?: string;
  readonly params?: JsonObject;
  readonly nowMs: number;
  /** Those of an earlier page, and that of the table itself. */
  readonly pins?: TablePins;
}

/** Reads the tables that subqueries and lookups name. */
export class Joins {
  constructor(private readonly sources: Sources) {}

  async bindTableWhere(request: TableWhere): Promise<{ predicate: Predicate; pins: TablePins }> {
    const { name, columns, where, params = {}, nowMs } = request;
    if (where === undefined) return { predicate: ALWAYS, pins: {} };
    return { predicate: parseWhere(where, params)(new TableFields(name, columns), nowMs), pins: {} };
  }
}
