// The part of compaction that decodes and encodes. It runs in a worker thread.
import { invariant } from "../../base/errors.js";
import type { Runtime } from "../../base/runtime.js";
import type { FileSystem } from "../files/file-system.js";
import { valuesOf } from "../partition-tuple.js";
import type { RowBatch } from "../pinned-table.js";
import { readTask } from "../scan/read-task.js";
import { rowKeyOf } from "../scan/row-key.js";
import { boundSpecOf, currentSchema, type TableMetadata } from "../table-metadata.js";
import { DataWriter } from "../write/data-writer.js";
import { partitionerOf } from "../write/partitioner.js";
import type { TableFile } from "../write/table-file.js";
import type { LiveFile } from "./inventory.js";
import { inSortedRuns, rowOrderOf, type Rows } from "./sorted-runs.js";

export type JobFiles = Pick<FileSystem, "read" | "write">;

export interface ReadJob {
  readonly metadata: TableMetadata;
  readonly inputs: readonly LiveFile[];
}

export interface RewriteJob extends ReadJob {
  readonly targetBytes: number;
}

export interface Rewritten {
  readonly outputs: readonly TableFile[];
  /** For each row of the inputs, counted through all of them, its number among the outputs' rows, or `DROPPED`. */
  readonly places: Int32Array;
}

export const DROPPED = -1;

/** Runs the two functions below, wherever that is done. */
export interface RowWorker {
  rewrite(files: JobFiles, job: RewriteJob): Promise<Rewritten>;
  findLive(files: JobFiles, job: ReadJob): Promise<Uint8Array[]>;
}

/** Copies the live rows into new files of the current schema and spec. */
export async function rewriteRows(files: JobFiles, runtime: Runtime, job: RewriteJob): Promise<Rewritten> {
  const { metadata, inputs } = job;
  const spec = boundSpecOf(metadata, metadata["default-spec-id"]);
  const partitionOf = partitionerOf(spec, currentSchema(metadata).fields);
  const writer = new DataWriter({ files, metadata, runtime }, { targetFileBytes: job.targetBytes });
  const order = rowOrderOf(metadata);
  let orderId = order?.id ?? null;
  const batches = liveRowsOf(files, job);

  const rowCount = inputs.reduce((sum, { entry }) => sum + entry.data_file.record_count, 0);
  // The writer keeps the order of each partition's rows. `places` first chains each row to the next of its partition.
  const places = new Int32Array(rowCount).fill(DROPPED);
  const chains = new Map<string, { first: number; last: number; length: number }>();
  for await (const { columns, tags } of order ? inSortedRuns(batches, order, () => (orderId = null)) : batches) {
    tags.forEach((tag, row) => {
      const key = rowKeyOf(partitionOf(columns, row));
      const chain = chains.get(key);
      if (!chain) return void chains.set(key, { first: tag, last: tag, length: 1 });
      chain.last = places[chain.last] = tag;
      chain.length++;
    });
    await writer.write(columns);
  }
  const outputs = await writer.finish();

  let place = 0;
  for (const { file } of outputs) {
    const chain = chains.get(rowKeyOf(valuesOf(spec, file.partition)));
    invariant(chain && (chain.length -= file.record_count) >= 0, "each written row was read");
    for (let row = 0; row < file.record_count; row++) {
      const tag = chain.first;
      chain.first = places[tag]!;
      places[tag] = place++;
    }
  }
  invariant(
    [...chains.values()].every(({ length }) => length === 0),
    "each row that was read is written",
  );
  return { outputs: outputs.map((one) => ({ ...one, file: { ...one.file, sort_order_id: orderId } })), places };
}

/** For each input, a 1 for each row that is not deleted. */
export async function findLiveRows(files: JobFiles, { metadata, inputs }: ReadJob): Promise<Uint8Array[]> {
  const found: Uint8Array[] = [];
  for (const input of inputs) {
    const isLive = new Uint8Array(input.recordCount);
    for await (const { positions } of readTask(files, metadata, input, []))
      for (const position of positions) isLive[position] = 1;
    found.push(isLive);
  }
  return found;
}

interface OpenFile {
  readonly batches: AsyncIterator<RowBatch>;
  readonly first: Promise<IteratorResult<RowBatch>>;
}

const READ_AHEAD = 8;
const READ_AHEAD_BYTES = 256 * 1024;

async function* liveRowsOf(files: JobFiles, { metadata, inputs }: ReadJob): AsyncGenerator<Rows> {
  const { fields } = currentSchema(metadata);
  const open = (input: LiveFile): OpenFile => {
    const batches = readTask(files, metadata, input, fields);
    const first = batches.next();
    // It is awaited in its turn.
    first.catch(() => {});
    return { batches, first };
  };
  const opened = new Map<LiveFile, OpenFile>();
  let offset = 0;
  for (const [i, input] of inputs.entries()) {
    // Tiny files cost round trips, and no memory to speak of.
    for (const next of inputs.slice(i, i + READ_AHEAD)) {
      const isTiny = next.sizeBytes <= READ_AHEAD_BYTES;
      if (!opened.has(next) && (isTiny || next === input)) opened.set(next, open(next));
    }
    const { batches, first } = opened.get(input)!;
    opened.delete(input);
    for (let step = await first; !step.done; step = await batches.next()) {
      const { positions, columns } = step.value;
      yield { columns, tags: positions.map((position) => offset + position) };
    }
    offset += input.recordCount;
  }
}
