import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { findDataset } from "./find-dataset.js";

const LABELS_FILE = "train-labels-idx1-ubyte.gz";
const FILES = ["train-images-idx3-ubyte.gz", "t10k-images-idx3-ubyte.gz", LABELS_FILE];

// An IDX file of bytes, big-endian:  00 00 08 | number of axes u8 | size of each axis u32 | the values
const MAGIC = 0x800;

export const FASHION = { rows: 60_000, dimension: 784 } as const;

/** The pixels of all the images, end to end. */
export function readFashionImages(split: "train" | "t10k", folder?: string): Uint8Array {
  return readIdx(join(findDataset("fashion-mnist", FILES, folder), `${split}-images-idx3-ubyte.gz`), 3);
}

/** The kind of garment in each training image. */
export function readFashionLabels(folder?: string): Uint8Array {
  return readIdx(join(findDataset("fashion-mnist", FILES, folder), LABELS_FILE), 1);
}

function readIdx(path: string, axes: number): Uint8Array {
  try {
    const file = gunzipSync(readFileSync(path));
    const [count = 0, ...shape] = Array.from({ length: axes }, (_, axis) => file.readUInt32BE(4 + 4 * axis));
    const dimension = shape.reduce((product, size) => product * size, 1);
    const headerBytes = 4 + 4 * axes;
    if (file.readUInt32BE(0) !== MAGIC + axes || file.length !== headerBytes + count * dimension)
      throw new Error("its header does not match its content");
    return file.subarray(headerBytes);
  } catch (cause) {
    throw new Error(`${path} is no gzipped IDX file (${String(cause)}); get it again`, { cause });
  }
}
