import { createHash } from "node:crypto";
import { join } from "node:path";
import { type Random, sampleBelow, seededRandom } from "../../base/random.js";
import { cachedVectors } from "./cached-vectors.js";
import type { Dataset, VectorFile } from "./dataset.js";
import { normOf } from "./nearest-rows.js";
import { rowsOf, rowsPerBlock } from "./vector-file.js";

const QUERY_COUNT = 1000;

/** Chosen so that a hundred thousand rows are no easier to search than as many text embeddings. */
export const SHAPE = {
  version: 1,
  seed: 7,
  topics: 1000,
  /** The n-th topic's share of the rows falls as n to this power. */
  topicDecay: 0.8,
  /** The dimension of the manifold; a power of two. */
  axes: 64,
  /** How far the topics' centres, and a topic's rows, are scattered over the manifold, in radians. */
  centreScatter: 0.9,
  rowScatter: 0.9,
  /** A topic's width along its n-th axis, and the weight of the n-th wave, fall as n to these powers. */
  axisDecay: 0.42,
  waveDecay: 0.3,
  /** The noise's amplitude over the waves'. */
  noise: 0.3,
};

interface Topic {
  readonly centre: Float64Array;
  readonly widths: Float64Array;
}

/** Unit vectors from a fixed seed, kept in `cacheFolder`. A smaller data set is the start of a larger one. */
export async function makeSynthetic(count: number, dimension: number, cacheFolder: string): Promise<Dataset> {
  const recipe = createHash("sha256").update(JSON.stringify(SHAPE)).digest("hex").slice(0, 8);
  const part = (name: string, length: number, stream: number): Promise<VectorFile> =>
    cachedVectors(join(cacheFolder, `synthetic-${dimension}-${recipe}`, name), { count: length, dimension }, () =>
      syntheticBlocks(length, dimension, stream),
    );
  return {
    name: "Synthetic",
    isSynthetic: true,
    metric: "cosine",
    rows: await part("rows", count, 1),
    tuningQueries: await part("tuning", QUERY_COUNT, 2),
    queries: await part("queries", QUERY_COUNT, 3),
  };
}

/** Every stream is drawn from the same distribution. */
export function* syntheticBlocks(count: number, dimension: number, stream: number): Generator<Float32Array> {
  const draw = makeSampler(dimension, seededRandom(SHAPE.seed + stream));
  for (let left = count; left > 0; left -= rowsPerBlock(dimension)) {
    const block = new Float32Array(Math.min(left, rowsPerBlock(dimension)) * dimension);
    for (const row of rowsOf(block, dimension)) draw(row);
    yield block;
  }
}

/**
 * A row is a point near its topic's centre, in a space of few axes. Sine waves along many directions of that space
 * bend it into the full dimension (random Fourier features), noise is added, and a rotation mixes the waves.
 */
function makeSampler(dimension: number, random: Random): (row: Float32Array) => void {
  const { axes, noise } = SHAPE;
  const fixed = seededRandom(SHAPE.seed);
  const topics = Array.from({ length: SHAPE.topics }, () => makeTopic(fixed));
  let total = 0;
  const bounds = topics.map((_, n) => (total += (n + 1) ** -SHAPE.topicDecay));
  const width = Math.max(axes, 2 ** Math.ceil(Math.log2(dimension)));
  const signs = Float64Array.from({ length: width }, () => (fixed() < 0.5 ? -1 : 1));
  const phases = Float64Array.from({ length: width }, () => 2 * Math.PI * fixed());
  const weights = decaying(fixed, width, SHAPE.waveDecay);
  const [point, waves] = [new Float64Array(axes), new Float64Array(width)];

  return (row) => {
    const ticket = random() * total;
    const { centre, widths } = topics[bounds.findIndex((bound) => ticket < bound)]!;
    for (let a = 0; a < axes; a++) point[a] = centre[a]! + widths[a]! * gaussian(random);
    for (let w = 0; w < width; w++) waves[w] = signs[w]! * point[w & (axes - 1)]!;
    hadamard(waves, axes);
    for (let w = 0; w < width; w++)
      waves[w] = weights[w]! * (Math.sin(waves[w]! + phases[w]!) + noise * (2 * random() - 1));
    hadamard(waves, width);
    row.set(waves.subarray(0, dimension));
    const scale = 1 / normOf(row);
    for (let d = 0; d < dimension; d++) row[d]! *= scale;
  };
}

function makeTopic(random: Random): Topic {
  const { axes, centreScatter, rowScatter, axisDecay } = SHAPE;
  return {
    centre: Float64Array.from({ length: axes }, () => (centreScatter * gaussian(random)) / Math.sqrt(axes)),
    widths: decaying(random, axes, axisDecay).map((width) => rowScatter * width),
  };
}

/** A power law of unit length, shuffled. */
function decaying(random: Random, length: number, power: number): Float64Array {
  const values = Float64Array.from(sampleBelow(random, length, length), (n) => (n + 1) ** -power);
  const norm = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
  return values.map((value) => value / norm);
}

function gaussian(random: Random): number {
  return Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
}

/** The Walsh-Hadamard transform of each run of `length` values: a rotation, but for its scale, in n log n steps. */
function hadamard(values: Float64Array, length: number): void {
  for (let half = 1; half < length; half *= 2)
    for (let start = 0; start < values.length; start += 2 * half)
      for (let at = start; at < start + half; at++) {
        const a = values[at]!;
        const b = values[at + half]!;
        values[at] = a + b;
        values[at + half] = a - b;
      }
}
