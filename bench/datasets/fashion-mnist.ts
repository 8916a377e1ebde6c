import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import type { LabelledDataset, Vectors } from "./dataset.js";
import { findDataset } from "./find-dataset.js";

const ROWS_FILE = "train-images-idx3-ubyte.gz";
const QUERIES_FILE = "t10k-images-idx3-ubyte.gz";
const LABELS_FILE = "train-labels-idx1-ubyte.gz";
const FILES = [ROWS_FILE, QUERIES_FILE, LABELS_FILE];

// An IDX file of bytes, big-endian:  00 00 08 | number of axes u8 | size of each axis u32 | the values
const MAGIC = 0x800;

/** The training images are the rows, the test images the queries, and the kinds of garment the classes. */
export function loadFashionMnist(folder?: string): LabelledDataset {
  const found = findDataset("fashion-mnist", FILES, folder);
  return {
    name: "Fashion-MNIST",
    rows: readIdx(join(found, ROWS_FILE), 3),
    queries: readIdx(join(found, QUERIES_FILE), 3),
    labels: readIdx(join(found, LABELS_FILE), 1).values,
  };
}

export const FASHION = { rows: 60_000, dimension: 784 } as const;

/** The pixels of all the images, end to end. */
export function readFashionImages(split: "train" | "t10k", folder?: string): Uint8Array {
  return readIdx(join(findDataset("fashion-mnist", FILES, folder), `${split}-images-idx3-ubyte.gz`), 3).values;
}

function readIdx(path: string, axes: number): Vectors & { values: Uint8Array } {
  try {
    const file = gunzipSync(readFileSync(path));
    const [count = 0, ...shape] = Array.from({ length: axes }, (_, axis) => file.readUInt32BE(4 + 4 * axis));
    const dimension = shape.reduce((product, size) => product * size, 1);
    const headerBytes = 4 + 4 * axes;
    if (file.readUInt32BE(0) !== MAGIC + axes || file.length !== headerBytes + count * dimension)
      throw new Error("its header does not match its content");
    return { count, dimension, values: new Uint8Array(file.buffer, file.byteOffset + headerBytes, count * dimension) };
  } catch (cause) {
    throw new Error(`${path} is no gzipped IDX file (${String(cause)}); get it again`, { cause });
  }
}
