import type { Json } from "../../base/json.js";
import { type PartitionValue, partitionValueOf } from "../../tables/partition.js";
import { valueOf } from "../columns.js";
import type { Metadata } from "../row.js";
import { codecOf, scalarTypeOf } from "./column-types.js";
import { declaredTypes, type IndexSchema } from "./schema.js";

export interface Partition {
  /** Undefined for rows of any partition. */
  readonly values: readonly PartitionValue[] | undefined;
  /** Ascending. */
  readonly rows: number[];
}

/** What one of a schema's partition fields makes of a value. Undefined if its column cannot hold that value. */
export function partitionOfValue(schema: IndexSchema, at: number, value: Json | undefined): PartitionValue | undefined {
  if (value === undefined) return null;
  const { column, transform } = schema.partitionBy[at]!;
  const codec = codecOf(scalarTypeOf(declaredTypes(schema).get(column)!));
  const cell = codec.toCell(value);
  return cell === undefined ? undefined : partitionValueOf(transform, codec.icebergType, cell);
}

/**
 * Groups rows by partition. Their writes have been acknowledged, so too many partitions cannot be refused: past
 * `maxPartitions`, the smallest are put together.
 */
export function partitionRows(
  schema: IndexSchema | undefined,
  rowCount: number,
  metadataOf: (row: number) => Metadata | undefined,
  maxPartitions: number,
): Partition[] {
  if (!schema?.partitionBy.length) return [{ values: undefined, rows: Array.from({ length: rowCount }, (_, i) => i) }];
  const byValues = new Map<string, Partition>();
  for (let row = 0; row < rowCount; row++) {
    const metadata = metadataOf(row);
    const values = schema.partitionBy.map(({ column }, at) => partitionOfValue(schema, at, valueOf(metadata, column))!);
    const id = JSON.stringify(values);
    if (!byValues.has(id)) byValues.set(id, { values, rows: [] });
    byValues.get(id)!.rows.push(row);
  }
  const partitions = [...byValues.values()].sort((a, b) => b.rows.length - a.rows.length);
  if (partitions.length <= maxPartitions) return partitions;
  const rest = partitions.splice(maxPartitions - 1).flatMap(({ rows }) => rows);
  return [...partitions, { values: undefined, rows: rest.sort((a, b) => a - b) }];
}
