import { quote, SeracError } from "../base/errors.js";
import { type DecimalType, MAX_DECIMAL_PRECISION, parseDecimalType } from "./decimal.js";

const PLAIN_TYPES = ["string", "double", "boolean", "long", "float", "int", "date", "timestamptz"] as const;
export type PrimitiveType = (typeof PLAIN_TYPES)[number] | DecimalType;

export interface ListType {
  readonly type: "list";
  readonly "element-id": number;
  readonly element: IcebergType;
  readonly "element-required": boolean;
}

export type IcebergType = PrimitiveType | ListType;

export interface NestedField {
  readonly id: number;
  readonly name: string;
  readonly required: boolean;
  readonly type: IcebergType;
  readonly doc?: string;
}

export interface Schema {
  readonly type: "struct";
  readonly "schema-id": number;
  readonly fields: readonly NestedField[];
}

/** Ids above this one belong to Iceberg's own columns. */
const MAX_FIELD_ID = 2147483447;

export function isPrimitiveType(type: unknown): type is PrimitiveType {
  return PLAIN_TYPES.some((plain) => plain === type) || (typeof type === "string" && !!parseDecimalType(type));
}

/** The type itself, or that of the values in its innermost list. */
export function leafTypeOf(type: IcebergType): PrimitiveType {
  return typeof type === "string" ? type : leafTypeOf(type.element);
}

export function describeType(type: IcebergType): string {
  return typeof type === "string" ? type : `list of ${describeType(type.element)}`;
}

/** Refuses what the compiler lets through, such as `decimal(50, 2)`. */
export function checkType({ name, type }: NestedField): void {
  const leaf: string = leafTypeOf(type);
  if (isPrimitiveType(leaf)) return;
  throw new SeracError(
    "invalid",
    `column ${quote(name)} has the type ${quote(leaf)}; use ${PLAIN_TYPES.join(", ")} or decimal(P, S), with P from 1 to ${MAX_DECIMAL_PRECISION} and S from 0 to P`,
  );
}

/** The ids of the fields and of their list elements. */
export function fieldIdsOf(fields: readonly NestedField[]): number[] {
  return fields.flatMap((field) => [field.id, ...elementIdsOf(field.type)]);
}

function elementIdsOf(type: IcebergType): number[] {
  return typeof type === "string" ? [] : [type["element-id"], ...elementIdsOf(type.element)];
}

export function sameType(a: IcebergType, b: IcebergType): boolean {
  if (typeof a === "string" || typeof b === "string") return a === b;
  return (
    a["element-id"] === b["element-id"] &&
    a["element-required"] === b["element-required"] &&
    sameType(a.element, b.element)
  );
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
  const names = new Set<string>();
  for (const { name } of fields) {
    if (names.has(name)) throw new SeracError("invalid", `column name ${quote(name)} is used twice in one schema`);
    names.add(name);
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
