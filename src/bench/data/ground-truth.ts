import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { refuse } from "../../base/errors.js";
import type { Metric } from "../../kernels/metric.js";
import type { VectorFile } from "./dataset.js";
import { exactDistance, nearestRows, type Neighbour } from "./nearest-rows.js";
import { readAll, readBlocks, readRows, writeWhole } from "./vector-file.js";

const CACHE_VERSION = 1;

export interface TruthRequest {
  readonly rows: VectorFile;
  readonly queries: VectorFile;
  readonly metric: Metric;
  readonly topK: number;
  /** The rows that pass a query's filter, in any order. Queries with the same filter should get the same array. */
  readonly among?: (query: number) => readonly number[] | Uint32Array;
  /** Where to keep the answer, under a hash of all that it depends on. */
  readonly cacheFolder?: string;
}

export interface GroundTruth extends Pick<TruthRequest, "rows" | "queries" | "metric" | "topK"> {
  /** For each query, nearest first. There are fewer than `topK` only if fewer rows pass. */
  readonly nearest: readonly (readonly Neighbour[])[];
  /** For each query, the rows that pass, in ascending order. */
  readonly passing?: readonly Uint32Array[];
}

export async function groundTruth(request: TruthRequest): Promise<GroundTruth> {
  const { rows, queries, metric, topK, among, cacheFolder } = request;
  if (queries.dimension !== rows.dimension)
    refuse(`the queries have ${queries.dimension} dimensions, and the rows ${rows.dimension}`);
  const passing = among && sortedLists(Array.from({ length: queries.count }, (_, query) => among(query)));
  const question = { rows, queries, metric, topK, passing };
  const path = cacheFolder && join(cacheFolder, `truth-${hashOf(question)}.json`);
  // Only this function writes such a file, and it appears whole.
  if (path && existsSync(path))
    return { ...question, nearest: JSON.parse(readFileSync(path, "utf8")) as Neighbour[][] };

  const searches = readAll(queries).map((query, i) => ({ query, among: passing?.[i] }));
  const nearest = await nearestRows(rows, metric, searches, topK);
  if (path) await writeWhole(path, JSON.stringify(nearest));
  return { ...question, nearest };
}

/**
 * The share of the true neighbours that were found. `answers` has the rows found by each of the first queries. A row
 * that ties with the last true neighbour is as right as that one, and a row found twice counts once.
 */
export function recallOf(truth: GroundTruth, answers: readonly ArrayLike<number>[]): number {
  const { rows, metric, passing } = truth;
  if (answers.length === 0) refuse("there are no answers to judge");
  let [right, wanted] = [0, 0];
  answers.forEach((answer, i) => {
    const nearest = truth.nearest[i] ?? refuse(`there are more answers than the ${truth.queries.count} queries`);
    const found = new Set(Array.from(answer).slice(0, nearest.length));
    wanted += nearest.length;
    for (const { row } of nearest) if (found.delete(row)) right++;
    const others = [...found].filter((row) => (passing ? passing[i]!.includes(row) : row >= 0 && row < rows.count));
    if (others.length === 0) return;
    const [query] = readRows(truth.queries, [i]);
    const radius = nearest.at(-1)!.distance;
    right += readRows(rows, others).filter((vector) => exactDistance(metric, query!, vector) <= radius).length;
  });
  return wanted === 0 ? 1 : right / wanted;
}

function sortedLists(lists: readonly (readonly number[] | Uint32Array)[]): Uint32Array[] {
  const sorted = new Map(Array.from(new Set(lists), (list) => [list, Uint32Array.from(list).sort()]));
  return lists.map((list) => sorted.get(list)!);
}

function hashOf({ rows, queries, metric, topK, passing = [] }: Omit<GroundTruth, "nearest">): string {
  const lists = [...new Set(passing)];
  const filters = passing.map((list) => [lists.indexOf(list), list.length]);
  const hash = createHash("sha256");
  hash.update(JSON.stringify([CACHE_VERSION, metric, topK, rows.dimension, rows.count, queries.count, filters]));
  for (const list of lists) hash.update(list);
  for (const file of [rows, queries]) for (const block of readBlocks(file)) hash.update(block);
  return hash.digest("hex");
}
