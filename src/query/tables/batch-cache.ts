import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { MIB } from "../../base/bytes.js";
import { stringifyJson } from "../../base/json.js";
import type { FileFilter, FilePlan, FileTask, PinnedTable, RowBatch } from "../../tables/pinned-table.js";
import { CELL_BYTES, sizeOfCell } from "../../tables/write/cell-size.js";

const BUDGET_BYTES = 256 * MIB;
/** Decoded, a file takes at least about so many times its size. */
const EXPANSION = 2;

/**
 * Keeps the decoded columns of the tables that lookups read, file by file, so a commit costs only the files that it
 * changed. A file is reached only through a plan, so none that has left its table is read from here.
 */
export class BatchCache {
  private readonly files: LRUCache<string, { readonly batches: readonly RowBatch[] }>;
  /** Of what one scan may add. A larger one would push out its own first files before their next use. */
  private readonly scanBytes: number;

  constructor(budgetBytes = BUDGET_BYTES) {
    this.files = new LRUCache({ maxSize: budgetBytes });
    this.scanBytes = budgetBytes / 2;
  }

  /** For one scan of `columnCount` columns. `name` tells apart the copies of a table, which share its id. */
  over(name: string, table: PinnedTable, columnCount: number): PinnedTable {
    const { format, tableId, snapshotId, committedAtMs, fields, identifierFieldIds } = table;
    const { files } = this;
    const prefix = hash("sha256", stringifyJson([name, tableId, fields]));
    let room = 0;

    const plan = async (filter?: FileFilter): Promise<FilePlan> => {
      const planned = await table.plan(filter);
      const guess = ({ recordCount = 0, sizeBytes }: FileTask): number =>
        recordCount * (columnCount + 1) * CELL_BYTES + (EXPANSION * sizeBytes * columnCount) / fields.length;
      room = planned.tasks.reduce((sum, task) => sum + guess(task), 0) <= this.scanBytes ? this.scanBytes : 0;
      return planned;
    };

    async function* read(task: FileTask, fieldIds: readonly number[], filter?: FileFilter): AsyncGenerator<RowBatch> {
      const key = JSON.stringify([prefix, task.path, task.edition, task.deletesId, fieldIds]);
      const known = files.get(key);
      if (known) return yield* known.batches;
      if (room <= 0) return yield* table.read(task, fieldIds, filter);
      // Without the filter, since the next lookup has another.
      const batches: RowBatch[] = [];
      let size = key.length;
      for await (const batch of table.read(task, fieldIds)) {
        const bytes = sizeOfCell(batch.positions) + sizeOfCell(batch.columns);
        size += bytes;
        batches.push(batch);
        // Nothing is given before the end, or a reader that stops at its first match would leave nothing to keep.
        if ((room -= bytes) <= 0) yield* batches.splice(0);
      }
      if (room > 0) files.set(key, { batches }, { size });
      yield* batches;
    }
    return { format, tableId, snapshotId, committedAtMs, fields, identifierFieldIds, plan, read };
  }
}
