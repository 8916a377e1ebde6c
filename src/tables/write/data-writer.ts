import { MIB } from "../../base/bytes.js";
import { invariant, refuse } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import type { Cell } from "../cell.js";
import { checkColumn } from "../parquet/columns.js";
import { FileBuilder } from "../parquet/file-builder.js";
import type { BoundSpec } from "../partition-spec.js";
import { tupleOf } from "../partition-tuple.js";
import { rowKeyOf } from "../scan/row-key.js";
import type { NestedField } from "../schema.js";
import { inParallel } from "../table-files.js";
import { boundSpecOf, currentSchema } from "../table-metadata.js";
import { CELL_BYTES, sizeOfCell } from "./cell-size.js";
import { allowedMetrics } from "./metrics-modes.js";
import { partitionerOf, type PartitionValues } from "./partitioner.js";
import { describeFile } from "../describe-file.js";
import type { TableFile } from "./table-file.js";
import { checkWritable, codecOf, newDataPath, targetFileBytesOf, type WriteTarget } from "./target.js";

export interface DataWriterOptions {
  /** By default the table's `write.target-file-size-bytes`, or 128 MiB. A file passes it by at most one row group. */
  readonly targetFileBytes?: number;
  /** By default the table's default spec. */
  readonly specId?: number;
  /** Bounds both the rows that wait for a row group and, at four times this, the row groups that wait for a file. */
  readonly bufferBytes?: number;
  /** Rows in more partitions than this are refused. By default there is no limit. */
  readonly maxPartitions?: number;
}

const ROW_GROUP_BYTES = 16 * MIB;
const BUFFER_BYTES = 64 * MIB;
const MAX_FILE_BYTES = 1024 * MIB;
const MAX_ROW_GROUPS = 1024;

interface OpenPartition {
  readonly values: PartitionValues;
  waiting: Cell[][];
  waitingBytes: number;
  builder: FileBuilder | undefined;
}

/** Turns rows of a table's current schema into its data files. Nothing leads to those until a commit adds them. */
export class DataWriter {
  /** The files so far. A caller that gives up may delete them. */
  readonly written: TableFile[] = [];
  private readonly fields: readonly NestedField[];
  private readonly spec: BoundSpec;
  private readonly partitionOf: ReturnType<typeof partitionerOf>;
  private readonly fileBytes: number;
  private readonly bufferBytes: number;
  private readonly partitions = new Map<string, OpenPartition>();
  private readonly pacer = new Pacer();
  private waitingBytes = 0;
  private encodedBytes = 0;

  constructor(
    private readonly target: WriteTarget,
    private readonly options: DataWriterOptions = {},
  ) {
    const { metadata } = target;
    checkWritable(metadata);
    this.fields = currentSchema(metadata).fields;
    this.spec = boundSpecOf(metadata, options.specId ?? metadata["default-spec-id"]);
    this.partitionOf = partitionerOf(this.spec, this.fields);
    this.fileBytes = Math.min(MAX_FILE_BYTES, options.targetFileBytes ?? targetFileBytesOf(metadata));
    this.bufferBytes = options.bufferBytes ?? BUFFER_BYTES;
  }

  /** For each column of the schema, a cell a row. One call at a time. */
  async write(columns: readonly (readonly Cell[])[]): Promise<void> {
    invariant(columns.length === this.fields.length, "a batch has each column of the table");
    const rowCount = columns[0]?.length ?? 0;
    this.fields.forEach((field, i) => checkColumn({ field, values: columns[i]! }, rowCount));
    const groupBytes = Math.min(ROW_GROUP_BYTES, this.fileBytes);
    for (let row = 0; row < rowCount; row++) {
      const partition = this.open(this.partitionOf(columns, row));
      let bytes = 0;
      for (let i = 0; i < columns.length; i++) {
        const cell = columns[i]![row]!;
        partition.waiting[i]!.push(cell);
        bytes += sizeOfCell(cell);
      }
      partition.waitingBytes += bytes;
      this.waitingBytes += bytes;
      if (partition.waitingBytes >= groupBytes) await this.advance(partition);
      if (this.waitingBytes > this.bufferBytes) await this.relieve();
      if (this.pacer.spend(columns.length / 8)) await this.pacer.rest();
    }
  }

