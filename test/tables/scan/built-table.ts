// Tables put together file by file, for what no engine at hand writes: equality deletes, odd manifests and damage.
import { checksum } from "../../../src/base/bytes.js";
import type { JsonObject } from "../../../src/base/json.js";
import { seededRandom } from "../../../src/base/random.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import type { ByteRange } from "../../../src/storage/store.js";
import type { Cell } from "../../../src/tables/cell.js";
import type { FileSystem } from "../../../src/tables/files/file-system.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import { type DataFile, encodeManifest, FileContent, type ManifestEntry } from "../../../src/tables/manifest.js";
import { encodeManifestList, type ManifestContent, type ManifestFile } from "../../../src/tables/manifest-list.js";
import type { OpenTable } from "../../../src/tables/open-table.js";
import { writeParquet } from "../../../src/tables/parquet/write-parquet.js";
import type { Transform } from "../../../src/tables/partition.js";
import { summarizePartitions, tupleOf } from "../../../src/tables/partition-tuple.js";
import type { FileFilter, PinnedTable } from "../../../src/tables/pinned-table.js";
import type { PrimitiveValue } from "../../../src/tables/primitive-value.js";
import { DELETED_PATH, DELETED_POSITION } from "../../../src/tables/position-deletes.js";
import { pinIceberg, type IcebergTask, type SnapshotChoice } from "../../../src/tables/scan/pin-iceberg.js";
import { fieldIdsOf, type IcebergType, type NestedField } from "../../../src/tables/schema.js";
import {
  boundSpecOf,
  currentSchema,
  encodeTableMetadata,
  parseTableMetadata,
  type TableMetadata,
} from "../../../src/tables/table-metadata.js";
import { describeFile } from "../../../src/tables/describe-file.js";
import type { TableFile } from "../../../src/tables/write/table-file.js";

export type Rows = readonly (readonly Cell[])[];

export function field(id: number, name: string, type: IcebergType, more: Partial<NestedField> = {}): NestedField {
  return { id, name, type, required: false, ...more };
}

export function struct(...fields: NestedField[]): IcebergType {
  return { type: "struct", fields };
}

export function list(id: number, element: IcebergType): IcebergType {
  return { type: "list", "element-id": id, element, "element-required": false };
}

export async function parquetOf(fields: readonly NestedField[], rows: Rows, rowGroupRows?: number) {
  const columns = fields.map((field, i) => ({ field, values: rows.map((row) => row[i] ?? null) }));
  return writeParquet(rows.length, columns, { rowGroupRows });
}

/** With one container of values below 65,536. */
export function vectorBlobOf(positions: readonly number[]): Buffer {
  const words = [1, 0, 0, 0, 0, 0, 12346, 0, 1, 0, 0, positions.length - 1, 16, 0, ...positions];
  const body = Buffer.concat([Buffer.from("d1d33964", "hex"), Buffer.from(Uint16Array.from(words).buffer)]);
  const blob = Buffer.concat([Buffer.alloc(4), body, Buffer.alloc(4)]);
  blob.writeUInt32BE(body.length);
  blob.writeUInt32BE(checksum(body), blob.length - 4);
  return blob;
}

interface Placement {
  /** By default the latest. */
  readonly specId?: number;
  readonly partition?: readonly (PrimitiveValue | null)[];
  readonly fields?: readonly NestedField[];
  readonly rowGroupRows?: number;
  /** What the manifest is to say in place of the truth. */
  readonly listed?: Partial<DataFile>;
}

export class BuiltTable {
  readonly files: FileSystem;
  readonly location: string;
  readonly reads: { path: string; range?: ByteRange }[] = [];
  manifests: ManifestFile[] = [];
  metadata: TableMetadata;
  private fileCount = 0;
  private readonly random = seededRandom(1);

  constructor(fields: readonly NestedField[], place?: { files: FileSystem; location: string }) {
    const store = new MemoryStore();
    const files = place?.files ?? storeFiles(store);
    this.location = place?.location ?? `${store.url}/table`;
    const unused = (): never => {
      throw new Error("a reader neither lists files nor asks for their size");
    };
    this.files = {
      read: (path, range) => (this.reads.push({ path, range }), files.read(path, range)),
      write: (path, bytes) => files.write(path, bytes),
      delete: (path) => files.delete(path),
      canonical: (path) => path,
      stat: unused,
      list: unused,
    };
    const empty: JsonObject = {
      "format-version": 2,
      "table-uuid": "9c12d441-03fe-4693-9a96-a0705ddf69c1",
      location: this.location,
      "last-sequence-number": 0,
      "last-updated-ms": 0,
      "last-column-id": 0,
      schemas: [{ type: "struct", "schema-id": 0, fields: [] }],
      "current-schema-id": 0,
      "partition-specs": [{ "spec-id": 0, fields: [] }],
      "default-spec-id": 0,
      "last-partition-id": 999,
      "sort-orders": [{ "order-id": 0, fields: [] }],
      "default-sort-order-id": 0,
    };
    this.metadata = { ...parseTableMetadata("empty", empty), schemas: [] };
    this.evolve(fields);
  }

  evolve(fields: readonly NestedField[]): this {
    const { metadata } = this;
    metadata["current-schema-id"] = metadata.schemas.length;
    metadata.schemas.push({ type: "struct", "schema-id": metadata.schemas.length, fields });
    metadata["last-column-id"] = Math.max(metadata["last-column-id"], ...fieldIdsOf(fields));
    return this;
  }

