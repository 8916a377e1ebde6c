import type { Data, DataType, Decimal, Field, FixedSizeBinary, Int32, Int64, List, Map_, Struct } from "apache-arrow";
import { SeracError } from "../../base/errors.js";
import { parseDecimalType } from "../decimal.js";
import { isBytesType, isLongType, valueToBytes } from "../primitive-value.js";
import { childrenOf, fixedLengthOf, type IcebergType, isFixedType, type NestedField } from "../schema.js";
import { type Column, isVectorValues, type VectorValues } from "./columns.js";
import { loadArrow } from "./libraries.js";

// The Parquet writer works on a batch in WASM memory that never shrinks. Small batches bound that.
const BATCH_ROWS = 16_384;
const UUID_BYTES = 16;

/** Checked columns as an Arrow IPC stream, the form that the Parquet writer takes. */
export function toArrowStream(rowCount: number, columns: readonly Column[]): Uint8Array {
  const arrow = loadArrow();
  const fields = columns.map(({ field }) => toArrowField(field));
  const schema = new arrow.Schema(fields);
  const type = new arrow.Struct(fields);

  const writer = new arrow.RecordBatchStreamWriter();
  for (let start = 0; start < rowCount; start += BATCH_ROWS) {
    const end = Math.min(rowCount, start + BATCH_ROWS);
    const children = columns.map(({ field, values }, i) =>
      isVectorValues(values)
        ? vectorData(fields[i]!.type, values, start, end)
        : cellData(field.type, fields[i]!.type, values.slice(start, end)),
    );
    writer.write(new arrow.RecordBatch(schema, arrow.makeData({ type, length: end - start, nullCount: 0, children })));
  }
  return writer.finish().toUint8Array(true);
}

function toArrowField({ id, name, type, required }: NestedField): Field {
  return new (loadArrow().Field)(name, toArrowType(type), !required, new Map([["PARQUET:field_id", String(id)]]));
}

function toArrowType(type: IcebergType): DataType {
  const arrow = loadArrow();
  if (typeof type !== "string") {
    const children = childrenOf(type).map(toArrowField);
    if (type.type === "list") return new arrow.List(children[0]!);
    const struct = new arrow.Struct(children);
    if (type.type === "struct") return struct;
    const entries = new arrow.Field("entries", struct, false);
    const map = new arrow.Map_(entries);
    // Parquet's name for them. The constructor insists on Arrow's.
    Object.assign(entries, { name: "key_value" });
    return map;
  }
  switch (type) {
    case "string":
      return new arrow.Utf8();
    case "boolean":
      return new arrow.Bool();
    case "float":
      return new arrow.Float32();
    case "double":
      return new arrow.Float64();
    case "long":
      return new arrow.Int64();
    case "int":
      return new arrow.Int32();
    case "date":
      return new arrow.DateDay();
    case "timestamptz":
      return new arrow.TimestampMicrosecond("UTC");
    case "timestamp":
      return new arrow.TimestampMicrosecond();
    case "time":
      return new arrow.TimeMicrosecond();
    case "binary":
      return new arrow.Binary();
    case "uuid":
      return new arrow.FixedSizeBinary(UUID_BYTES);
    default:
      return isFixedType(type) ? new arrow.FixedSizeBinary(fixedLengthOf(type)) : toArrowDecimal(type);
  }
}

/** The writer picks the physical type that the spec gives, except int64 rather than int32 for a precision of 1. */
function toArrowDecimal(type: string): Decimal {
  const digits = parseDecimalType(type);
  if (!digits) throw new SeracError("unsupported", `this release cannot write the type ${type}`);
  return new (loadArrow().Decimal)(digits.scale, digits.precision, 128);
}

function vectorData(type: List, { dimension, floats }: VectorValues, start: number, end: number): Data {
  const { makeData, Float32 } = loadArrow();
  const length = end - start;
  const valueOffsets = new Int32Array(length + 1).map((_, row) => row * dimension);
  const data = floats.subarray(start * dimension, end * dimension);
  const child = makeData({ type: new Float32(), length: data.length, nullCount: 0, data });
  return makeData({ type, length, nullCount: 0, valueOffsets, child });
}

type Items = readonly unknown[] | null;

