import { createReadStream, writeFileSync } from "node:fs";
import { Readable } from "node:stream";
import { SeracError } from "../../../src/base/errors.js";
import { seededRandom } from "../../../src/base/random.js";
import { readArrow } from "../../../src/ingest/columnar/arrow-input.js";
import { readParquetFile } from "../../../src/ingest/columnar/parquet-file.js";
import type { RecordBatch } from "../../../src/ingest/columnar/record-batch.js";

export async function collect(input: AsyncIterable<RecordBatch>) {
  const batches: RecordBatch[] = [];
  for await (const batch of input) batches.push(batch);
  return {
    columns: batches[0].columns,
    rows: batches.flatMap(({ rows }) => rows),
    sizes: batches.map(({ rows }) => rows.length),
  };
}

export function readFile(path: string) {
  return collect(path.endsWith(".parquet") ? readParquetFile(path) : readArrow(createReadStream(path), path));
}

/** Parquet is read from a file alone, so its bytes are first written to `path`. */
export function readBytes(bytes: Uint8Array, path = "input.arrow") {
  if (!path.endsWith(".parquet")) return collect(readArrow(Readable.from([bytes]), path));
  writeFileSync(path, bytes);
  return readFile(path);
}

/** Overwrites a few bytes in each of many copies. Counts the copies that are refused, and throws any other failure. */
export async function countRefusals(bytes: Uint8Array, path: string, copies: number) {
  const random = seededRandom(7);
  const patches = [[0xff, 0xff, 0xff, 0x7f], [0xff, 0xff, 0xff, 0xff, 0x07], [0xff], [0], [0x7f], [0x41], [1], [2]];
  let refused = 0;
  for (let copy = 0; copy < copies; copy++) {
    const changed = Uint8Array.from(bytes);
    const patch = patches[copy % patches.length];
    changed.set(patch, Math.floor(random() * (bytes.length - patch.length)));
    await readBytes(changed, path).catch((error: unknown) => {
      if (!(error instanceof SeracError && error.code === "invalid" && error.message.includes(path))) throw error;
      refused++;
    });
  }
  return refused;
}
