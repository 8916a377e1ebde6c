import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sampleBelow, seededRandom } from "../../dist/base/random.js";
import type { Dataset } from "../../dist/bench/data/dataset.js";
import { type GroundTruth, groundTruth, recallOf } from "../../dist/bench/data/ground-truth.js";
import { firstRows, readAll, readRows, writeVectorFile } from "../../dist/bench/data/vector-file.js";
import type { Section, Verdict } from "../../dist/bench/report/report.js";
import { spreadOf, verdict } from "../../dist/bench/report/spread.js";
import type { Engine } from "../../dist/engine/engine.js";
import { DEFAULT_SETTINGS } from "../../dist/vectors/settings.js";
import { textDataset } from "../datasets/catalog.js";
import { inBatches, NAME, openNode } from "../node.js";
import { type SuiteContext, TOP_K } from "../suite.js";
import { createIndex, putRows } from "./load.js";

/** The index holds two thirds of these at a time. */
const POOL_ROWS = { quick: 12_000, full: 100_000 };
const ROUNDS = 5;
/** The background's pauses are shortened, so that the run need not sit through them. */
const SETTINGS = { settleMs: 500, flushIdleMs: 200, flushAgeMs: 1000, graphDelayMs: 500 };
const POLL_MS = 100;
const QUIET_MS = 1000;

interface Outcome {
  readonly name: string;
  readonly segments: number;
  readonly recall: number;
  readonly freshRecall: number;
  /** For each pass. */
  readonly rates: readonly number[];
  readonly freshRates: readonly number[];
}

/** Returns the row of the pool that each key has in the end. A vector that was replaced may return, under any key. */
async function churn(engine: Engine, pool: Dataset["rows"], rowCount: number): Promise<number[]> {
  const random = seededRandom(1);
  const held = Array.from({ length: rowCount }, (_, row) => row);
  const spare = Array.from({ length: pool.count - rowCount }, (_, i) => rowCount + i);
  for (let round = 0; round < ROUNDS; round++) {
    const keys = Array.from(sampleBelow(random, rowCount, spare.length));
    keys.forEach((key, i) => ([held[key], spare[i]] = [spare[i]!, held[key]!]));
    for (const batch of inBatches(keys)) {
      const vectors = readRows(
        pool,
        batch.map((key) => held[key]!),
      );
      await engine.put(
        NAME,
        batch.map((key, i) => ({ key: String(key), vector: vectors[i]! })),
      );
    }
  }
  return held;
}

/** Gives a function that waits until the log is flushed and no job has run for a while. */
function watchBackground(engine: Engine): () => Promise<void> {
  const { runner } = engine.parts.optimizer;
  const run = runner.run.bind(runner);
  let [running, endedAtMs] = [0, 0];
  runner.run = (...job) => {
    running++;
    return run(...job).finally(() => {
      running--;
      endedAtMs = performance.now();
    });
  };
  const isBusy = (): boolean => running > 0 || performance.now() - endedAtMs < QUIET_MS;
  return async () => {
    while ((await engine.status(NAME)).unflushedChanges > 0 || isBusy()) await sleep(POLL_MS);
  };
}

async function compare(
  name: string,
  churned: Engine,
  fresh: Engine,
  truth: GroundTruth,
  passes: number,
): Promise<Outcome> {
  const queries = readAll(truth.queries);
  const answer = async (engine: Engine): Promise<{ rate: number; answers: number[][] }> => {
    const [startMs, answers] = [performance.now(), new Array<number[]>()];
    for (const vector of queries)
      answers.push((await engine.search(NAME, { vector, topK: TOP_K })).hits.map(({ key }) => Number(key)));
    return { rate: (queries.length * 1000) / (performance.now() - startMs), answers };
  };
  const recall = recallOf(truth, (await answer(churned)).answers);
  const freshRecall = recallOf(truth, (await answer(fresh)).answers);
  const [rates, freshRates]: [number[], number[]] = [[], []];
  for (let pass = 0; pass < passes; pass++) {
    rates.push((await answer(churned)).rate);
    freshRates.push((await answer(fresh)).rate);
  }
  return { name, segments: (await churned.status(NAME)).segments.length, recall, freshRecall, rates, freshRates };
}

function judge({ name, recall, freshRecall, rates, freshRates }: Outcome): Verdict[] {
  const speed = spreadOf(rates.map((rate, pass) => rate / freshRates[pass]!)).median;
  return [
    verdict(
      `${name}: a fresh build's recall, less this, is 0.01 or less`,
      freshRecall - recall,
      (loss) => loss <= 0.01,
    ),
    verdict(`${name}: queries a second, over a fresh build's, is 0.8 or more`, speed, (ratio) => ratio >= 0.8),
  ];
}

async function measure(context: SuiteContext, pool: Dataset, rowCount: number): Promise<Outcome[]> {
  const { scratch, passes } = context;
  const churned = await openNode(join(scratch, "churned"), { settings: SETTINGS });
  const fresh = await openNode(join(scratch, "fresh"));
  try {
    const rested = watchBackground(churned);
    for (const engine of [churned, fresh]) await createIndex(engine, pool);
    await putRows(churned, firstRows(pool.rows, rowCount));
    await churned.optimize(NAME);
    const held = await churn(churned, pool.rows, rowCount);
    const rows = await writeVectorFile(join(scratch, "held.f32"), pool.rows.dimension, readRows(pool.rows, held));
    await putRows(fresh, rows);
    await fresh.optimize(NAME);
    const truth = await groundTruth({
      rows,
      queries: firstRows(pool.queries, context.queries),
      metric: pool.metric,
      topK: TOP_K,
    });
    await rested();
    const unaided = await compare("By the background alone", churned, fresh, truth, passes);
    await churned.optimize(NAME);
    return [unaided, await compare("After optimize", churned, fresh, truth, passes)];
  } finally {
    await Promise.all([churned.close(), fresh.close()]);
  }
}

export async function churnSection(context: SuiteContext): Promise<Section> {
  const pool = await textDataset(context, context.rows ?? POOL_ROWS[context.profile]);
  const rowCount = Math.ceil((pool.rows.count * 2) / 3);
  context.onProgress(`Replacing half of ${rowCount} rows, ${ROUNDS} times`);
  const outcomes = await measure(context, pool, rowCount);
  return {
    id: "churn",
    title: "After replacing half the rows, five times over",
    method: [
      `An index of ${rowCount.toLocaleString("en")} text embeddings is optimized. Then a random half of its keys get vectors that it does not hold, ${ROUNDS} times, with no pause. A fresh index is built from the rows that it ends with. Both answer at the default effort, in interleaved passes.`,
      `The background is left to come to rest. It waits ${SETTINGS.settleMs / 1000} s for that after the last write, where the default is ${DEFAULT_SETTINGS.settleMs / 1000} s, and flushes sooner too.`,
    ],
    charts: [],
    tables: [
      {
        title: "Beside a fresh build",
        columns: ["Maintenance", "Segments", "Recall", "Fresh", "Queries a second", "Fresh"],
        rows: outcomes.map((each) => [
          each.name,
          each.segments,
          each.recall,
          each.freshRecall,
          spreadOf(each.rates),
          spreadOf(each.freshRates),
        ]),
      },
    ],
    verdicts: outcomes.flatMap(judge),
    data: outcomes,
  };
}
