// Brute force in plain loops. It imports nothing of the engine, so that no mistake can be made on both sides.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUTPUT_FOLDER } from "../paths.js";
import { type Dataset, vectorAt, type Vectors } from "./dataset.js";

/** How many dimensions are summed between looks at whether a row is already too far. */
const STRIDE = 16;

export interface GroundTruth {
  readonly dataset: Dataset;
  readonly topK: number;
  /** For each query, the squared distance of its k-th nearest row. A row that ties with that one is as right. */
  readonly radii: readonly number[];
}

/** `among` lists the rows that a filter passes. The answer is cached under a hash of everything that it depends on. */
export function groundTruth(dataset: Dataset, topK: number, among?: readonly number[]): GroundTruth {
  const { rows, queries } = dataset;
  const candidates = among ?? Array.from({ length: rows.count }, (_, row) => row);
  if (candidates.length < topK) throw new Error(`the ${topK} nearest of ${candidates.length} rows do not exist`);
  const hash = createHash("sha256").update(JSON.stringify([topK, rows.dimension, rows.count, among]));
  const path = join(OUTPUT_FOLDER, `truth-${hash.update(rows.values).update(queries.values).digest("hex")}.json`);
  if (existsSync(path)) return { dataset, topK, radii: JSON.parse(readFileSync(path, "utf8")) };

  const radii = Array.from({ length: queries.count }, (_, i) => radiusOf(rows, candidates, vectorAt(queries, i), topK));
  mkdirSync(OUTPUT_FOLDER, { recursive: true });
  writeFileSync(`${path}.${process.pid}`, JSON.stringify(radii));
  renameSync(`${path}.${process.pid}`, path);
  return { dataset, topK, radii };
}

/** `answers` has the rows that each query found. A row found twice counts once. */
export function recallOf({ dataset, topK, radii }: GroundTruth, answers: readonly (readonly number[])[]): number {
  let right = 0;
  radii.forEach((radius, i) => {
    const query = vectorAt(dataset.queries, i);
    for (const row of new Set(answers[i]?.slice(0, topK)))
      if (squaredDistance(dataset.rows, row, query) <= radius) right++;
  });
  return right / (radii.length * topK);
}

/** Exact if it is at most `bound`; otherwise some number above `bound`. */
export function squaredDistance(rows: Vectors, row: number, query: Vectors["values"], bound = Infinity): number {
  const { dimension, values } = rows;
  const start = row * dimension;
  let sum = 0;
  for (let d = 0; d < dimension && sum <= bound;) {
    for (const end = Math.min(d + STRIDE, dimension); d < end; d++) {
      const gap = values[start + d]! - query[d]!;
      sum += gap * gap;
    }
  }
  return sum;
}

function radiusOf(rows: Vectors, candidates: readonly number[], query: Vectors["values"], topK: number): number {
  const nearest = new Float64Array(topK).fill(Infinity);
  for (const row of candidates) {
    const radius = nearest[topK - 1]!;
    const distance = squaredDistance(rows, row, query, radius);
    if (distance >= radius) continue;
    nearest[topK - 1] = distance;
    nearest.sort();
  }
  return nearest[topK - 1]!;
}
