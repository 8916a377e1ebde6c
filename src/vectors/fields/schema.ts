// The columns that an index's owner declares, and what they ask of its rows.
import { quote, refuse } from "../../base/errors.js";
import { type Json, stringifyJson } from "../../base/json.js";
import { acceptsType, type Transform } from "../../tables/partition.js";
import { LIMITS } from "../limits.js";
import type { Metadata } from "../row.js";
import {
  cellToJson,
  codecOf,
  type ColumnType,
  isListType,
  parseColumnType,
  scalarTypeOf,
  toCell,
  TYPE_NAMES,
} from "./column-types.js";
import { suggestName } from "../../base/nearest-name.js";

/** A schema as a caller writes it. */
export interface SchemaInput {
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  readonly partitionBy?: readonly { readonly column: string; readonly transform: string }[];
  /** Refuses rows and predicates that have a field which is not declared. */
  readonly strict?: boolean;
}

export interface IndexSchema {
  readonly columns: readonly { readonly name: string; readonly type: ColumnType }[];
  readonly partitionBy: readonly { readonly column: string; readonly transform: Transform }[];
  readonly strict: boolean;
}

const TRANSFORM = /^(?:identity|year|month|day|hour|(?:bucket|truncate)\[[1-9]\d{0,8}\])$/;
const isTransform = (text: string): text is Transform => TRANSFORM.test(text);
const MAX_NAME_LENGTH = 256;

/** The text field is a string column, whether or not it is listed. */
export function parseSchema(input: SchemaInput, textField: string | undefined): IndexSchema {
  const { partitionBy = [], strict = false } = input;
  if (input.columns.length > LIMITS.declaredColumns)
    refuse(`the schema has ${input.columns.length} columns; the limit is ${LIMITS.declaredColumns}`);
  if (partitionBy.length > LIMITS.partitionFields)
    refuse(`the schema has ${partitionBy.length} partition fields; the limit is ${LIMITS.partitionFields}`);

  const types = new Map<string, ColumnType>();
  for (const { name, type } of input.columns) {
    if (name === "" || name.length > MAX_NAME_LENGTH || !name.isWellFormed())
      refuse(`column name ${quote(name)} must be 1 to ${MAX_NAME_LENGTH} characters of valid Unicode`);
    if (types.has(name)) refuse(`column ${quote(name)} is declared twice`);
    const parsed = parseColumnType(type);
    types.set(name, parsed ?? refuse(`column ${quote(name)} has the type ${quote(type)}; the types are ${TYPE_NAMES}`));
  }
  if (textField !== undefined) {
    const type = types.get(textField) ?? "string";
    if (type !== "string") refuse(`column ${quote(textField)} holds the text, so it must be a string, not a ${type}`);
    types.set(textField, type);
  }
  return {
    columns: Array.from(types, ([name, type]) => ({ name, type })),
    partitionBy: parsePartitioning(partitionBy, types),
    strict,
  };
}

function parsePartitioning(
  fields: NonNullable<SchemaInput["partitionBy"]>,
  types: ReadonlyMap<string, ColumnType>,
): IndexSchema["partitionBy"] {
  const taken = new Set<string>();
  return fields.map(({ column, transform }) => {
    const fail = (why: string): never => refuse(`cannot partition by ${quote(transform)} of ${quote(column)}: ${why}`);
    const type = types.get(column) ?? fail(`no such column is declared${suggestName(column, types.keys())}`);
    if (!isTransform(transform))
      return fail("the transforms are identity, bucket[count], truncate[width], year, month, day and hour");
    if (isListType(type) || !acceptsType(transform, codecOf(scalarTypeOf(type)).icebergType))
      fail(`it does not apply to a ${type}`);
    // Other engines refuse a table that has both the year and the month of one column.
    const role = `${/^(year|month|day|hour)$/.test(transform) ? "time" : transform} ${column}`;
    if (taken.has(role)) fail("the column is partitioned in that way already");
    taken.add(role);
    return { column, transform };
  });
}

const typesBySchema = new WeakMap<IndexSchema, ReadonlyMap<string, ColumnType>>();
const NO_TYPES = new Map<string, ColumnType>();

export function declaredTypes(schema: IndexSchema | undefined): ReadonlyMap<string, ColumnType> {
  if (!schema) return NO_TYPES;
  if (!typesBySchema.has(schema))
    typesBySchema.set(schema, new Map(schema.columns.map(({ name, type }) => [name, type])));
  return typesBySchema.get(schema)!;
}

/** Returns the metadata with each declared value in its type's own spelling. A declared null is a missing field. */
export function conform(
  metadata: Metadata,
  schema: IndexSchema,
  fail: (problem: string, field: string) => never,
): Metadata {
  const types = declaredTypes(schema);
  const entries: [string, Json][] = [];
  for (const [field, value] of Object.entries(metadata)) {
    const type = types.get(field);
    if (!type) {
      if (schema.strict)
        fail(`has field ${quote(field)}, which the strict schema lacks${suggestName(field, types.keys())}`, field);
      entries.push([field, value]);
    } else if (value !== null) {
      const cell = toCell(type, value) ?? fail(describeMisfit(field, type, value), field);
      entries.push([field, cellToJson(type, cell)]);
    }
  }
  return Object.fromEntries(entries);
}

function describeMisfit(field: string, type: ColumnType, value: Json): string {
  const found = typeof value === "string" ? quote(value) : stringifyJson(value).slice(0, 120);
  const wants = `${isListType(type) ? "an array, each element " : ""}${codecOf(scalarTypeOf(type)).wants}`;
  return `has ${found} in field ${quote(field)}, which is declared ${type} and needs ${wants}`;
}
