import { randomBelow, sampleBelow, seededRandom } from "../../dist/base/random.js";
import type { Engine } from "../../dist/engine/engine.js";
import { Service } from "../../dist/engine/service.js";
import { inBatches, NAME } from "../node.js";

export const ROWS = 60_000;
export const DIMENSION = 128;
export const UPSERTS = 3000;
export const DELETES = 1800;
const [FIRST_MS, END_MS] = [Date.UTC(2021, 0), Date.UTC(2026, 0)];
const FLUSHES = 20;
const [VOCABULARY, WORDS_PER_ROW] = [2000, 12];

/** Loads five years of made-up rows in the order of time, and then edits some. Returns the time of each live row. */
export async function writeHistory(engine: Engine, isMerged: boolean): Promise<Map<string, number>> {
  const service = new Service(engine);
  const random = seededRandom(1);
  const times = new Map<string, number>();
  const upsert = async (rows: readonly (readonly [string, number])[]): Promise<void> => {
    for (const batch of inBatches(rows)) {
      const made = batch.map(([key, timeMs]) => ({
        key,
        vector: Float32Array.from({ length: DIMENSION }, () => random() - 0.5),
        text: Array.from({ length: WORDS_PER_ROW }, () => `w${Math.floor(VOCABULARY * random() ** 2)}`).join(" "),
        metadata: { opened: new Date(timeMs).toISOString() },
      }));
      await service.upsert({ ...NAME, rows: made });
    }
    for (const [key, timeMs] of rows) times.set(key, timeMs);
  };
  const timeOf = (row: number): number => FIRST_MS + Math.floor(((END_MS - FIRST_MS) * row) / ROWS);

  await service.createIndex({
    ...NAME,
    dimension: DIMENSION,
    textField: "text",
    schema: {
      columns: [{ name: "opened", type: "timestamp" }],
      partitionBy: [{ column: "opened", transform: "month" }],
    },
  });
  for (let from = 0; from < ROWS; from += ROWS / FLUSHES) {
    await upsert(Array.from({ length: ROWS / FLUSHES }, (_, i) => [String(from + i), timeOf(from + i)]));
    await service.flush(NAME);
  }
  if (isMerged) await service.optimize(NAME);

  const edited = Array.from(sampleBelow(random, ROWS, UPSERTS + DELETES));
  // Every other upsert moves its row to another time.
  await upsert(
    edited.slice(0, UPSERTS).map((row, i) => [String(row), timeOf(i % 2 ? randomBelow(random, ROWS) : row)]),
  );
  for (const keys of inBatches(edited.slice(UPSERTS).map(String))) {
    await service.delete({ ...NAME, keys });
    for (const key of keys) times.delete(key);
  }
  await service.flush(NAME);
  return times;
}
