import { MIB } from "../../base/bytes.js";
import type { Cell } from "../cell.js";
import { isValidSource } from "../partition.js";
import { bindToSchemas } from "../partition-spec.js";
import { precedes, type PrimitiveValue } from "../primitive-value.js";
import { currentSchema, type TableMetadata } from "../table-metadata.js";
import { partitionerOf, type PartitionValues } from "../write/partitioner.js";

export interface Rows {
  readonly columns: readonly (readonly Cell[])[];
  /** A number for each row, which goes where the row goes. */
  readonly tags: readonly number[];
}

export interface RowOrder {
  readonly id: number;
  keyOf(columns: Rows["columns"], row: number): PartitionValues;
  compare(a: PartitionValues, b: PartitionValues): number;
}

const RUN_BYTES = 256 * MIB;
const CELL_BYTES = 24;
/** Of a row's key and its place in the sort. */
const ROW_BYTES = 80;
const ROWS_PER_BATCH = 8192;

/** Undefined if the table has no sort order, or one with a column or a transform that cannot be had. */
export function rowOrderOf(metadata: TableMetadata): RowOrder | undefined {
  const id = metadata["default-sort-order-id"];
  const terms = metadata["sort-orders"].find((order) => order["order-id"] === id)?.fields ?? [];
  const columns = currentSchema(metadata).fields;
  const fields = terms.map(({ transform, "source-id": sourceId = -1 }, i) => ({
    "source-id": sourceId,
    "field-id": i,
    name: "sort order",
    transform,
  }));
  const bound = bindToSchemas({ "spec-id": 0, fields }, [columns]);
  const isUsable = bound.sourceTypes.every((type, i) => type !== "unknown" && isValidSource(terms[i]!.transform, type));
  if (terms.length === 0 || !isUsable) return undefined;
  return {
    id,
    keyOf: partitionerOf(bound, columns),
    compare(a, b) {
      for (let i = 0; i < terms.length; i++) {
        const left = a[i] ?? null;
        const right = b[i] ?? null;
        if (Object.is(left, right)) continue;
        if (left === null || right === null) {
          return (left === null) === (terms[i]!["null-order"] === "nulls-first") ? -1 : 1;
        }
        return isBefore(left, right) === (terms[i]!.direction === "asc") ? -1 : 1;
      }
      return 0;
    },
  };
}

/** NaN is the greatest. */
function isBefore(a: PrimitiveValue, b: PrimitiveValue): boolean {
  return Number.isNaN(b) || precedes(a, b);
}

/** Sorts as many rows at a time as memory holds. `onSpill` is called if that is not all of them. */
export async function* inSortedRuns(
  batches: AsyncIterable<Rows>,
  order: RowOrder,
  onSpill: () => void,
  runBytes = RUN_BYTES,
): AsyncGenerator<Rows> {
  let [run, bytes] = [new Array<Rows>(), 0];
  for await (const batch of batches) {
    if (bytes >= runBytes) {
      onSpill();
      yield* sorted(run, order);
      [run, bytes] = [[], 0];
    }
    run.push(batch);
    bytes += ROW_BYTES * batch.tags.length + bytesOf(batch.columns);
  }
  yield* sorted(run, order);
}

function* sorted(run: readonly Rows[], order: RowOrder): Generator<Rows> {
  const rows = run.flatMap((batch) =>
    batch.tags.map((_, row) => ({ batch, row, key: order.keyOf(batch.columns, row) })),
  );
  rows.sort((a, b) => order.compare(a.key, b.key));
  for (let start = 0; start < rows.length; start += ROWS_PER_BATCH) {
    const part = rows.slice(start, start + ROWS_PER_BATCH);
    yield {
      columns: run[0]!.columns.map((_, i) => part.map(({ batch, row }): Cell => batch.columns[i]![row] ?? null)),
      tags: part.map(({ batch, row }) => batch.tags[row]!),
    };
  }
}

function bytesOf(cell: Cell): number {
  if (typeof cell === "string") return CELL_BYTES + cell.length;
  if (typeof cell !== "object" || cell === null) return CELL_BYTES;
  return cell.reduce<number>((sum, item) => sum + bytesOf(item), CELL_BYTES);
}
