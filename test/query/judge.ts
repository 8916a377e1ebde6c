import { expect } from "vitest";
import type { Engine } from "../../src/engine/engine.js";
import type { SearchRequest } from "../../src/query/search.js";
import { DOCS, keysOf } from "../engine/test-node.js";
import { exactDistance, nearestRows } from "../support/brute-force.js";

export const METRICS = ["euclidean", "cosine", "dot"] as const;
/** Undefined leaves the choice to the planner. */
export const PLANS = [undefined, "exact", "scan", "graph"] as const;

interface KeyedVector {
  readonly key: string;
  readonly vector: Float32Array;
}

/** How far float32 arithmetic may take a distance from the true one. */
function toleranceOf(metric: string, query: Float32Array, vector: Float32Array) {
  if (metric === "cosine") return 1e-6;
  if (metric === "euclidean") return 1e-5 * exactDistance(metric, query, vector);
  return 1e-6 * Math.sqrt(exactDistance("dot", query, query) * exactDistance("dot", vector, vector));
}

/**
 * Returns a function that runs the queries and gives their recall. It asserts what must hold for every answer: as many
 * hits as there can be, each a distinct one of `eligible`, with its exact distance, in order.
 */
export function judge(metric: string, eligible: readonly KeyedVector[], queries: readonly Float32Array[], topK = 10) {
  const vectorOf = new Map(eligible.map((row) => [row.key, row.vector]));
  const count = Math.min(topK, eligible.length);
  const bounds = queries.map((query) => nearestRows(metric, query, eligible, topK).at(-1)?.distance ?? 0);
  return async (engine: Engine, request: Partial<SearchRequest> = {}) => {
    let found = 0;
    for (const [i, query] of queries.entries()) {
      const { hits } = await engine.search(DOCS, { vector: query, topK, ...request });
      expect([hits.length, new Set(keysOf(hits)).size]).toEqual([count, count]);
      expect(keysOf(hits).filter((key) => !vectorOf.has(key))).toEqual([]);
      const wrong = hits.filter(({ key, distance }, at) => {
        const exact = exactDistance(metric, query, vectorOf.get(key)!);
        const tolerance = toleranceOf(metric, query, vectorOf.get(key)!);
        if (exact <= bounds[i] + tolerance) found++;
        return !(Math.abs(distance - exact) <= tolerance) || distance < hits[at - 1]?.distance;
      });
      expect(wrong).toEqual([]);
    }
    return count === 0 ? 1 : found / (count * queries.length);
  };
}

/** The share of the segments' searches that a walk finished. A walk may give way to a scan, and hide behind its recall. */
export async function walkedShare(engine: Engine, queries: readonly Float32Array[]) {
  const results = await Promise.all(queries.map((vector) => engine.search(DOCS, { vector, topK: 10, plan: "graph" })));
  const reports = results.flatMap((result) => result.segments).filter((report) => report.hops > 0);
  return reports.filter((report) => report.plan === "graph").length / reports.length;
}
