import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { type EngineOptions, openEngine } from "../../src/engine/open-engine.js";
import { MemoryStore } from "../../src/storage/memory-store.js";

/** A folder that is removed when the test ends. */
export function testFolder() {
  const folder = mkdtempSync(join(tmpdir(), "serac-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** An engine on a memory store, with a cache folder of its own and no background work. It closes when the test ends. */
export async function testEngine(options: Partial<EngineOptions> = {}) {
  const engine = await openEngine({
    store: new MemoryStore(),
    cacheFolder: testFolder(),
    background: false,
    ...options,
  });
  onTestFinished(() => engine.close());
  return engine;
}

/** Vectors around a few centres in a subspace, as embeddings lie. */
export function clusteredVectors(count: number, dimension: number, seed = 1) {
  const random = seededRandom(seed);
  const normal = () => Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random());
  const rank = Math.min(dimension, 12);
  const basis = Array.from({ length: rank }, () => Float32Array.from({ length: dimension }, normal));
  const centres = Array.from({ length: 20 }, () => Array.from({ length: rank }, () => 1.5 * normal()));
  return Array.from({ length: count }, () => {
    const weights = centres[Math.floor(random() * centres.length)].map((value) => value + normal());
    return Float32Array.from({ length: dimension }, (_, d) =>
      weights.reduce((sum, weight, i) => sum + weight * basis[i][d], 0.2 * normal()),
    );
  });
}
