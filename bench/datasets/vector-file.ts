// How vectors reach a contender's process: in a file of float32, so that it never has to hold the whole data set.
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { float32Bytes, type Vectors } from "./dataset.js";

const WRITE_VALUES = 2 ** 20;

export interface VectorFile {
  readonly path: string;
  readonly count: number;
  readonly dimension: number;
}

export function writeVectorFile(path: string, { count, dimension, values }: Vectors): VectorFile {
  const file = openSync(path, "w");
  try {
    for (let at = 0; at < values.length; at += WRITE_VALUES)
      writeFileSync(file, new Float32Array(values.subarray(at, at + WRITE_VALUES)));
  } finally {
    closeSync(file);
  }
  return { path, count, dimension };
}

export function* readBatches({ path, count, dimension }: VectorFile, batchRows: number): Generator<Float32Array[]> {
  const file = openSync(path, "r");
  try {
    for (let first = 0; first < count; first += batchRows) {
      const length = Math.min(batchRows, count - first);
      const values = new Float32Array(length * dimension);
      const read = readSync(file, values, 0, values.byteLength, float32Bytes({ count: first, dimension }));
      if (read < values.byteLength) throw new Error(`${path} ends before row ${first + length}`);
      yield Array.from({ length }, (_, i) => values.subarray(i * dimension, (i + 1) * dimension));
    }
  } finally {
    closeSync(file);
  }
}