/** Each cast here rests on `checkColumn`, which has matched the values with `type`. */
function cellData(type: IcebergType, arrowType: DataType, values: readonly unknown[]): Data {
  const { makeData, Utf8, Binary, Bool, Float32, Float64 } = loadArrow();
  const common = validityOf(values);
  if (typeof type !== "string") {
    const lists = values as Items[];
    if (type.type === "struct") return structData(type.fields, arrowType as Struct, lists);
    const valueOffsets = offsetsOf(lists, (list) => list.length);
    const items = flatten(lists);
    const itemType: DataType = arrowType.children[0]!.type;
    if (type.type === "list") {
      const child = cellData(type.element, itemType, items);
      return makeData({ ...common, type: arrowType as List, valueOffsets, child });
    }
    const child = structData(childrenOf(type), itemType as Struct, items as Items[]);
    return makeData({ ...common, type: arrowType as Map_, valueOffsets, child });
  }
  switch (type) {
    case "string":
      return makeData({ ...common, type: new Utf8(), ...packStrings(values as Text[]) });
    case "binary":
      return makeData({ ...common, type: new Binary(), ...packBinaries(values as Text[]) });
    case "boolean":
      return makeData({ ...common, type: new Bool(), data: bitmapOf(values, (value) => value === true) });
    // A typed array turns null into 0, which the null bitmap then hides.
    case "float":
      return makeData({ ...common, type: new Float32(), data: new Float32Array(values as number[]) });
    case "double":
      return makeData({ ...common, type: new Float64(), data: new Float64Array(values as number[]) });
    case "int":
    case "date":
      return makeData({ ...common, type: arrowType as Int32, data: new Int32Array(values as number[]) });
    default: {
      if (isLongType(type)) return makeData({ ...common, type: arrowType as Int64, data: packLongs(values as Long[]) });
      if (!isBytesType(type)) {
        return makeData({ ...common, type: arrowType as Decimal, data: packDecimals(values as (bigint | null)[]) });
      }
      const fixed = arrowType as FixedSizeBinary;
      return makeData({ ...common, type: fixed, data: packFixed(values as Text[], fixed.byteWidth) });
    }
  }
}

function structData(fields: readonly NestedField[], type: Struct, rows: readonly Items[]): Data<Struct> {
  const children = fields.map((field, i) => {
    const values = rows.map((row) => (row === null ? null : row[i]));
    return cellData(field.type, type.children[i]!.type, values);
  });
  return loadArrow().makeData({ ...validityOf(rows), type, children });
}

function validityOf(values: readonly unknown[]): { length: number; nullCount: number; nullBitmap?: Uint8Array } {
  const nullCount = values.reduce<number>((count, value) => count + Number(value === null), 0);
  const nullBitmap = nullCount ? bitmapOf(values, (value) => value !== null) : undefined;
  return { length: values.length, nullCount, nullBitmap };
}

/** `flatMap` is slow on millions of items. */
function flatten(lists: readonly Items[]): unknown[] {
  const items: unknown[] = [];
  for (const list of lists) if (list) for (const item of list) items.push(item);
  return items;
}

type Text = string | null;
type Long = bigint | number | null;

function packLongs(values: readonly Long[]): BigInt64Array {
  return new BigInt64Array(values.map((value) => BigInt(value ?? 0)));
}

/** 128 bits each, the low half first. */
function packDecimals(values: readonly (bigint | null)[]): Uint32Array {
  const halves = new BigInt64Array(2 * values.length);
  values.forEach((value, i) => {
    halves[2 * i] = value ?? 0n;
    halves[2 * i + 1] = (value ?? 0n) >> 64n;
  });
  return new Uint32Array(halves.buffer);
}

function packStrings(values: readonly Text[]): { valueOffsets: Int32Array; data: Uint8Array } {
  return { valueOffsets: offsetsOf(values, (text) => Buffer.byteLength(text)), data: Buffer.from(values.join("")) };
}

function packBinaries(values: readonly Text[]): { valueOffsets: Int32Array; data: Uint8Array } {
  return { valueOffsets: offsetsOf(values, (hex) => hex.length / 2), data: Buffer.from(values.join(""), "hex") };
}

function packFixed(values: readonly Text[], width: number): Uint8Array {
  const data = new Uint8Array(values.length * width);
  values.forEach((value, i) => value !== null && data.set(valueToBytes(value), i * width));
  return data;
}

function offsetsOf<T>(values: readonly (T | null)[], lengthOf: (value: T) => number): Int32Array {
  const offsets = new Int32Array(values.length + 1);
  values.forEach((value, i) => (offsets[i + 1] = offsets[i]! + (value === null ? 0 : lengthOf(value))));
  return offsets;
}

function bitmapOf(values: readonly unknown[], isSet: (value: unknown) => boolean): Uint8Array {
  const bitmap = new Uint8Array(Math.ceil(values.length / 8));
  for (let i = 0; i < values.length; i++) if (isSet(values[i])) bitmap[i >> 3]! |= 1 << (i & 7);
  return bitmap;
}
