import { quote, SeracError } from "../../base/errors.js";
import type { PrimitiveValue } from "../metrics.js";
import type { IcebergType, NestedField } from "../schema.js";

export type CellValue = PrimitiveValue | null | readonly string[] | readonly number[];

/** A required list<float> column whose rows all have one length, row after row. */
export interface VectorValues {
  readonly dimension: number;
  readonly floats: Float32Array;
}

export type ColumnValues = readonly CellValue[] | VectorValues;

export interface Column {
  readonly field: NestedField;
  readonly values: ColumnValues;
}

export function isVectorValues(values: ColumnValues): values is VectorValues {
  return "floats" in values;
}

/** Refuses values that the file could not give back as they are. */
export function checkColumn({ field, values }: Column, rowCount: number): void {
  const problem = isVectorValues(values)
    ? findVectorProblem(field, values, rowCount)
    : findCellProblem(field, values, rowCount);
  if (problem) throw new SeracError("invalid", `column ${quote(field.name)} ${problem}`);
}

function findVectorProblem(field: NestedField, values: VectorValues, rowCount: number): string | undefined {
  const { dimension, floats } = values;
  if (!field.required || typeof field.type === "string" || field.type.element !== "float") {
    return "is given vectors, so it must be a required list of float";
  }
  if (!Number.isInteger(dimension) || dimension < 1) return `has dimension ${dimension}; it must be 1 or more`;
  if (floats.length !== rowCount * dimension) {
    return `has ${floats.length} floats; ${rowCount} rows of ${dimension} need ${rowCount * dimension}`;
  }
  return undefined;
}

function findCellProblem(field: NestedField, values: readonly CellValue[], rowCount: number): string | undefined {
  if (values.length !== rowCount) return `has ${values.length} values for ${rowCount} rows`;
  const row = values.findIndex((value) => !fits(value, field.type, field.required));
  if (row < 0) return undefined;
  const value = values[row];
  const found = value === null ? "null" : `${Array.isArray(value) ? "list" : typeof value} ${quote(String(value))}`;
  return `holds ${field.required ? "required" : "optional"} ${describeType(field.type)}, but row ${row} is ${found}`;
}

function fits(value: unknown, type: IcebergType, required: boolean): boolean {
  if (value === null) return !required;
  switch (type) {
    case "string":
      // UTF-8 has no form for half a surrogate pair.
      return typeof value === "string" && value.isWellFormed();
    case "boolean":
      return typeof value === "boolean";
    case "float":
    case "double":
      return typeof value === "number";
    case "long":
      return typeof value === "bigint" ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
    default:
      return Array.isArray(value) && value.every((item) => fits(item, type.element, type["element-required"]));
  }
}

function describeType(type: IcebergType): string {
  if (type === "string") return "string (well-formed Unicode)";
  return typeof type === "string" ? type : `list of ${describeType(type.element)}`;
}
