import { randomUUID } from "node:crypto";
import { closeSync, openSync, readSync, rmSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { MIB } from "../../base/bytes.js";
import { invariant, refuse } from "../../base/errors.js";
import type { VectorFile } from "./dataset.js";

const BLOCK_BYTES = 4 * MIB;

/** Each block holds one or more whole rows, end to end. */
export type Blocks = Iterable<Float32Array> | AsyncIterable<Float32Array>;

export function rawBytes({ count, dimension }: Pick<VectorFile, "count" | "dimension">): number {
  return count * dimension * Float32Array.BYTES_PER_ELEMENT;
}

/** How many rows to handle at once, so that memory is bounded and system calls are few. */
export function rowsPerBlock(dimension: number): number {
  return Math.ceil(BLOCK_BYTES / rawBytes({ count: 1, dimension }));
}

/** The first `count`, or all if there are fewer. Nothing is copied. */
export function firstRows(file: VectorFile, count = Infinity): VectorFile {
  return { ...file, count: Math.min(count, file.count) };
}

/** Views of a block's rows. */
export function rowsOf(block: Float32Array, dimension: number): Float32Array[] {
  return Array.from({ length: block.length / dimension }, (_, i) => block.subarray(i * dimension, (i + 1) * dimension));
}

/** Every block is newly allocated, so the caller may keep it. */
export function* readBlocks(file: VectorFile, blockRows = rowsPerBlock(file.dimension)): Generator<Float32Array> {
  const descriptor = openSync(file.path, "r");
  try {
    for (let first = 0; first < file.count; first += blockRows)
      yield readRange(descriptor, file, first, Math.min(blockRows, file.count - first));
  } finally {
    closeSync(descriptor);
  }
}

export function* readBatches(file: VectorFile, batchRows: number): Generator<Float32Array[]> {
  for (const block of readBlocks(file, batchRows)) yield rowsOf(block, file.dimension);
}

export function readAll(file: VectorFile): Float32Array[] {
  return Array.from(readBatches(file, rowsPerBlock(file.dimension))).flat();
}

export function readRows(file: VectorFile, rows: Iterable<number>): Float32Array[] {
  const descriptor = openSync(file.path, "r");
  try {
    return Array.from(rows, (row) => readRange(descriptor, file, row, 1));
  } finally {
    closeSync(descriptor);
  }
}

function readRange(descriptor: number, { path, dimension }: VectorFile, first: number, count: number): Float32Array {
  const values = new Float32Array(count * dimension);
  const read = readSync(descriptor, values, 0, values.byteLength, rawBytes({ count: first, dimension }));
  if (read < values.byteLength) refuse(`${path} ends before row ${first + count}`);
  return values;
}

/** The file appears whole or not at all. */
export async function writeVectorFile(path: string, dimension: number, blocks: Blocks): Promise<VectorFile> {
  let count = 0;
  async function* counted(): AsyncGenerator<Uint8Array> {
    for await (const block of blocks) {
      invariant(block.length % dimension === 0, "a block holds whole rows");
      count += block.length / dimension;
      yield new Uint8Array(block.buffer, block.byteOffset, block.byteLength);
    }
  }
  await writeWhole(path, counted());
  return { path, count, dimension };
}

/** Through a rename, so that a run that is interrupted, or another one beside it, never sees a part. */
export async function writeWhole(path: string, content: string | AsyncIterable<Uint8Array>): Promise<void> {
  const partial = `${path}.${randomUUID()}.partial`;
  await mkdir(dirname(path), { recursive: true });
  // A run that is interrupted exits at once, and the part may be gigabytes.
  const discard = (): void => rmSync(partial, { force: true });
  process.once("exit", discard);
  try {
    await writeFile(partial, content);
    await rename(partial, path);
  } finally {
    process.off("exit", discard);
    discard();
  }
}
