// Brute force in plain loops. It imports nothing of the engine, so that no mistake can be made on both sides.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUTPUT_FOLDER } from "../paths.js";
import { type Dataset, vectorAt, type Vectors } from "./dataset.js";

/** How many dimensions in a row are added up to make one of a sketch. */
const RUN = 7;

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

  const radii = findRadii(dataset, candidates, topK);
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

export function squaredDistance({ dimension, values }: Vectors, row: number, query: Vectors["values"]): number {
  let sum = 0;
  for (let d = 0, at = row * dimension; d < dimension; d++, at++) {
    const gap = values[at]! - query[d]!;
    sum += gap * gap;
  }
  return sum;
}

/** Rows are the outer loop, so that each is fetched from memory once. */
function findRadii({ rows, queries }: Dataset, candidates: readonly number[], topK: number): number[] {
  const searches = Array.from({ length: queries.count }, (_, i) => {
    const query = vectorAt(queries, i);
    return { query, sketch: sketchOf(query), nearest: new Float64Array(topK).fill(Infinity) };
  });
  for (const row of candidates) {
    const rowSketch = sketchOf(vectorAt(rows, row));
    for (const { query, sketch, nearest } of searches) {
      const radius = nearest[topK - 1]!;
      if (isSurelyBeyond(rowSketch, sketch, radius)) continue;
      const distance = squaredDistance(rows, row, query);
      if (distance >= radius) continue;
      nearest[topK - 1] = distance;
      nearest.sort();
    }
  }
  return searches.map(({ nearest }) => nearest[topK - 1]!);
}

function sketchOf(vector: Vectors["values"]): Float64Array {
  const sums = new Float64Array(Math.ceil(vector.length / RUN));
  for (let d = 0; d < vector.length; d++) sums[Math.floor(d / RUN)]! += vector[d]!;
  return sums;
}

/**
 * By Cauchy-Schwarz, the squared distance of two sketches is at most RUN times that of their vectors. So this spares
 * most rows their full distance, and never a true neighbour.
 */
function isSurelyBeyond(a: Float64Array, b: Float64Array, radius: number): boolean {
  const bound = RUN * radius;
  let sum = 0;
  for (let d = 0; d < a.length; d++) {
    const gap = a[d]! - b[d]!;
    sum += gap * gap;
    if (sum > bound) return true;
  }
  return false;
}