  async finish(): Promise<TableFile[]> {
    await this.closeAll([...this.partitions.values()]);
    this.partitions.clear();
    return this.written;
  }

  private open(values: PartitionValues): OpenPartition {
    const key = rowKeyOf(values);
    let partition = this.partitions.get(key);
    if (!partition) {
      if (this.partitions.size === this.options.maxPartitions) {
        refuse(
          `the rows fall into more than ${this.partitions.size} partitions, each of which needs a file; send fewer at once, or partition the table more coarsely`,
        );
      }
      partition = { values, waiting: this.fields.map(() => []), waitingBytes: 0, builder: undefined };
      this.partitions.set(key, partition);
    }
    return partition;
  }

  /** Encodes the rows of the fullest partitions, until half of the buffer is free. */
  private async relieve(): Promise<void> {
    for (const partition of [...this.partitions.values()].sort((a, b) => b.waitingBytes - a.waitingBytes)) {
      if (this.waitingBytes <= this.bufferBytes / 2) return;
      await this.advance(partition);
    }
  }

  /** Makes a row group of the waiting rows, and writes the files that are full or that memory cannot hold. */
  private async advance(partition: OpenPartition): Promise<void> {
    await this.encode(partition);
    const sizeOfFile = ({ builder }: OpenPartition): number => builder?.sizeBytes ?? 0;
    if (sizeOfFile(partition) >= this.fileBytes || partition.builder?.rowGroupCount === MAX_ROW_GROUPS) {
      await this.close(partition);
    }
    // One open file may always reach its target, or no compaction could.
    while (this.encodedBytes > 4 * this.bufferBytes && this.encodedBytes > sizeOfFile(partition)) {
      const others = [...this.partitions.values()].filter((other) => other !== partition);
      await this.close(others.reduce((a, b) => (sizeOfFile(b) > sizeOfFile(a) ? b : a)));
    }
  }

  private async encode(partition: OpenPartition): Promise<void> {
    if (partition.waitingBytes === 0) return;
    const before = partition.builder?.sizeBytes ?? 0;
    partition.builder ??= new FileBuilder(this.fields, codecOf(this.target.metadata));
    partition.builder.addRowGroup(partition.waiting);
    this.encodedBytes += partition.builder.sizeBytes - before;
    this.waitingBytes -= partition.waitingBytes;
    const work = 1000 + partition.waitingBytes / CELL_BYTES;
    partition.waiting = this.fields.map(() => []);
    partition.waitingBytes = 0;
    if (this.pacer.spend(work)) await this.pacer.rest();
  }

  /** No write is under way when it fails, so `written` is then complete. */
  private async closeAll(partitions: readonly OpenPartition[]): Promise<void> {
    const failures: unknown[] = [];
    await inParallel(partitions, async (partition) => {
      if (failures.length === 0) await this.close(partition).catch((error: unknown) => failures.push(error));
    });
    if (failures.length > 0) throw failures[0];
  }

  private async close(partition: OpenPartition): Promise<void> {
    await this.encode(partition);
    const { builder } = partition;
    if (!builder) return;
    partition.builder = undefined;
    this.encodedBytes -= builder.sizeBytes;
    const path = newDataPath(this.target, ".parquet");
    const { bytes, metrics, rowGroupOffsets, columnSizes } = builder.finish(path);
    await this.target.files.write(path, bytes);
    const columns = allowedMetrics(this.target.metadata, metrics.columns);
    const file = {
      ...describeFile(path, tupleOf(this.spec, partition.values), { ...metrics, columns }),
      column_sizes: [...columnSizes].map(([key, value]) => ({ key, value })),
      split_offsets: rowGroupOffsets,
    };
    this.written.push({ specId: this.spec["spec-id"], file });
  }
}
