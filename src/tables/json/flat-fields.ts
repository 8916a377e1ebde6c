// A table's columns as the flat fields that conditions and an index's metadata know.
import type { JsonObject } from "../../base/json.js";
import type { Cell } from "../cell.js";
import { type IcebergType, isOpaqueType, leafTypesOf, type NestedField } from "../schema.js";
import { cellToJsonOf, setProperty } from "./cell-to-json.js";

/** A column, or a field within its structs. */
export interface FlatField {
  /** The names on its path, joined by dots. No two fields of a table have the same. */
  readonly name: string;
  readonly id: number;
  readonly type: IcebergType;
  /** Of the column in which it lies. */
  readonly columnId: number;
  /** Its place in each struct on the way from the column. */
  readonly steps: readonly number[];
}

/** For each of some columns, a cell a row. */
export type Columns = readonly (readonly Cell[])[];

/**
 * Every column and every field within its structs, parents first. Where paths spell the same name, as a column "a.b"
 * and the field b of a struct a do, the shorter path keeps it, and then the lower id. The others end in `#` and their id.
 */
export function flattenFields(columns: readonly NestedField[]): FlatField[] {
  const fields = columns.flatMap(({ name, id, type }) => descend({ name, id, type, columnId: id, steps: [] }));
  const taken = new Set(fields.map(({ name }) => name));
  if (taken.size === fields.length) return fields;

  const owners = new Map<string, FlatField>();
  for (const field of fields.toSorted((a, b) => b.steps.length - a.steps.length || b.id - a.id))
    owners.set(field.name, field);
  return fields.map((field) => {
    if (owners.get(field.name) === field) return field;
    let { name } = field;
    while (taken.has(name)) name += `#${field.id}`;
    taken.add(name);
    return { ...field, name };
  });
}

function descend(field: FlatField): FlatField[] {
  const { type, columnId } = field;
  if (typeof type === "string" || type.type !== "struct") return [field];
  const inner = type.fields.flatMap(({ name, id, type }, at) =>
    descend({ name: `${field.name}.${name}`, id, type, columnId, steps: [...field.steps, at] }),
  );
  return [field, ...inner];
}

/** The fields that hold a row's values once each: all but the structs. Lists and maps stay whole. */
export function leafFieldsOf(columns: readonly NestedField[]): FlatField[] {
  return flattenFields(columns).filter(({ type }) => typeof type === "string" || type.type !== "struct");
}

/** False for a variant, a geometry or a geography, and for what holds one. */
export function isReadable({ type }: { readonly type: IcebergType }): boolean {
  return !leafTypesOf(type).some(isOpaqueType);
}

/** The columns to read for these fields. */
export function columnIdsOf(fields: readonly FlatField[]): number[] {
  return [...new Set(fields.map(({ columnId }) => columnId))];
}

/** The field's cell, from its column's. */
export function cellOf({ steps }: FlatField, column: Cell): Cell {
  let cell = column;
  // Each step leads into a struct, whose cell is an array.
  for (let i = 0; i < steps.length && cell !== null; i++) cell = (cell as readonly Cell[])[steps[i]!]!;
  return cell;
}

/**
 * Makes an object of one row of a batch that was read with `columnIds`. An index's metadata omits nulls, since there a
 * missing field is NULL.
 */
export function rowToJsonOf(
  fields: readonly FlatField[],
  columnIds: readonly number[],
  nulls: "keep" | "omit",
): (columns: Columns, row: number) => JsonObject {
  const parts = fields.map((field) => ({
    field,
    at: columnIds.indexOf(field.columnId),
    toJson: cellToJsonOf(field.type),
  }));
  return (columns, row) => {
    const object: JsonObject = {};
    for (const { field, at, toJson } of parts) {
      const cell = cellOf(field, columns[at]![row]!);
      if (cell !== null || nulls === "keep") setProperty(object, field.name, toJson(cell));
    }
    return object;
  };
}