  /** The unpartitioned spec has the id 0. */
  partitionBy(...terms: [sourceId: number, transform: string][]): this {
    const { metadata } = this;
    const fields = terms.map(([sourceId, transform]) => {
      const id = ++metadata["last-partition-id"];
      return { "source-id": sourceId, "field-id": id, name: `part${id}`, transform: transform as Transform };
    });
    metadata["default-spec-id"] = metadata["partition-specs"].length;
    metadata["partition-specs"].push({ "spec-id": metadata["default-spec-id"], fields });
    return this;
  }

  async data(rows: Rows, placement: Placement = {}): Promise<TableFile> {
    const { specId = this.metadata["default-spec-id"], fields = currentSchema(this.metadata).fields } = placement;
    const { bytes, metrics } = await parquetOf(fields, rows, placement.rowGroupRows);
    const path = `${this.location}/data/${this.fileCount++}.parquet`;
    await this.files.write(path, bytes);
    const tuple = tupleOf(boundSpecOf(this.metadata, specId), placement.partition ?? []);
    return { specId, file: { ...describeFile(path, tuple, metrics), ...placement.listed } };
  }

  positionDeletes(targets: readonly [TableFile, number][], placement: Placement = {}): Promise<TableFile> {
    const rows = targets.map(([{ file }, position]) => [file.file_path, BigInt(position)]);
    const listed = { content: FileContent.positionDeletes, ...placement.listed };
    return this.data(rows, { ...placement, fields: [DELETED_PATH, DELETED_POSITION], listed });
  }

  equalityDeletes(fields: readonly NestedField[], rows: Rows, placement: Placement = {}): Promise<TableFile> {
    const listed = {
      content: FileContent.equalityDeletes,
      equality_ids: fields.map(({ id }) => id),
      ...placement.listed,
    };
    return this.data(rows, { ...placement, fields, listed });
  }

  /** One snapshot, with a manifest for each spec and content. Its id is its sequence number, and its time that in seconds. */
  async commit(...added: TableFile[]): Promise<void> {
    const { metadata } = this;
    const sequence = ++metadata["last-sequence-number"];
    for (const specId of new Set(added.map((one) => one.specId))) {
      for (const content of [0, 1] as const) {
        const files = added.filter((one) => one.specId === specId && Math.min(1, one.file.content) === content);
        if (files.length > 0) this.manifests.push(await this.writeManifest(sequence, specId, content, files));
      }
    }
    const id = BigInt(sequence);
    const snapshot = {
      "snapshot-id": id,
      "parent-snapshot-id": metadata["current-snapshot-id"],
      "sequence-number": sequence,
      "timestamp-ms": 1000 * sequence,
      "manifest-list": `${this.location}/metadata/snap-${sequence}.avro`,
      summary: { operation: "overwrite" },
      "schema-id": metadata["current-schema-id"],
    };
    await this.files.write(snapshot["manifest-list"], encodeManifestList(snapshot, this.manifests, this.random));
    metadata.snapshots.push(snapshot);
    metadata["snapshot-log"].push({ "snapshot-id": id, "timestamp-ms": snapshot["timestamp-ms"] });
    metadata["current-snapshot-id"] = id;
    metadata["last-updated-ms"] = snapshot["timestamp-ms"];
    metadata.refs.main = { "snapshot-id": id, type: "branch" };
  }

  /** Where a Hadoop catalog finds it. */
  async publish(): Promise<string> {
    const path = `${this.location}/metadata/v1.metadata.json`;
    await this.files.write(path, encodeTableMetadata(this.metadata));
    await this.files.write(`${this.location}/metadata/version-hint.text`, Buffer.from("1"));
    return path;
  }

  get opened(): OpenTable {
    return { files: this.files, metadataLocation: `${this.location}/metadata.json`, metadata: this.metadata };
  }

  pin(choice?: SnapshotChoice): PinnedTable<IcebergTask> {
    return pinIceberg(this.opened, choice);
  }

  private async writeManifest(
    sequence: number,
    specId: number,
    content: ManifestContent,
    files: readonly TableFile[],
  ): Promise<ManifestFile> {
    const spec = boundSpecOf(this.metadata, specId);
    const entries = files.map(({ file }) => entryOf(file, sequence));
    const bytes = encodeManifest({ schema: currentSchema(this.metadata), spec, content }, entries, this.random);
    const path = `${this.location}/metadata/${this.fileCount++}.avro`;
    await this.files.write(path, bytes);
    return {
      manifest_path: path,
      manifest_length: bytes.length,
      partition_spec_id: specId,
      content,
      sequence_number: sequence,
      min_sequence_number: sequence,
      added_snapshot_id: BigInt(sequence),
      added_files_count: files.length,
      existing_files_count: 0,
      deleted_files_count: 0,
      added_rows_count: files.reduce((sum, { file }) => sum + file.record_count, 0),
      existing_rows_count: 0,
      deleted_rows_count: 0,
      partitions: summarizePartitions(
        spec,
        files.map(({ file }) => file.partition),
      ),
      key_metadata: null,
    };
  }
}

export function entryOf(file: DataFile, sequence: number): ManifestEntry {
  return {
    status: 1,
    snapshot_id: BigInt(sequence),
    sequence_number: sequence,
    file_sequence_number: sequence,
    data_file: file,
  };
}

/** In the order of the plan. */
export async function rowsOf(
  table: PinnedTable,
  filter?: FileFilter,
  ids = table.fields.map(({ id }) => id),
): Promise<Cell[][]> {
  const rows: Cell[][] = [];
  for (const task of (await table.plan(filter)).tasks) {
    for await (const { positions, columns } of table.read(task, ids, filter)) {
      positions.forEach((_, row) => rows.push(columns.map((cells) => cells[row]!)));
    }
  }
  return rows;
}

export async function firstColumnOf(table: PinnedTable, filter?: FileFilter): Promise<Cell[]> {
  return (await rowsOf(table, filter, [table.fields[0]!.id])).flat();
}
