import { KIB } from "../../base/bytes.js";
import { invariant, quote, refuse } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import { columnIdsOf, type FlatField } from "../../tables/json/flat-fields.js";
import type { FileTask, PinnedTable, RowBatch } from "../../tables/pinned-table.js";
import { ALWAYS, NEVER, type Predicate, ROW_KEY, type Test, testsOf } from "../predicate.js";
import { toFileFilter } from "./file-filter.js";
import { rowTestOf } from "./match-cells.js";
import { readAhead } from "./read-ahead.js";
import { fieldsByName } from "./table-fields.js";

/** In a smaller file, a second round trip costs more than the columns that it may spare. */
const MIN_PROBED_BYTES = 256 * KIB;

/** A row of a snapshot. */
export interface RowPlace {
  readonly path: string;
  readonly position: number;
}

export interface ScanRequest {
  /** Bound to the table's fields. By default every row passes. */
  readonly predicate?: Predicate;
  /** The top-level columns to give. With none, only positions. */
  readonly columnIds: readonly number[];
  /** The last row of an earlier scan of this snapshot with this predicate. */
  readonly after?: RowPlace;
  readonly limit?: number;
  /** Says that most files hold no match. The columns that are tested are then read first, and the rest only if one does. */
  readonly isSparse?: boolean;
}

export interface ScanReport {
  readonly manifests: { readonly total: number; readonly read: number };
  /** `planned` could not be passed over. A scan that stops early reads fewer. */
  readonly files: { readonly total: number; readonly planned: number; read: number };
  readonly rows: { read: number; matched: number };
}

/** At least one row. */
export interface ScanBatch<Task extends FileTask = FileTask> extends RowBatch {
  readonly task: Task;
}

export interface Scan<Task extends FileTask = FileTask> {
  /** Its counts grow as the batches are taken. */
  readonly report: ScanReport;
  /** To be taken once. They are in the order of the plan, so those of one file are together. */
  readonly batches: AsyncIterable<ScanBatch<Task>>;
}

/** Plans a scan. No data file is read until a batch is asked for. */
export async function scanTable<Task extends FileTask>(
  table: PinnedTable<Task>,
  request: ScanRequest,
): Promise<Scan<Task>> {
  const { predicate = ALWAYS, columnIds, after, limit = Infinity } = request;
  const fieldOf = (test: Test): FlatField => {
    const field = test.field === ROW_KEY ? undefined : fieldsByName(table.fields).get(test.field);
    invariant(field, "a scan's predicate is bound to its table's fields");
    return field;
  };
  const tests = testsOf(predicate);
  const testedIds = columnIdsOf(tests.map(fieldOf));
  const readIds = [...new Set([...testedIds, ...columnIds])];
  const places = columnIds.map((id) => readIds.indexOf(id));
  const passes = rowTestOf(predicate, fieldOf, testedIds);
  const filter = toFileFilter(predicate, fieldOf);

  const plan = await table.plan(filter);
  const start = after ? plan.tasks.findIndex(({ path }) => path === after.path) : 0;
  if (after && start < 0)
    refuse(`the scan cannot resume in ${quote(after.path)}, which it does not read; start it again`);
  const report: ScanReport = {
    manifests: plan.manifests,
    files: { total: plan.totalFiles, planned: plan.tasks.length, read: 0 },
    rows: { read: 0, matched: 0 },
  };
  const pacer = new Pacer();
  const costPerRow = (1 + tests.length) / 16;

  async function hasMatch(task: Task): Promise<boolean> {
    let rowsRead = 0;
    for await (const { positions, columns } of table.read(task, testedIds, filter)) {
      for (let row = 0; row < positions.length; row++) {
        if (passes(columns, row)) return true;
        if (pacer.spend(costPerRow)) await pacer.rest();
      }
      rowsRead += positions.length;
    }
    report.rows.read += rowsRead;
    return false;
  }

  async function* read(task: Task): AsyncGenerator<RowBatch> {
    report.files.read++;
    const isProbed = request.isSparse && readIds.length > testedIds.length && task.sizeBytes >= MIN_PROBED_BYTES;
    if (!isProbed || (await hasMatch(task))) yield* table.read(task, readIds, filter);
  }

  async function* batches(): AsyncGenerator<ScanBatch<Task>> {
    if (limit <= 0 || predicate === NEVER) return;
    for await (const { task, batch } of readAhead(plan.tasks.slice(start), read, limit === Infinity ? Infinity : 1)) {
      const { positions, columns } = batch;
      const lastGiven = task.path === after?.path ? after.position : -1;
      const wanted = limit - report.rows.matched;
      const rows: number[] = [];
      for (let row = 0; row < positions.length && rows.length < wanted; row++) {
        if (positions[row]! > lastGiven && passes(columns, row)) rows.push(row);
        if (pacer.spend(costPerRow)) await pacer.rest();
      }
      report.rows.read += positions.length;
      report.rows.matched += rows.length;
      const pick = <Item>(items: readonly Item[]): readonly Item[] =>
        rows.length === items.length ? items : rows.map((row) => items[row]!);
      if (rows.length > 0) yield { task, positions: pick(positions), columns: places.map((at) => pick(columns[at]!)) };
      if (rows.length === wanted) return;
    }
  }
  return { report, batches: batches() };
}
