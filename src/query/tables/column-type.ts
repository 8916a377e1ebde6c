import { parseDecimalType } from "../../tables/decimal.js";
import { isBytesType, isTimestampType } from "../../tables/primitive-value.js";
import type { IcebergType } from "../../tables/schema.js";
import type { ColumnType, ScalarType } from "../../vectors/fields/column-types.js";

/** The type by whose rules a condition compares a primitive. Undefined for any other. */
export function scalarTypeFor(type: IcebergType): ScalarType | undefined {
  if (typeof type !== "string") return undefined;
  if (type === "string" || type === "boolean" || type === "date") return type;
  if (type === "int" || type === "long") return "long";
  if (type === "float" || type === "double") return "double";
  if (isTimestampType(type)) return "timestamp";
  // Their spellings sort as their values do.
  if (type === "time" || isBytesType(type)) return "string";
  const digits = parseDecimalType(type);
  return digits && `decimal(${digits.precision},${digits.scale})`;
}

/**
 * The type to declare for a table's field in an index. Undefined if it stays undeclared: a map, a list of more than
 * primitives, or a list that may hold a null, which a declared one cannot.
 */
export function columnTypeFor(type: IcebergType): ColumnType | undefined {
  return typeof type !== "string" && type.type === "list" && !type["element-required"] ? undefined : comparedAs(type);
}

/** As `scalarTypeFor`, and for a list of primitives too. */
export function comparedAs(type: IcebergType): ColumnType | undefined {
  if (typeof type === "string" || type.type !== "list") return scalarTypeFor(type);
  const element = scalarTypeFor(type.element);
  return element && `list<${element}>`;
}
