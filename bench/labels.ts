// What a restriction costs a warm query, beside the same condition as a `where`. After a build: npx tsx bench/labels.ts
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { randomBelow, seededRandom } from "../dist/base/random.js";
import { openEngine } from "../dist/engine/open-engine.js";

const [ROWS, BATCH, DIMENSION] = [100_000, 10_000, 64];
const [ROUNDS, WARM_UP_ROUNDS] = [12, 4];
const NAME = { bucket: "shop", index: "docs" };
const WHERE = "tenant = 't1' AND (security_label IS NULL OR security_label IN ('g1', 'g2', 'g3'))";

const random = seededRandom(1);
const centres = Array.from({ length: 50 }, () => Array.from({ length: DIMENSION }, () => 4 * random()));
const drawVector = () => Float32Array.from(centres[randomBelow(random, centres.length)]!, (x) => x + random());

function drawRow(key: string) {
  const label = random() < 0.8 ? `g${randomBelow(random, 20)}` : null;
  return { key, vector: drawVector(), metadata: { tenant: `t${randomBelow(random, 4)}`, security_label: label } };
}

const folder = mkdtempSync(join(tmpdir(), "serac-labels-"));
const places = { store: join(folder, "store"), cacheFolder: join(folder, "cache") };
const engine = await openEngine({ ...places, background: false, queryTimeoutMs: 60_000 });
try {
  await engine.buckets.create(NAME.bucket);
  await engine.indexes.create(NAME, { dimension: DIMENSION, metric: "euclidean", nonFilterableFields: [] });
  for (let from = 0; from < ROWS; from += BATCH) {
    const rows = Array.from({ length: BATCH }, (_, i) => drawRow(`k${from + i}`));
    await engine.put(NAME, rows);
  }
  await engine.flush(NAME);

  const viewWith = (...more: string[]) =>
    engine.viewedBy({ restriction: { labels: ["g1", "g2", "g3", ...more], filters: [{ tenant: "t1" }] } });
  const cases: Record<string, (vector: Float32Array) => Promise<unknown>> = {
    "Unrestricted, with no condition": (vector) => engine.query({ ...NAME, vector }),
    "Unrestricted, with the same condition as a `where`": (vector) => engine.query({ ...NAME, vector, where: WHERE }),
    Restricted: (vector) => viewWith().query({ ...NAME, vector }),
    "Restricted in a way that the node has not seen before": (vector) =>
      viewWith(String(random())).query({ ...NAME, vector }),
  };
  const queries = Array.from({ length: 200 }, drawVector);
  const times = new Map(Object.keys(cases).map((name) => [name, [] as number[]]));
  // The cases take turns, so that a busy machine slows all alike.
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, ask] of Object.entries(cases)) {
      for (const vector of queries) {
        const startMs = performance.now();
        await ask(vector);
        if (round >= WARM_UP_ROUNDS) times.get(name)!.push(performance.now() - startMs);
      }
    }
  }
  for (const [name, all] of times)
    console.log(`| ${name} | ${Math.round(1000 * all.sort((a, b) => a - b)[all.length >> 1]!)} µs |`);
} finally {
  await engine.close();
  rmSync(folder, { recursive: true });
}
