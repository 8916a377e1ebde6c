import avro from "avsc";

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

/** Fields are identified by id. Older Java writers called these three `added_data_files_count` and so on. */
const PRESENT_NAMES = new Map<unknown, string>([
  [504, "added_files_count"],
  [505, "existing_files_count"],
  [506, "deleted_files_count"],
]);

// Snapshot ids use all 64 bits, so they are bigints. The other longs are counts, which avsc reads far faster as numbers.
const SNAPSHOT_ID_FIELDS = new Set<unknown>([1, 503]);
const BIG_LONG = "serac_big_long";

const bigLong = avro.types.LongType.__with({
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
});

const MAX_COMPILED_SCHEMAS = 32;
const compiled = new Map<string, avro.Type>();

/** Compiling generates code, so each schema is compiled once. */
export function compileSchema(json: string): avro.Type {
  let type = compiled.get(json);
  if (!type) {
    type = avro.Type.forSchema(JSON.parse(json, adaptField), {
      registry: { [BIG_LONG]: bigLong },
      omitRecordMethods: true,
    });
    if (compiled.size === MAX_COMPILED_SCHEMAS) compiled.clear();
    compiled.set(json, type);
  }
  return type;
}

function adaptField(_: string, node: unknown): unknown {
  const isField = typeof node === "object" && node !== null && "field-id" in node && "type" in node;
  if (!isField) return node;
  const name = PRESENT_NAMES.get(node["field-id"]);
  if (name) return { ...node, name };
  if (!SNAPSHOT_ID_FIELDS.has(node["field-id"])) return node;
  const widen = (type: unknown): unknown => (type === "long" ? BIG_LONG : type);
  return { ...node, type: Array.isArray(node.type) ? node.type.map(widen) : widen(node.type) };
}
