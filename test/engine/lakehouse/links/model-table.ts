// A table in RAM, whose files a test rewrites as an engine would, and a node that can follow it.
import { setImmediate as nextTurn } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { corrupt, SeracError } from "../../../../src/base/errors.js";
import type { Engine } from "../../../../src/engine/engine.js";
import { DEFAULT_TUNING, type LinkTuning } from "../../../../src/engine/lakehouse/links/link.js";
import { Links } from "../../../../src/engine/lakehouse/links/links.js";
import { DEFAULT_MODEL } from "../../../../src/models/models.js";
import type { Cell } from "../../../../src/tables/cell.js";
import type { PinnedTable } from "../../../../src/tables/pinned-table.js";
import type { IcebergType, NestedField } from "../../../../src/tables/schema.js";
import { StandInEmbedder, standInModels, standInVector } from "../../../support/stand-ins.js";
import { listEveryRow, type NodeOptions, testNode } from "../../test-node.js";

export type TableRow = Record<string, Cell>;

interface DataFile {
  readonly path: string;
  /** By field id. */
  readonly rows: readonly Record<number, Cell>[];
  readonly deleted: readonly number[];
}

export const SOURCE = { bucket: "lake", table: "sales.reviews" };
export const FLOATS: IcebergType = { type: "list", "element-id": 900, element: "float", "element-required": false };

export class ModelTable {
  tableId = "first";
  fields: NestedField[] = [];
  identifierFieldIds: number[] = [];
  files: readonly DataFile[] = [];
  isDropped = false;
  /** Each read of a file, as its path and the number of columns. */
  readonly reads: [path: string, columns: number][] = [];
  /** Called before each batch of rows; the read waits for it. */
  beforeBatch: () => unknown = () => {};
  readonly history: (readonly DataFile[])[] = [];
  private snapshot: number | undefined;
  private readonly expired = new Set<string>();
  private lastId = 0;
  private lastFile = 0;

  constructor(
    columns: Record<string, IcebergType> = { id: "string", text: "string", n: "int" },
    readonly now = Date.now,
  ) {
    for (const [name, type] of Object.entries(columns)) this.addColumn(name, type);
  }

  private readonly times: number[] = [];

  get rows(): TableRow[] {
    return this.files.flatMap((file) => liveOf(file).map((row) => this.named(row)));
  }

  addColumn(name: string, type: IcebergType) {
    this.fields = [...this.fields, { id: ++this.lastId, name, type, required: false }];
  }

  changeColumn(name: string, change: Partial<NestedField> | "drop") {
    this.fields = this.fields.flatMap((field) =>
      field.name !== name ? field : change === "drop" ? [] : { ...field, ...change },
    );
  }

  /** A file for each array. */
  append(...files: (readonly TableRow[])[]) {
    this.commit([...this.files, ...files.map((rows) => this.fileOf(rows))]);
  }

  /** `change` returns null to delete a row, and undefined to leave it. */
  merge(mode: "copy-on-write" | "merge-on-read", change: (row: TableRow) => TableRow | null | undefined) {
    const added: TableRow[] = [];
    const files = this.files.map((file) => {
      const changes = file.rows.map((row, at) => (file.deleted.includes(at) ? undefined : change(this.named(row))));
      const changed = changes.flatMap((each, at) => (each === undefined ? [] : at));
      if (changed.length === 0) return file;
      if (mode === "merge-on-read") {
        added.push(...changes.flatMap((each) => each ?? []));
        return { ...file, deleted: [...file.deleted, ...changed] };
      }
      const isKept = (at: number) => !file.deleted.includes(at) && changes[at] !== null;
      return this.fileOf(file.rows.flatMap((row, at) => (isKept(at) ? (changes[at] ?? this.named(row)) : [])));
    });
    this.commit(added.length > 0 ? [...files, this.fileOf(added)] : files);
  }

  /** Writes all the rows again, in another order. */
  compact(rowsPerFile = Infinity) {
    const rows = this.rows.reverse();
    const files = [];
    while (rows.length > 0) files.push(this.fileOf(rows.splice(0, rowsPerFile)));
    this.commit(files);
  }

  rollBack(snapshot: number) {
    this.files = this.history[(this.snapshot = snapshot)];
  }

  canRollBack(snapshot: number) {
    return this.history[snapshot].every(({ path }) => !this.expired.has(path));
  }

  /** Deletes the files that only earlier snapshots have, under any reader. */
  expire() {
    for (const { path } of this.history.flat())
      if (!this.files.some((file) => file.path === path)) this.expired.add(path);
  }

