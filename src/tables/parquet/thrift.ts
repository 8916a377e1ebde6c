// Thrift's compact protocol, in which Parquet's footer is written. Values keep their wire types, so a footer can be
// changed in a few places and written again, which hyparquet's reader does not allow.
//
//   struct:  (id delta: 4 bits, type: 4 bits | id: zigzag, if the delta is 0 | value)* | 0
//   list:    size: 4 bits, type: 4 bits | size: varint, if those bits are 15 | values
import { invariant } from "../../base/errors.js";

export const Wire = { true: 1, false: 2, byte: 3, i16: 4, i32: 5, i64: 6, binary: 8, list: 9, struct: 12 } as const;

export type ThriftStruct = Map<number, ThriftValue>;
export interface ThriftValue {
  readonly type: number;
  readonly value: number | Uint8Array | ThriftList | ThriftStruct;
}
export interface ThriftList {
  readonly type: number;
  readonly items: readonly ThriftValue["value"][];
}

/** Only for what Serac's own Parquet writer made: its integers are safe ones, and it has no maps, sets or doubles. */
export function decodeStruct(bytes: Uint8Array): ThriftStruct {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let weight = 1; ; weight *= 128) {
      const byte = bytes[at++]!;
      value += (byte & 127) * weight;
      if (byte < 128) return value;
    }
  };
  const zigzag = (): number => {
    const value = varint();
    return value % 2 === 0 ? value / 2 : -(value + 1) / 2;
  };
  const struct = (): ThriftStruct => {
    const fields: ThriftStruct = new Map();
    for (let id = 0, header; (header = bytes[at++]);) {
      id = header >> 4 === 0 ? zigzag() : id + (header >> 4);
      const type = header & 15;
      fields.set(id, { type, value: type <= Wire.false ? 0 : read(type) });
    }
    return fields;
  };
  const read = (type: number): ThriftValue["value"] => {
    if (type <= Wire.byte) return bytes[at++]!;
    if (type <= Wire.i64) return zigzag();
    if (type === Wire.struct) return struct();
    if (type === Wire.binary) {
      const length = varint();
      return bytes.subarray(at, (at += length));
    }
    invariant(type === Wire.list, "a footer holds only the Thrift types that Parquet's writer uses");
    const header = bytes[at++]!;
    const length = header >> 4 === 15 ? varint() : header >> 4;
    return { type: header & 15, items: Array.from({ length }, () => read(header & 15)) };
  };
  return struct();
}

export function encodeStruct(top: ThriftStruct): Uint8Array {
  const bytes: number[] = [];
  const varint = (value: number): void => {
    for (; value >= 128; value = Math.floor(value / 128)) bytes.push((value % 128) + 128);
    bytes.push(value);
  };
  const zigzag = (value: number): void => varint(value < 0 ? -2 * value - 1 : 2 * value);
  const write = (type: number, value: ThriftValue["value"]): void => {
    if (typeof value === "number") {
      if (type <= Wire.byte) bytes.push(value);
      else zigzag(value);
    } else if (value instanceof Uint8Array) {
      varint(value.length);
      for (const byte of value) bytes.push(byte);
    } else if (value instanceof Map) {
      let last = 0;
      for (const [id, field] of [...value].sort(([a], [b]) => a - b)) {
        bytes.push((id - last > 15 ? 0 : (id - last) << 4) | field.type);
        if (id - last > 15) zigzag(id);
        if (field.type > Wire.false) write(field.type, field.value);
        last = id;
      }
      bytes.push(0);
    } else {
      bytes.push((Math.min(value.items.length, 15) << 4) | value.type);
      if (value.items.length >= 15) varint(value.items.length);
      for (const item of value.items) write(value.type, item);
    }
  };
  write(Wire.struct, top);
  return Uint8Array.from(bytes);
}

// Parquet's own definition says what type each field has, which makes the casts below safe.

export function numberAt(struct: ThriftStruct, id: number): number | undefined {
  return struct.get(id)?.value as number | undefined;
}

export function structAt(struct: ThriftStruct, id: number): ThriftStruct {
  return struct.get(id)!.value as ThriftStruct;
}

export function structsAt(struct: ThriftStruct, id: number): readonly ThriftStruct[] {
  return (struct.get(id)!.value as ThriftList).items as readonly ThriftStruct[];
}
