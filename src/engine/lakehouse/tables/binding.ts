import type { PinnedTable } from "../../../tables/pinned-table.js";
import type { TablePins, TableWhere } from "../joins/joins.js";

type Pins = Pick<TableWhere, "pins" | "schemas">;

/** What makes a subquery on the table itself see it as the condition around it does. `earlier` are a cursor's. */
export function bindingOf(
  name: string,
  table: PinnedTable,
  earlier?: Pins,
): Pins & Pick<TableWhere, "name" | "columns"> {
  const { fields, snapshotId = null, schemaId } = table;
  return {
    name,
    columns: fields,
    pins: { ...earlier?.pins, [name]: snapshotId },
    schemas: { ...earlier?.schemas, ...(schemaId !== undefined && { [name]: schemaId }) },
  };
}

/** A reply has none if its condition had no subquery. */
export function shownPins(pins: TablePins): TablePins | undefined {
  return Object.keys(pins).length > 0 ? pins : undefined;
}
