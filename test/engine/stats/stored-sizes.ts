import { expect } from "vitest";
import type { Engine } from "../../../src/engine/engine.js";
import { Service } from "../../../src/engine/service.js";
import type { StatsRequest } from "../../../src/engine/stats/operations.js";

export const sum = (sizes: Iterable<number>) => [...sizes].reduce((total, size) => total + size, 0);

/** The objects whose keys match, fetched one by one, so that no size comes from a listing. */
export async function fetchAll(engine: Engine, pattern: RegExp) {
  const { store } = engine.parts.vectors;
  const objects: Uint8Array[] = [];
  for (let page = await store.list(""); ; page = await store.list("", { after: page.objects.at(-1)!.key })) {
    for (const { key } of page.objects) if (pattern.test(key)) objects.push((await store.get(key))!.bytes);
    if (!page.truncated) return objects;
  }
}

export async function bytesAt(engine: Engine, pattern: RegExp) {
  return sum((await fetchAll(engine, pattern)).map((bytes) => bytes.length));
}

export const statsOf = (engine: Engine, request: StatsRequest = {}) => new Service(engine).stats(request);

/** The stats of the whole store, once they are seen to account for each of its bytes exactly once. */
export async function checkedStats(engine: Engine, stage?: string) {
  const stats = await statsOf(engine);
  const { indexes, buckets, rest, total } = stats;
  for (const { parts, storedBytes } of [...indexes, ...buckets]) {
    expect(Math.min(...Object.values(parts)), stage).toBeGreaterThanOrEqual(0);
    expect(sum(Object.values(parts)), stage).toBe(storedBytes);
  }
  expect(sum(indexes.map((each) => each.storedBytes)), stage).toBe(await bytesAt(engine, /^vectors\/data\//));
  expect(sum(buckets.map((each) => each.storedBytes)), stage).toBe(await bytesAt(engine, /^objects\/data\//));
  expect(rest?.storedBytes, stage).toBe(await bytesAt(engine, /^(?!(vectors|objects)\/data\/|(witnesses\/)?tables\/)/));
  expect(total.storedBytes, stage).toBe(await bytesAt(engine, /./));
  return stats;
}
