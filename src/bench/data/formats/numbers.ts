import { readSync } from "node:fs";
import { asBuffer } from "../../../base/bytes.js";
import { refuse } from "../../../base/errors.js";
import { lazy } from "../../../base/lazy.js";
import { loadArrow } from "../../../tables/parquet/libraries.js";

/** By NumPy's codes: a kind, and a size in bytes. */
const ARRAYS = { f2: Uint16Array, f4: Float32Array, f8: Float64Array, i1: Int8Array, u1: Uint8Array };
const SWAPS = { f2: "swap16", f4: "swap32", f8: "swap64", i1: undefined, u1: undefined } as const;

export type NumberType = keyof typeof ARRAYS;
export const NUMBER_TYPES = "float16, float32, float64, int8 or uint8";

export const isNumberType = (code: string): code is NumberType => Object.hasOwn(ARRAYS, code);
export const sizeOf = (type: NumberType): number => ARRAYS[type].BYTES_PER_ELEMENT;

const halves = lazy(() => Float32Array.from({ length: 2 ** 16 }, (_, bits) => loadArrow().util.uint16ToFloat64(bits)));

export function fromHalves(bits: ArrayLike<number>): Float32Array {
  const [table, values] = [halves(), new Float32Array(bits.length)];
  for (let i = 0; i < values.length; i++) values[i] = table[bits[i]!]!;
  return values;
}

/** It may change `bytes`, and return a view of them. */
export function decodeNumbers(bytes: Uint8Array<ArrayBuffer>, type: NumberType, isBigEndian = false): Float32Array {
  const swap = SWAPS[type];
  if (isBigEndian && swap) asBuffer(bytes)[swap]();
  const values = new ARRAYS[type](bytes.buffer, bytes.byteOffset, bytes.length / sizeOf(type));
  if (type === "f2") return fromHalves(values);
  return values instanceof Float32Array ? values : new Float32Array(values);
}

export function readBytes(descriptor: number, label: string, offset: number, length: number): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(length);
  if (readSync(descriptor, bytes, 0, length, offset) < length)
    refuse(`${label} is truncated: it ends before byte ${offset + length}`);
  return bytes;
}
