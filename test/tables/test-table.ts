import { newId } from "../../src/base/ids.js";
import { seededRandom } from "../../src/base/random.js";
import type { Store } from "../../src/storage/store.js";
import { isLive, type ManifestEntry } from "../../src/tables/manifest.js";
import type { ManifestFile } from "../../src/tables/manifest-list.js";
import { type CellValue, type ParquetOptions, writeParquet } from "../../src/tables/parquet/write-parquet.js";
import { type PartitionValue, partitionValueOf } from "../../src/tables/partition.js";
import type { PartitionTerm } from "../../src/tables/partition-spec.js";
import type { PrimitiveValue } from "../../src/tables/primitive-value.js";
import { writePositionDeletes } from "../../src/tables/position-deletes.js";
import { leafTypesOf, type NestedField } from "../../src/tables/schema.js";
import {
  type AddedFile,
  createTable,
  currentSchema,
  currentSnapshot,
  defaultSpec,
  keyOf,
  loadTable,
  pathOf,
  type SnapshotChange,
  stageExpiry,
  stageSnapshot,
  stageTag,
  type TableContext,
  type TableVersion,
} from "../../src/tables/table.js";
import { readManifest, readManifestList } from "../../src/tables/table-files.js";

export const KEY: NestedField = { id: 1, name: "key", required: true, type: "string" };
export const VECTOR: NestedField = {
  id: 2,
  name: "vector",
  required: true,
  type: { type: "list", "element-id": 3, element: "float", "element-required": true },
};

export function optional(id: number, name: string, type: NestedField["type"]): NestedField {
  return { id, name, required: false, type };
}

export const START_MS = Date.UTC(2026, 0, 1);

export type TestRow = Readonly<Record<string, CellValue>>;

/** Plays the layer above: it keeps the pointer to the current version, and a clock that the test sets. */
export class TestTable {
  nowMs = START_MS;
  context: TableContext;
  version!: TableVersion;

  private constructor(store: Store, prefix: string) {
    const noTimers = (): never => {
      throw new Error("a table needs no timers");
    };
    const clock = { now: () => this.nowMs, sleep: noTimers, schedule: noTimers };
    this.context = { store, prefix, runtime: { clock, random: seededRandom(7) } };
  }

  static async create(
    store: Store,
    fields = [KEY],
    prefix = "tables/t",
    partitionBy: readonly PartitionTerm[] = [],
  ): Promise<TestTable> {
    const table = new TestTable(store, prefix);
    await table.open(await createTable(table.context, fields, { owner: "test" }, partitionBy));
    return table;
  }

  get fields(): readonly NestedField[] {
    return currentSchema(this.version.metadata).fields;
  }

  get location(): string {
    return `${this.context.store.url}/${this.version.key}`;
  }

  async open(key: string): Promise<void> {
    this.version = { key, metadata: await loadTable(this.context, key) };
  }

  async commit(change: Partial<SnapshotChange>): Promise<bigint> {
    const whole = { operation: "overwrite" as const, fields: this.fields, added: [], removedKeys: [], ...change };
    const { metadataKey, snapshotId } = await stageSnapshot(this.context, this.version, whole);
    await this.open(metadataKey);
    return snapshotId;
  }

  /** Whether there was anything to expire. */
  async expire(olderThanMs: number): Promise<boolean> {
    const key = await stageExpiry(this.context, this.version, olderThanMs);
    if (key) await this.open(key);
    return key !== undefined;
  }

  async tag(name: string, snapshotId: bigint | undefined): Promise<void> {
    await this.open(await stageTag(this.context, this.version, name, snapshotId));
  }

  async append(rows: readonly TestRow[], fields = this.fields): Promise<AddedFile> {
    const file = await this.writeData(rows, fields);
    await this.commit({ operation: "append", fields, added: [file] });
    return file;
  }

  async writeData(rows: readonly TestRow[], fields = this.fields, options?: ParquetOptions): Promise<AddedFile> {
    const columns = fields.map((field) => {
      const values = rows.map((row) => row[field.name] ?? null);
      if (field.name !== VECTOR.name) return { field, values };
      const floats = Float32Array.from((values as number[][]).flat());
      return { field, values: { dimension: floats.length / rows.length, floats } };
    });
    const { bytes, metrics } = await writeParquet(rows.length, columns, options);
    return { key: await this.put(bytes), content: "data", metrics };
  }

  partitionOf(row: TestRow): PartitionValue[] {
    return defaultSpec(this.version.metadata).fields.map(({ "source-id": sourceId, transform }) => {
      const { name, type } = this.fields.find(({ id }) => id === sourceId)!;
      // A source column is never a list.
      return partitionValueOf(transform, leafTypesOf(type)[0], (row[name] ?? null) as PrimitiveValue | null);
    });
  }

  /** One file for each partition that the rows are in. */
  async writePartitions(rows: readonly TestRow[]): Promise<{ file: AddedFile; rows: TestRow[] }[]> {
    const groups = new Map<string, TestRow[]>();
    for (const row of rows) {
      const name = JSON.stringify(this.partitionOf(row));
      groups.set(name, [...(groups.get(name) ?? []), row]);
    }
    const written = [];
    for (const group of groups.values()) {
      written.push({ file: { ...(await this.writeData(group)), partition: this.partitionOf(group[0]!) }, rows: group });
    }
    return written;
  }

  async writeDeletes(target: AddedFile, positions: readonly number[]): Promise<AddedFile> {
    const path = pathOf(this.version.metadata, this.context, target.key);
    const { bytes, metrics } = await writePositionDeletes(path, Uint32Array.from(positions));
    return {
      key: await this.put(bytes),
      content: "position-deletes",
      metrics,
      referencedDataKey: target.key,
      partition: target.partition,
    };
  }

  async manifests(snapshot = currentSnapshot(this.version.metadata)): Promise<ManifestFile[]> {
    return snapshot ? readManifestList(this.context, this.version.metadata, snapshot) : [];
  }

  async entries(snapshot = currentSnapshot(this.version.metadata)): Promise<Map<string, ManifestEntry>> {
    const entries = new Map<string, ManifestEntry>();
    for (const manifest of await this.manifests(snapshot)) {
      for (const entry of await readManifest(this.context, this.version.metadata, manifest)) {
        const key = this.keyOf(entry.data_file.file_path);
        if (entries.has(key)) throw new Error(`${key} is listed twice`);
        entries.set(key, entry);
      }
    }
    return entries;
  }

  async liveKeys(snapshot = currentSnapshot(this.version.metadata)): Promise<Set<string>> {
    return new Set([...(await this.entries(snapshot))].filter(([, entry]) => isLive(entry)).map(([key]) => key));
  }

  keyOf(path: string): string {
    return keyOf(this.version.metadata, this.context, path);
  }

  private async put(bytes: Uint8Array): Promise<string> {
    const key = `${this.context.prefix}/data/${newId(this.context.runtime)}.parquet`;
    await this.context.store.put(key, bytes);
    return key;
  }
}