  /** Drops the table, and makes one with the same columns and rows under other field ids. */
  replace() {
    const { rows, fields } = this;
    this.fields = [];
    for (const { name, type } of fields.toReversed()) this.addColumn(name, type);
    this.tableId += "+";
    this.commit([this.fileOf(rows)]);
    this.expire();
  }

  pin(): PinnedTable {
    if (this.isDropped) throw new SeracError("not_found", "the table does not exist");
    const { tableId, fields, identifierFieldIds, files, snapshot } = this;
    const tasks = files.map(({ path, rows, deleted }) => ({
      path,
      sizeBytes: 1,
      recordCount: rows.length,
      deletesId: deleted.join(),
    }));
    return {
      format: "iceberg",
      tableId,
      fields,
      identifierFieldIds,
      snapshotId: snapshot?.toString(),
      committedAtMs: snapshot === undefined ? undefined : this.times[snapshot],
      plan: async () => ({ tasks, manifests: { total: 1, read: 1 }, totalFiles: tasks.length }),
      read: (task, fieldIds) =>
        this.batchesOf(
          files.find(({ path }) => path === task.path)!,
          fieldIds,
        ),
    };
  }

  private async *batchesOf({ path, rows, deleted }: DataFile, fieldIds: readonly number[]) {
    this.reads.push([path, fieldIds.length]);
    const live = [...rows.keys()].filter((at) => !deleted.includes(at));
    for (const size = Math.max(3, rows.length >> 3); live.length > 0;) {
      await this.beforeBatch();
      if (this.expired.has(path)) throw corrupt(path, "is missing");
      const positions = live.splice(0, size);
      yield { positions, columns: fieldIds.map((id) => positions.map((at) => rows[at][id] ?? null)) };
    }
  }

  private commit(files: readonly DataFile[]) {
    this.times.push(this.now());
    this.rollBack(this.history.push(files) - 1);
  }

  private fileOf(rows: readonly TableRow[]): DataFile {
    const byId = (row: TableRow) =>
      Object.fromEntries(this.fields.map(({ id, name }) => [id, Object.hasOwn(row, name) ? row[name] : null]));
    return { path: `file-${++this.lastFile}`, rows: rows.map(byId), deleted: [] };
  }

  private named(row: Record<number, Cell>): TableRow {
    return Object.fromEntries(
      this.fields.flatMap(({ id, name }) => ((row[id] ?? null) === null ? [] : [[name, row[id]]])),
    );
  }
}

const liveOf = ({ rows, deleted }: DataFile) => rows.filter((_, at) => !deleted.includes(at));

export const DIMENSION = 4;
export const newEmbedder = () => new StandInEmbedder(DEFAULT_MODEL, DIMENSION);
export const vectorOf = (text: string) => standInVector(DEFAULT_MODEL, DIMENSION, text);

/** Small enough that a few rows take several parts, shares, steps and batches. */
export const TINY: LinkTuning = { partRows: 8, shareRows: 8, stepRows: 6, batchRows: 3, leaseMs: 30_000 };

export async function followingNode(
  table: ModelTable,
  options: NodeOptions & { tuning?: LinkTuning; embedder?: StandInEmbedder } = {},
) {
  const { embedder = newEmbedder(), tuning = DEFAULT_TUNING } = options;
  const engine = await testNode({ models: standInModels(embedder), ...options });
  const [context, catalog] = [engine.lakehouse.links["context"], engine.lakehouse.catalog];
  const links = new Links(context, catalog, { read: async (_, use) => use(table.pin()) }, tuning);
  onTestFinished(() => links.close());
  /** The texts that were embedded since it was last asked. */
  const embedded = () => embedder.calls.splice(0).flat().sort();
  return { engine, links, embedder, embedded, store: engine.parts.vectors.store };
}

export const reviews = (from: number, to: number): TableRow[] =>
  Array.from({ length: to - from }, (_, i) => ({ id: `r${from + i}`, text: `text ${from + i}`, n: from + i }));

/** In an order that depends on nothing but their values. */
export function inOrder(rows: readonly object[]) {
  return rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort();
}

/** The index's rows as the table would have them, each with a word on whether its vector is its text's. */
export async function indexedRows(engine: Engine, textField = "text") {
  const rows = await listEveryRow(engine, { metadata: true, vector: true });
  const isRight = ({ vector, metadata }: (typeof rows)[0]) =>
    String(vector) === String(vectorOf(String(metadata![textField])));
  return inOrder(rows.map((row) => (isRight(row) ? row.metadata! : { ...row.metadata, hasWrongVector: true })));
}

export async function until(holds: () => unknown) {
  while (!(await holds())) await nextTurn();
}
