import { quote, SeracError } from "../base/errors.js";
import type { Json } from "../base/json.js";
import { type DecimalType, MAX_DECIMAL_PRECISION, parseDecimalType } from "./decimal.js";

const PLAIN_TYPES = [
  "string",
  "double",
  "boolean",
  "long",
  "float",
  "int",
  "date",
  "timestamptz",
  "timestamp",
  "time",
  "uuid",
  "binary",
  "timestamp_ns",
  "timestamptz_ns",
  "unknown",
] as const;
export type FixedType = `fixed[${number}]`;
/** A table may have such columns. Reading one is refused by name. */
export type OpaqueType = "variant" | `geometry${string}` | `geography${string}`;
export type PrimitiveType = (typeof PLAIN_TYPES)[number] | DecimalType | FixedType | OpaqueType;

export interface ListType {
  readonly type: "list";
  readonly "element-id": number;
  readonly element: IcebergType;
  readonly "element-required": boolean;
}

export interface MapType {
  readonly type: "map";
  readonly "key-id": number;
  readonly key: IcebergType;
  readonly "value-id": number;
  readonly value: IcebergType;
  readonly "value-required": boolean;
}

export interface StructType {
  readonly type: "struct";
  readonly fields: readonly NestedField[];
}

export type IcebergType = PrimitiveType | ListType | MapType | StructType;

export interface NestedField {
  readonly id: number;
  readonly name: string;
  readonly required: boolean;
  readonly type: IcebergType;
  readonly doc?: string;
  /** In the spec's JSON single-value serialization. It stands for the column in files written before it was added. */
  readonly "initial-default"?: Json;
  readonly "write-default"?: Json;
}

export interface Schema extends StructType {
  readonly "schema-id": number;
  readonly "identifier-field-ids"?: readonly number[];
}

/** Ids above this one belong to Iceberg's own columns. */
const MAX_FIELD_ID = 2147483447;

export function isPrimitiveType(type: unknown): type is PrimitiveType {
  if (typeof type !== "string") return false;
  return (
    PLAIN_TYPES.some((plain) => plain === type) || !!parseDecimalType(type) || isFixedType(type) || isOpaqueType(type)
  );
}

export function isFixedType(type: string): type is FixedType {
  return /^fixed\[ *[1-9]\d{0,8} *\]$/.test(type);
}

export function fixedLengthOf(type: FixedType): number {
  return Number(type.slice("fixed[".length, -1));
}

export function isOpaqueType(type: string): type is OpaqueType {
  return /^(?:variant|(?:geometry|geography)(?:\(.*\))?)$/.test(type);
}

/** A struct's fields, a list's `element`, or a map's `key` and `value`. */
export function childrenOf(type: IcebergType): readonly NestedField[] {
  if (typeof type === "string") return [];
  if (type.type === "struct") return type.fields;
  if (type.type === "list") {
    return [{ id: type["element-id"], name: "element", required: type["element-required"], type: type.element }];
  }
  return [
    { id: type["key-id"], name: "key", required: true, type: type.key },
    { id: type["value-id"], name: "value", required: type["value-required"], type: type.value },
  ];
}

/** The fields and all that lie within them, parents first. */
export function allFieldsOf(fields: readonly NestedField[]): NestedField[] {
  return fields.flatMap((field) => [field, ...allFieldsOf(childrenOf(field.type))]);
}

/** The way from a column to the field with this id, through structs alone. */
export function pathToField(fields: readonly NestedField[], id: number): NestedField[] | undefined {
  for (const field of fields) {
    if (field.id === id) return [field];
    const rest = typeof field.type !== "string" && field.type.type === "struct" && pathToField(field.type.fields, id);
    if (rest) return [field, ...rest];
  }
  return undefined;
}

/** The type itself, or those of the primitives within it. */
export function leafTypesOf(type: IcebergType): PrimitiveType[] {
  return typeof type === "string" ? [type] : childrenOf(type).flatMap((child) => leafTypesOf(child.type));
}

export function describeType(type: IcebergType): string {
  if (typeof type === "string") return type;
  if (type.type === "list") return `list of ${describeType(type.element)}`;
  if (type.type === "map") return `map of ${describeType(type.key)} to ${describeType(type.value)}`;
  return `struct of (${type.fields.map((field) => `${field.name} ${describeType(field.type)}`).join(", ")})`;
}

/** Refuses what the compiler lets through, such as `decimal(50, 2)`. */
export function checkType({ name, type }: NestedField): void {
  const leaf = leafTypesOf(type).find((leaf: string) => !isPrimitiveType(leaf));
  if (leaf === undefined) return;
  throw new SeracError(
    "invalid",
    `column ${quote(name)} has the type ${quote(leaf)}; use ${PLAIN_TYPES.join(", ")}, fixed[N] or decimal(P, S), with P from 1 to ${MAX_DECIMAL_PRECISION} and S from 0 to P`,
  );
}

/** The ids of the fields and of all that lie within them. */
export function fieldIdsOf(fields: readonly NestedField[]): number[] {
  return allFieldsOf(fields).map(({ id }) => id);
}

export function sameType(a: IcebergType, b: IcebergType): boolean {
  // Engines differ on the spaces in a decimal type.
  if (typeof a === "string" && typeof b === "string") return a.replaceAll(" ", "") === b.replaceAll(" ", "");
  if (typeof a === "string" || typeof b === "string") return false;
  return a.type === b.type && sameFields(childrenOf(a), childrenOf(b));
}

export function sameFields(a: readonly NestedField[], b: readonly NestedField[]): boolean {
  return a.length === b.length && a.every((field, i) => sameField(field, b[i]!));
}

function sameField(a: NestedField, b: NestedField): boolean {
  return a.id === b.id && a.name === b.name && a.required === b.required && a.doc === b.doc && sameType(a.type, b.type);
}

/** Refuses fields that cannot make up a table's schema. */
export function checkFields(fields: readonly NestedField[]): void {
  fields.forEach(checkType);
  const ids = new Set<number>();
  for (const id of fieldIdsOf(fields)) {
    if (!Number.isInteger(id) || id < 1 || id > MAX_FIELD_ID) {
      throw new SeracError("invalid", `field id ${id} is not an integer from 1 to ${MAX_FIELD_ID}`);
    }
    if (ids.has(id)) throw new SeracError("invalid", `field id ${id} is used twice in one schema`);
    ids.add(id);
  }
  checkNames(fields);
}

function checkNames(fields: readonly NestedField[]): void {
  const names = new Set<string>();
  for (const { name, type } of fields) {
    if (names.has(name)) throw new SeracError("invalid", `column name ${quote(name)} is used twice in one schema`);
    names.add(name);
    checkNames(childrenOf(type));
  }
}

/** Refuses a schema under which the files written with an earlier one would be misread. */
export function checkEvolution(earlier: Schema, fields: readonly NestedField[]): void {
  const earlierFields = new Map(earlier.fields.map((field) => [field.id, field]));
  for (const field of fields) {
    const before = earlierFields.get(field.id);
    const column = `column ${quote(field.name)} (field id ${field.id})`;
    if (before && !sameType(before.type, field.type)) {
      throw new SeracError("invalid", `${column} cannot change its type; give the new column a new id`);
    }
    if (field.required && !before?.required) {
      throw new SeracError("invalid", `${column} cannot become required: earlier rows may have no value for it`);
    }
  }
}
