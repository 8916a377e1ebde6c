import type avro from "avsc";
import { lazy, lazyLibrary } from "../../base/lazy.js";
import { isJsonObject } from "../../base/json.js";

/** An Avro schema as JSON, with Iceberg's attributes. */
export type AvroSchema = string | object;

export function requiredField(id: number, name: string, type: AvroSchema): object {
  return { name, type, "field-id": id };
}

export function optionalField(id: number, name: string, type: AvroSchema): object {
  return { name, type: ["null", type], default: null, "field-id": id };
}

export function recordOf(name: string, fields: readonly object[]): AvroSchema {
  return { type: "record", name, fields };
}

export function listOf(elementId: number, items: AvroSchema): AvroSchema {
  return { type: "array", items, "element-id": elementId };
}

/** Avro's own maps have string keys, so Iceberg writes one keyed by field id as an array of pairs. */
export function intMapOf(keyId: number, valueId: number, valueType: AvroSchema): AvroSchema {
  const pair = [requiredField(keyId, "key", "int"), requiredField(valueId, "value", valueType)];
  return { type: "array", logicalType: "map", items: recordOf(`k${keyId}_v${valueId}`, pair) };
}

/**
 * Iceberg's escapes for what an Avro name may not hold. Its Java library keeps letters outside ASCII, which Avro's
 * specification and stricter readers forbid; readers go by field id, so these are escaped too.
 */
export function toAvroName(name: string): string {
  const escaped = name.replace(/\W/g, (unit) => `_x${unit.charCodeAt(0).toString(16).toUpperCase()}`);
  return /^[A-Za-z_]/.test(escaped) ? escaped : `_${escaped}`;
}

/** The property that holds a partition field in memory. Its name in the file is a user's, and may be `__proto__`. */
export function partitionSlotOf(fieldId: number): string {
  return `p${fieldId}`;
}

/** No field of a manifest or a manifest list has so high an id. */
export const FIRST_PARTITION_FIELD_ID = 1000;
const PARTITION_TUPLE_FIELD = 102;

/** Fields are identified by id. Older Java writers called these three `added_data_files_count` and so on. */
const PRESENT_NAMES = new Map<unknown, string>([
  [504, "added_files_count"],
  [505, "existing_files_count"],
  [506, "deleted_files_count"],
]);

// Snapshot ids and partition values use all 64 bits, so they are bigints. The other longs are counts, which avsc reads
// far faster as numbers.
const SNAPSHOT_ID_FIELDS = new Set<unknown>([1, 503]);
const BIG_LONG = "serac_big_long";

export const loadAvro = lazyLibrary<typeof avro>("avsc");

const bigLong = lazy(() =>
  loadAvro().types.LongType.__with({
    fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
    toBuffer(value: bigint) {
      const bytes = Buffer.alloc(8);
      bytes.writeBigInt64LE(value);
      return bytes;
    },
    fromJSON: BigInt,
    toJSON: Number,
    isValid: (value: unknown) => typeof value === "bigint",
    compare: (a: bigint, b: bigint) => Number(a > b) - Number(a < b),
  }),
);

const MAX_COMPILED_SCHEMAS = 32;
const compiled = new Map<string, avro.Type>();

/** Compiling generates code, so each schema is compiled once. */
export function compileSchema(json: string): avro.Type {
  let type = compiled.get(json);
  if (!type) {
    type = loadAvro().Type.forSchema(JSON.parse(json, adaptField), {
      registry: { [BIG_LONG]: bigLong() },
      omitRecordMethods: true,
    });
    if (compiled.size === MAX_COMPILED_SCHEMAS) compiled.clear();
    compiled.set(json, type);
  }
  return type;
}

export interface Projection {
  readonly type: avro.Type;
  readonly resolver: avro.Resolver;
}

const projections = new WeakMap<avro.Type, Map<string, Projection>>();

/** Reads only some fields of what `written` wrote. Working that out takes longer than reading a small manifest. */
export function projectionOf(written: avro.Type, json: string, fieldIds: readonly number[]): Projection {
  const known = projections.get(written) ?? new Map<string, Projection>();
  let projection = known.get(fieldIds.join());
  if (!projection) {
    const type = compileSchema(projectSchema(json, fieldIds));
    projection = { type, resolver: type.createResolver(written) };
    projections.set(written, known.set(fieldIds.join(), projection));
  }
  return projection;
}

/** Keeps the names of the records, which Avro matches by, and which differ from writer to writer. */
function projectSchema(json: string, fieldIds: readonly number[]): string {
  const isWanted = (field: unknown): boolean => isJsonObject(field) && fieldIds.some((id) => id === field["field-id"]);
  const project = (name: string, node: unknown): unknown =>
    name === "fields" && Array.isArray(node) ? node.filter(isWanted) : node;
  return JSON.stringify(JSON.parse(json, project));
}

function adaptField(_: string, node: unknown): unknown {
  const isField = typeof node === "object" && node !== null && "field-id" in node && "type" in node;
  if (!isField) return node;
  const id = node["field-id"];
  const name = PRESENT_NAMES.get(id);
  if (name) return { ...node, name };
  if (id === PARTITION_TUPLE_FIELD && isJsonObject(node.type) && Array.isArray(node.type.fields)) {
    return { ...node, type: { ...node.type, fields: node.type.fields.map(toSlot) } };
  }
  return SNAPSHOT_ID_FIELDS.has(id) ? { ...node, type: widen(node.type) } : node;
}

/** A field without an id is given a name that no spec asks for. */
function toSlot(field: unknown, position: number): unknown {
  if (!isJsonObject(field)) return field;
  const id = field["field-id"];
  return {
    ...field,
    name: typeof id === "number" ? partitionSlotOf(id) : `unknown${position}`,
    type: widen(field.type),
  };
}

function widen(type: unknown): unknown {
  if (Array.isArray(type)) return type.map(widen);
  const bare = typeof type === "object" && type !== null && "type" in type ? type.type : type;
  return bare === "long" ? BIG_LONG : type;
}
