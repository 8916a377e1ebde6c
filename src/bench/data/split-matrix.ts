import { join } from "node:path";
import { refuse } from "../../base/errors.js";
import { randomBelow, seededRandom } from "../../base/random.js";
import type { Metric } from "../../kernels/metric.js";
import type { Dataset, VectorFile } from "./dataset.js";
import type { Matrix } from "./formats/container.js";
import { rowsOf, writeVectorFile } from "./vector-file.js";

const SEED = 1;

export type QueryFiles = Pick<Dataset, "queries" | "tuningQueries">;

/** Rows drawn at random from the first of a matrix, and then shared between the two sets of queries. */
export class HeldOut {
  /** In the order of the draw. */
  private readonly vectors = new Map<number, Float32Array | undefined>();

  constructor(count: number, among: number) {
    const random = seededRandom(SEED);
    while (this.vectors.size < count) this.vectors.set(randomBelow(random, among), undefined);
  }

  /** Keeps the block's rows that were drawn, and returns the others, in the block's own memory. */
  takeFrom(block: Float32Array, firstRow: number, dimension: number): Float32Array {
    let left = 0;
    rowsOf(block, dimension).forEach((vector, i) => {
      if (this.vectors.has(firstRow + i)) this.vectors.set(firstRow + i, vector.slice());
      else block.copyWithin(left++ * dimension, i * dimension, (i + 1) * dimension);
    });
    return block.subarray(0, left * dimension);
  }

  async write(folder: string, dimension: number): Promise<QueryFiles> {
    const all = [...this.vectors.values()].map((vector) => vector!);
    const half = (name: string, parity: number): Promise<VectorFile> =>
      writeVectorFile(
        join(folder, name),
        dimension,
        all.filter((_, i) => i % 2 === parity),
      );
    return { queries: await half("queries.f32", 0), tuningQueries: await half("tuning.f32", 1) };
  }
}

/** The first `count` rows, checked, less those that are held out. */
export async function* checkedBlocks(
  matrix: Matrix,
  count: number,
  metric: Metric,
  heldOut?: HeldOut,
): AsyncGenerator<Float32Array> {
  const { label, dimension } = matrix;
  let first = 0;
  for await (const whole of matrix.blocks()) {
    const block = whole.subarray(0, (count - first) * dimension);
    rowsOf(block, dimension).forEach((vector, i) => checkRow(vector, metric, label, first + i));
    yield heldOut?.takeFrom(block, first, dimension) ?? block;
    if ((first += block.length / dimension) === count) return;
  }
  refuse(`${label} is truncated: it ends after ${first} of its ${matrix.count} rows`);
}

function checkRow(vector: Float32Array, metric: Metric, label: string, row: number): void {
  let magnitude = 0;
  for (let d = 0; d < vector.length; d++) magnitude += Math.abs(vector[d]!);
  if (!Number.isFinite(magnitude)) {
    const at = vector.findIndex((value) => !Number.isFinite(value));
    const what = Number.isNaN(vector[at]) ? "NaN" : "a value that is infinite, or too large for float32,";
    refuse(`${label} has ${what} in row ${row}, at position ${at} (both count from 0)`);
  }
  if (magnitude === 0 && metric === "cosine")
    refuse(`${label} has a zero vector in row ${row}, which has no cosine distance; drop it, or choose another metric`);
}
