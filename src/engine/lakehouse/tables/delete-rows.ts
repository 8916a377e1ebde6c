import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../../../base/errors.js";
import type { Predicate } from "../../../query/predicate.js";
import { scanTable } from "../../../query/tables/scan-table.js";
import type { Catalog, CatalogTable } from "../../../tables/catalog/catalog.js";
import { formatTableName } from "../../../tables/catalog/names.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import type { IcebergTask } from "../../../tables/scan/iceberg-task.js";
import { pinIceberg } from "../../../tables/scan/pin-iceberg.js";
import type { Change } from "../../../tables/write/change.js";
import { commitChange, discard } from "../../../tables/write/commit-change.js";
import { writeDeleteFile } from "../../../tables/write/delete-writer.js";
import { headOf } from "../../../tables/write/produce-snapshot.js";
import { pathsOf, type TableFile } from "../../../tables/write/table-file.js";
import { checkWritable } from "../../../tables/write/target.js";
import type { Joins, TablePins } from "../joins/joins.js";
import { targetOf, writeReplyOf } from "./append.js";
import { bindingOf, shownPins } from "./binding.js";
import type { DeleteRowsReply, DeleteRowsRequest } from "./requests.js";

/** What the delete does to one data file that has matching rows. */
interface Verdict {
  readonly rows: number;
  readonly data: TableFile;
  /** Undefined if no row is left, and the file is dropped. */
  readonly deletes?: TableFile;
}

/**
 * A delete is worked out anew for the very snapshot that it commits on top of, so it is serializable. It reads a file
 * again only if that file's deletes have changed, so an attempt that follows a lost race is short.
 */
export async function deleteRows(
  catalog: Catalog,
  joins: Joins,
  table: CatalogTable,
  request: DeleteRowsRequest,
): Promise<DeleteRowsReply> {
  const deletion = new Deletion(catalog, joins, request);
  let needed: readonly TableFile[] = [];
  try {
    // The long part comes before its turn among the node's writers.
    await deletion.changeFor(table);
    const { snapshot, table: committed } = await commitChange(catalog, table.record, (head) =>
      deletion.changeFor(head),
    );
    const { verdicts } = deletion;
    needed = verdicts.flatMap(({ deletes }) => deletes ?? []);
    return {
      deleted: verdicts.reduce((sum, { rows }) => sum + rows, 0),
      droppedFiles: verdicts.length - needed.length,
      deleteFiles: needed.length,
      tables: shownPins(deletion.pins),
      ...writeReplyOf(snapshot, committed.warning),
    };
  } catch (error) {
    if (hasCode(error, "unknown_outcome")) needed = deletion.written;
    throw error;
  } finally {
    const kept = new Set(needed);
    await discard(table.files, pathsOf(deletion.written.filter((file) => !kept.has(file))));
  }
}

class Deletion {
  /** Those of the latest change. */
  verdicts: Verdict[] = [];
  pins: TablePins = {};
  readonly written: TableFile[] = [];
  /** By a file and its deletes; undefined if no row matches. It holds for `question` alone. */
  private readonly judged = new Map<string, Verdict | undefined>();
  private question: unknown;
  private snapshotId: string | undefined;
  private readonly nowMs: number;

  constructor(
    private readonly catalog: Catalog,
    private readonly joins: Joins,
    private readonly request: DeleteRowsRequest,
  ) {
    this.nowMs = catalog.context.runtime.clock.now();
  }

  async changeFor(table: CatalogTable): Promise<Change | undefined> {
    const { bucket, where, params, branch } = this.request;
    checkWritable(table.metadata);
    headOf(table.metadata, branch);
    const pinned = pinIceberg(table, { ref: branch });
    const name = formatTableName(table.record.name);
    await this.catalog.whileReading(table.record.id, pinned.snapshotId, async () => {
      const binding = { ...bindingOf(name, pinned), bucket, where, params, nowMs: this.nowMs };
      const { predicate, pins } = await this.joins.bindTableWhere(binding);
      this.pins = pins;
      const question = [pinned.fields, predicate];
      if (!isDeepStrictEqual(question, this.question)) this.judged.clear();
      else if (pinned.snapshotId === this.snapshotId) return;
      [this.question, this.snapshotId] = [question, pinned.snapshotId];
      this.verdicts = await this.judgeAll(table, pinned, predicate);
    });
    if (this.verdicts.length === 0) return undefined;
    return {
      operation: "delete",
      branch,
      added: this.verdicts.flatMap(({ deletes }) => deletes ?? []),
      removed: this.verdicts.flatMap(({ data, deletes }) => (deletes ? [] : data)),
    };
  }

  private async judgeAll(
    table: CatalogTable,
    pinned: PinnedTable<IcebergTask>,
    predicate: Predicate,
  ): Promise<Verdict[]> {
    const { judged } = this;
    const keyOf = ({ path, deletesId }: IcebergTask): string => `${deletesId}\n${path}`;
    let planned: readonly IcebergTask[] = [];
    const unjudged: PinnedTable<IcebergTask> = {
      ...pinned,
      read: (...args) => pinned.read(...args),
      async plan(filter) {
        const plan = await pinned.plan(filter);
        planned = plan.tasks;
        return { ...plan, tasks: planned.filter((task) => !judged.has(keyOf(task))) };
      },
    };
    const { batches } = await scanTable(unjudged, { predicate, columnIds: [] });
    let open: { task: IcebergTask; positions: number[] } | undefined;
    const settle = async (): Promise<void> => {
      if (open) judged.set(keyOf(open.task), await this.judge(table, pinned, open.task, open.positions));
    };
    for await (const { task, positions } of batches) {
      if (open?.task !== task) {
        await settle();
        open = { task, positions: [] };
      }
      for (const position of positions) open.positions.push(position);
    }
    await settle();
    for (const task of planned) judged.set(keyOf(task), judged.get(keyOf(task)));
    return planned.flatMap((task) => judged.get(keyOf(task)) ?? []);
  }

  private async judge(
    table: CatalogTable,
    pinned: PinnedTable<IcebergTask>,
    task: IcebergTask,
    positions: readonly number[],
  ): Promise<Verdict> {
    const data = { specId: task.specId, file: task.entry.data_file };
    let liveRows = data.file.record_count;
    if (task.deletesId !== "") {
      liveRows = 0;
      for await (const batch of pinned.read(task, [])) liveRows += batch.positions.length;
    }
    if (positions.length === liveRows) return { rows: liveRows, data };
    const deletes = await writeDeleteFile(targetOf(this.catalog, table), data, positions);
    this.written.push(deletes);
    return { rows: positions.length, data, deletes };
  }
}
