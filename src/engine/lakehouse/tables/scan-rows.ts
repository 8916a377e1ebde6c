import { MIB } from "../../../base/bytes.js";
import type { Deadline } from "../../../base/deadline.js";
import { refuse, SeracError } from "../../../base/errors.js";
import type { JsonObject } from "../../../base/json.js";
import { Pacer } from "../../../base/pacer.js";
import { type RowPlace, type ScanBatch, scanTable } from "../../../query/tables/scan-table.js";
import { TableFields } from "../../../query/tables/table-fields.js";
import { timedTable } from "../../../query/tables/timed-table.js";
import { formatTableName, parseTableName } from "../../../tables/catalog/names.js";
import { columnIdsOf, type Columns, flattenFields, rowToJsonOf } from "../../../tables/json/flat-fields.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { sizeOfCell } from "../../../tables/write/cell-size.js";
import type { Joins } from "../joins/joins.js";
import type { Sources } from "../sources/sources.js";
import { bindingOf, shownPins } from "./binding.js";
import { choiceOf } from "./choose-snapshot.js";
import type { ScanTableReply, ScanTableRequest } from "./requests.js";
import { decodeScanCursor, encodeScanCursor } from "./scan-cursor.js";
import { SCAN_LIMITS } from "./scan-limits.js";

/** A page ends early once its values take this much. */
const MAX_PAGE_BYTES = 32 * MIB;

export async function scanRows(
  sources: Sources,
  joins: Joins,
  request: ScanTableRequest,
  firstPageMs: number,
  deadline?: Deadline,
): Promise<ScanTableReply> {
  const { bucket, table, where, params, select, limit = SCAN_LIMITS.defaultRows } = request;
  if (!Number.isInteger(limit) || limit < 1 || limit > SCAN_LIMITS.maxRows) {
    refuse(`"limit" is ${limit}; give a whole number from 1 to ${SCAN_LIMITS.maxRows}, and page on with "cursor"`);
  }
  const name = formatTableName(parseTableName(bucket, table));
  const cursor = request.cursor === undefined ? undefined : decodeScanCursor(request.cursor, request);
  const { ref, ...choice } = cursor
    ? { ref: undefined, snapshotId: cursor.snapshotId, schemaId: cursor.schemaId }
    : choiceOf(request);
  const nowMs = cursor?.nowMs ?? firstPageMs;

  const scan = async (pinned: PinnedTable): Promise<ScanTableReply> => {
    const { tableId, snapshotId, schemaId } = pinned;
    if (cursor && cursor.tableId !== tableId) {
      throw new SeracError("not_found", `the table ${name} was dropped and made again since the scan began`);
    }
    const scope = new TableFields(name, pinned.fields);
    const fields = select
      ? [...new Set(select)].map((column) => scope.find(column))
      : flattenFields(pinned.fields).filter(({ steps }) => steps.length === 0);
    const columnIds = columnIdsOf(fields);
    const binding = { ...bindingOf(name, pinned, cursor), bucket, where, params, nowMs };
    const { predicate, pins, schemas } = await joins.bindTableWhere(binding, deadline);

    // One row more tells whether there is another page.
    const { report, batches } = await scanTable(timedTable(pinned, deadline), {
      predicate,
      columnIds,
      after: cursor?.after,
      limit: limit + 1,
    });
    const { rows, after } = await takePage(batches, limit, rowToJsonOf(fields, columnIds, "keep"));
    const next = after && { tableId, snapshotId: snapshotId!, schemaId, nowMs, pins, schemas, after };
    return {
      columns: fields.map((field) => field.name),
      rows,
      snapshot: snapshotId,
      tables: shownPins(pins),
      nextCursor: next && encodeScanCursor(next, request),
      plan: request.explain ? report : undefined,
    };
  };
  return sources.read({ bucket, table, ref }, scan, choice);
}

/** `after` is the last row, if others follow it. */
async function takePage(
  batches: AsyncIterable<ScanBatch>,
  limit: number,
  toJson: (columns: Columns, row: number) => JsonObject,
): Promise<{ rows: JsonObject[]; after?: RowPlace }> {
  const rows: JsonObject[] = [];
  const pacer = new Pacer();
  let bytes = 0;
  let after: RowPlace | undefined;
  for await (const { task, positions, columns } of batches) {
    for (const [row, position] of positions.entries()) {
      if (rows.length === limit || bytes >= MAX_PAGE_BYTES) return { rows, after };
      rows.push(toJson(columns, row));
      after = { path: task.path, position };
      const size = columns.reduce((sum, cells) => sum + sizeOfCell(cells[row]!), 0);
      bytes += size;
      if (pacer.spend(size / 64)) await pacer.rest();
    }
  }
  return { rows };
}
