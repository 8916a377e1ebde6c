import type { Deadline } from "../../base/deadline.js";
import type { PinnedTable } from "../../tables/pinned-table.js";

/** The table, for one query: no file is opened and no batch is given once its time is up. */
export function timedTable(table: PinnedTable, deadline: Deadline | undefined): PinnedTable {
  if (!deadline) return table;
  const { format, tableId, snapshotId, committedAtMs, fields, schemaId, identifierFieldIds } = table;
  return {
    ...{ format, tableId, snapshotId, committedAtMs, fields, schemaId, identifierFieldIds },
    plan: (filter) => table.plan(filter),
    async *read(task, fieldIds, filter) {
      deadline.check();
      for await (const batch of table.read(task, fieldIds, filter)) {
        deadline.check();
        yield batch;
      }
    },
  };
}
