import { corrupt } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import type { Cell } from "../cell.js";
import { type DataFile, FileContent } from "../manifest.js";
import type { RowBatch } from "../pinned-table.js";
import type { NestedField } from "../schema.js";
import { inParallel } from "../table-files.js";
import { latestPathTo, type TableMetadata } from "../table-metadata.js";
import { decodeOnce } from "./decoded-files.js";
import { type FileReader, type IcebergTask, parquetSourceOf } from "./iceberg-task.js";
import { unreadable } from "./parquet/failures.js";
import type { NameMapping } from "./parquet/name-mapping.js";
import { readParquetRows } from "./parquet/read-rows.js";
import { rowKeyOf } from "./row-key.js";

/** The keys that a task's delete files hold for one list of columns. */
export interface DeletedKeys {
  /** Each is a primitive, or structs of one field that lead to it. */
  readonly fields: readonly NestedField[];
  readonly sets: readonly ReadonlySet<string>[];
}

/** A Set holds no more than 2^24. */
const MAX_SET_SIZE = 2 ** 23;
const BYTES_PER_KEY = 96;

export async function deletedKeysOf(
  files: FileReader,
  metadata: TableMetadata,
  task: IcebergTask,
  nameMapping: NameMapping | undefined,
): Promise<DeletedKeys[]> {
  const byColumns = new Map<string, { fields: NestedField[]; deletes: DataFile[] }>();
  for (const { data_file: file } of task.deletes.map(({ entry }) => entry)) {
    if (file.content !== FileContent.equalityDeletes) continue;
    const ids = (file.equality_ids ?? []).toSorted((a, b) => a - b);
    if (ids.length === 0)
      throw corrupt(file.file_path, "is listed as equality deletes, but with no columns to compare");
    const name = ids.join();
    if (!byColumns.has(name))
      byColumns.set(name, { fields: ids.map((id) => keyFieldOf(metadata, file, id)), deletes: [] });
    byColumns.get(name)!.deletes.push(file);
  }
  const found: DeletedKeys[] = [];
  for (const { fields, deletes } of byColumns.values()) {
    const sets = await inParallel(deletes, keyReaderOf(files, fields, nameMapping));
    found.push({ fields, sets: await mergedIfCheaper(sets.flat(), task.recordCount) });
  }
  return found;
}

/** In its latest type, to which both files' values can be widened. A dropped column still deletes. */
function keyFieldOf(metadata: TableMetadata, file: DataFile, id: number): NestedField {
  const path = latestPathTo(metadata, id);
  if (!path || typeof path.at(-1)!.type !== "string") {
    throw unreadable(file.file_path, `deletes by the field id ${id}, of no primitive column in the table's schemas`);
  }
  // A file that was rewritten after the column was dropped lacks it.
  const optional = path.map((field): NestedField => ({ ...field, required: false }));
  return optional.reduceRight((child, parent) => ({ ...parent, type: { type: "struct", fields: [child] } }));
}

function keyReaderOf(
  files: FileReader,
  fields: readonly NestedField[],
  nameMapping: NameMapping | undefined,
): (file: DataFile) => Promise<Set<string>[]> {
  const decode = async (file: DataFile): Promise<Set<string>[]> => {
    const sets = [new Set<string>()];
    const request = { fields: fields.map(mustBeStored), nameMapping, recordCount: file.record_count };
    for await (const { positions, columns } of readParquetRows(parquetSourceOf(files, file), request)) {
      if (sets.at(-1)!.size >= MAX_SET_SIZE) sets.push(new Set());
      positions.forEach((_, row) => sets.at(-1)!.add(keyAt(columns, row)));
    }
    return sets;
  };
  const bytesOf = (sets: Set<string>[]): number => {
    let bytes = 0;
    for (const set of sets) for (const key of set) bytes += BYTES_PER_KEY + key.length;
    return bytes;
  };
  const types = JSON.stringify(fields, ["id", "type", "fields"]);
  return (file) =>
    decodeOnce(files, `keys ${types} ${file.file_size_in_bytes} ${file.file_path}`, () => decode(file), bytesOf);
}

/** A delete file that lacks one of its columns is damaged. Read as nulls or defaults, it would delete other rows. */
function mustBeStored({ id, name, type }: NestedField): NestedField {
  const isStruct = typeof type !== "string" && type.type === "struct";
  return { id, name, required: true, type: isStruct ? { ...type, fields: type.fields.map(mustBeStored) } : type };
}

/** A stream of upserts leaves many small files, and to ask each about every row can cost more than to merge them. */
async function mergedIfCheaper(sets: readonly Set<string>[], rowCount: number): Promise<readonly Set<string>[]> {
  const total = sets.reduce((sum, set) => sum + set.size, 0);
  if (total > MAX_SET_SIZE || total >= rowCount * (sets.length - 1)) return sets;
  const merged = new Set<string>();
  const pacer = new Pacer();
  for (const set of sets) {
    for (const key of set) merged.add(key);
    if (pacer.spend(set.size / 4)) await pacer.rest();
  }
  return [merged];
}

/** `columns` are those of `keys.fields`. */
export function isDeleted(keys: DeletedKeys, columns: RowBatch["columns"], row: number): boolean {
  const key = keyAt(columns, row);
  return keys.sets.some((set) => set.has(key));
}

function keyAt(columns: RowBatch["columns"], row: number): string {
  return rowKeyOf(columns.map((cells) => leafOf(cells[row]!)));
}

/** A field of a null struct is null. */
function leafOf(cell: Cell): Cell {
  return typeof cell === "object" && cell !== null ? leafOf(cell[0]!) : cell;
}
