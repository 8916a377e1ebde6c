import { quote, SeracError } from "../../base/errors.js";
import type { Cell } from "../cell.js";
import { valueTestOf } from "../primitive-value.js";
import { checkType, childrenOf, describeType, type IcebergType, leafTypesOf, type NestedField } from "../schema.js";

/** A required list<float> column whose rows all have one length, row after row. */
export interface VectorValues {
  readonly dimension: number;
  readonly floats: Float32Array;
}

export type ColumnValues = readonly Cell[] | VectorValues;

export interface Column {
  readonly field: NestedField;
  readonly values: ColumnValues;
}

export function isVectorValues(values: ColumnValues): values is VectorValues {
  return "floats" in values;
}

/** Refuses values that the file could not give back as they are. */
export function checkColumn({ field, values }: Column, rowCount: number): void {
  checkType(field);
  const problem = isVectorValues(values)
    ? findVectorProblem(field, values, rowCount)
    : findCellProblem(field, values, rowCount);
  if (problem) throw new SeracError("invalid", `column ${quote(field.name)} ${problem}`);
}

function findVectorProblem(field: NestedField, values: VectorValues, rowCount: number): string | undefined {
  const { dimension, floats } = values;
  const { required, type } = field;
  if (!required || typeof type === "string" || type.type !== "list" || type.element !== "float") {
    return "is given vectors, so it must be a required list of float";
  }
  if (!Number.isInteger(dimension) || dimension < 1) return `has dimension ${dimension}; it must be 1 or more`;
  if (floats.length !== rowCount * dimension) {
    return `has ${floats.length} floats; ${rowCount} rows of ${dimension} need ${rowCount * dimension}`;
  }
  return undefined;
}

function findCellProblem(field: NestedField, values: readonly Cell[], rowCount: number): string | undefined {
  if (values.length !== rowCount) return `has ${values.length} values for ${rowCount} rows`;
  const fits = cellTestOf(field);
  const row = values.findIndex((value) => !fits(value));
  if (row < 0) return undefined;
  const value = values[row];
  const found = value === null ? "null" : `${Array.isArray(value) ? "list" : typeof value} ${quote(String(value))}`;
  const expected =
    describeType(field.type) + (leafTypesOf(field.type).includes("string") ? " (well-formed Unicode)" : "");
  return `holds ${field.required ? "required" : "optional"} ${expected}, but row ${row} is ${found}`;
}

type Test = (value: unknown) => boolean;

function cellTestOf({ type, required }: NestedField): Test {
  const fits = presentTestOf(type);
  return (value) => (value === null ? !required : fits(value));
}

function presentTestOf(type: IcebergType): Test {
  if (typeof type === "string") return valueTestOf(type);
  const parts = childrenOf(type).map(cellTestOf);
  const isTuple: Test = (value) =>
    Array.isArray(value) && value.length === parts.length && parts.every((fits, i) => fits(value[i]));
  if (type.type === "struct") return isTuple;
  const isItem = type.type === "list" ? parts[0]! : isTuple;
  return (value) => Array.isArray(value) && value.every(isItem);
}
