import { MIB } from "../../../base/bytes.js";
import { stringifyJson } from "../../../base/json.js";
import type { FileTask } from "../../../tables/pinned-table.js";
import { type Change, weightOf } from "../../../vectors/row.js";
import type { Arrivals, ChangePlan } from "./change-plan.js";
import type { FileReader } from "./file-reader.js";
import type { LinkedIndex } from "./linked-index.js";
import { keyAt } from "./row-keys.js";
import { bytesOfRow } from "./row-maker.js";
import type { PlacedRow, TextVectors } from "./text-vectors.js";

/** Why the model refused the texts of some rows, by their file and position. */
export type Refusals = Map<string, Map<number, string>>;

const BATCH_BYTES = 8 * MIB;
const MOVES_PER_READ = 64;

/**
 * Carries out one plan. Deletes come last, when no row needs their vectors any more. A plan that fits one batch is one
 * entry of the log, so no reader sees half of it.
 */
export class Applier {
  readonly refusals: Refusals = new Map();
  private rows: PlacedRow[] = [];
  private changes: Change[] = [];
  private bytes = 0;

  constructor(
    private readonly index: LinkedIndex,
    /** Undefined if the table has the vectors. */
    private readonly texts: TextVectors | undefined,
    private readonly batchRows: number,
  ) {}

  async apply(plan: ChangePlan, tasks: readonly FileTask[], reader: FileReader): Promise<void> {
    for (const task of tasks) {
      const arrivals = plan.arrivals.get(task.path);
      if (arrivals) await this.put(task, arrivals, reader);
    }
    await this.giveVectors();
    for (let first = 0; first < plan.moves.length; first += MOVES_PER_READ) {
      const targets = new Map(plan.moves.slice(first, first + MOVES_PER_READ).map(({ from, to }) => [from, to]));
      for (const { key, vector, metadata = {} } of await this.index.rowsAt([...targets.keys()]))
        await this.add({ key: targets.get(key)!, vector: vector!, metadataJson: stringifyJson(metadata) });
    }
    for (let at = 0; at < plan.deletes.length; at++) await this.add({ key: plan.deletes.at(at) });
    await this.flush();
  }

  private async put(task: FileTask, { positions, slots }: Arrivals, reader: FileReader): Promise<void> {
    const slotAt = new Uint32Array(positions.reduce((a, b) => Math.max(a, b)) + 1);
    positions.forEach((position, at) => (slotAt[position] = slots[at]!));
    for await (const row of reader.rowsAt(task, (position) => !!slotAt[position], positions.length)) {
      if (this.isFull()) await this.flush();
      this.rows.push({ row, path: task.path, slot: slotAt[row.position]! });
      this.bytes += bytesOfRow(row);
    }
  }

  private async add(change: Change): Promise<void> {
    if (this.isFull()) await this.flush();
    this.changes.push(change);
    this.bytes += weightOf(change);
  }

  private isFull(): boolean {
    return this.rows.length + this.changes.length >= this.batchRows || this.bytes >= BATCH_BYTES;
  }

  private async giveVectors(): Promise<void> {
    const { rows } = this;
    if (rows.length === 0) return;
    this.rows = [];
    const vectors = await this.texts?.vectorsOf(rows);
    rows.forEach(({ row: { key, position, metadataJson, ...row }, path, slot }, at) => {
      const vector = row.vector ?? vectors![at]!;
      if (typeof vector !== "string") this.changes.push({ key: keyAt(key, slot), vector, metadataJson });
      else this.refusals.set(path, (this.refusals.get(path) ?? new Map<number, string>()).set(position, vector));
    });
  }

  private async flush(): Promise<void> {
    await this.giveVectors();
    const { changes } = this;
    [this.changes, this.bytes] = [[], 0];
    if (changes.length > 0) await this.index.write(changes);
  }
}
