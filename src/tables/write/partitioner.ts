import { quote, refuse, SeracError } from "../../base/errors.js";
import type { Cell } from "../cell.js";
import { isValidSource, isWideType, partitionValueOf } from "../partition.js";
import type { BoundSpec } from "../partition-spec.js";
import { type PrimitiveValue, valueTestOf } from "../primitive-value.js";
import { type NestedField, pathToField } from "../schema.js";

export type PartitionValues = readonly (PrimitiveValue | null)[];
type Columns = readonly (readonly Cell[])[];

/** Gives the partition of a row. `columns` are checked, and in the order of `fields`. */
export function partitionerOf(
  spec: BoundSpec,
  fields: readonly NestedField[],
): (columns: Columns, row: number) => PartitionValues {
  const parts = spec.fields.map(({ name, transform, "source-id": sourceId }, i) => {
    if (transform === "void") return () => null;
    const [sourceType, type] = [spec.sourceTypes[i]!, spec.types[i]!];
    const path = pathToField(fields, sourceId);
    if (!path || !isValidSource(transform, sourceType)) {
      const cause = path ? `has the transform ${quote(transform)}, which Serac lacks` : "is of a dropped column";
      throw new SeracError("unsupported", `partition field ${quote(name)} ${cause}; change the table's partitioning`);
    }
    const [column, ...steps] = indexesOf(fields, path);
    const [isWide, fits] = [isWideType(type), valueTestOf(type)];
    return (columns: Columns, row: number): PrimitiveValue | null => {
      let cell: Cell = columns[column!]![row]!;
      // The path leads through structs to a primitive.
      for (const step of steps) cell = (cell as readonly Cell[] | null)?.[step] ?? null;
      const result = partitionValueOf(transform, sourceType, cell as PrimitiveValue | null);
      if (result === null) return null;
      const value = isWide ? BigInt(result) : type === "float" ? Math.fround(Number(result)) : result;
      // Engines variously wrap such a value, fail on it or match nothing.
      if (!fits(value)) {
        refuse(
          `${transform} of column ${quote(path.at(-1)!.name)} gives ${value}, which is outside the range of ${type}`,
        );
      }
      return value;
    };
  });
  return (columns, row) => parts.map((part) => part(columns, row));
}

function indexesOf(fields: readonly NestedField[], [first, ...rest]: readonly NestedField[]): number[] {
  if (!first) return [];
  const { type } = first;
  const within = typeof type !== "string" && type.type === "struct" ? type.fields : [];
  return [fields.indexOf(first), ...indexesOf(within, rest)];
}
