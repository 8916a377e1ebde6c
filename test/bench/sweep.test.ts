import { describe, expect, it } from "vitest";
import type { VectorFile } from "../../src/bench/data/dataset.js";
import type { GroundTruth } from "../../src/bench/data/ground-truth.js";
import { measureSeries, type Result } from "../../src/bench/search/measure-series.js";
import { ratioOf, speedOf } from "../../src/bench/search/ratios.js";
import type { Curve, Series } from "../../src/bench/search/series.js";
import { interpolate, Sweep } from "../../src/bench/search/sweep.js";

const QUERIES = 100;
const NEAREST = Array.from({ length: 10 }, (_, row) => ({ row, distance: row }));

function truthOf(path: string): GroundTruth {
  const queries: VectorFile = { path, count: QUERIES, dimension: 1 };
  const nearest = Array.from({ length: QUERIES }, () => NEAREST);
  return { rows: { path: "rows", count: 10, dimension: 1 }, queries, metric: "dot", topK: 10, nearest };
}

const workload = { tuning: truthOf("tuning"), reported: truthOf("reported") };

interface Model {
  recall(ef: number, queries: string): number;
  ms(ef: number, queries: string): number;
}

/** An engine whose recall and time are the model's. It notes each run in `log`. */
function curveOf(label: string, model: Model, log: string[] = []): Curve {
  return {
    settings: {},
    knob: { name: "ef", start: 20, least: 10, most: 200, step: 1 },
    subject: {
      label,
      async run({ queries: { path, count }, settings }) {
        const ef = Number(settings.ef);
        log.push(`${label} ${path} ${ef} ${count}`);
        const found = Math.round(Math.min(1, model.recall(ef, path)) * 10 * count);
        const answers = Array.from({ length: count }, (_, query) =>
          NEAREST.slice(0, Math.floor((found + query) / count)).map(({ row }) => row),
        );
        const ms = model.ms(ef, path);
        return { answers, latenciesMs: answers.map(() => ms), wallMs: ms * count, cpuMs: ms * count };
      },
    },
  };
}

/** Reaches 0.95 at an ef of 50, and 0.99 at 90. */
const linear = (msPerEf: number): Model => ({ recall: (ef) => 0.9 + ef / 1000, ms: (ef) => ef * msPerEf });

function measure(series: Series[], onProgress: (message: string) => void = () => {}): Promise<Result[]> {
  const entries = series.map((each) => ({ series: each, workload }));
  return measureSeries(entries, { passes: 2, slowQueries: 20, onProgress });
}

const labelsOf = ([result]: Result[]): string[] => result!.speeds.map(({ point }) => point.label);

describe("a sweep", () => {
  const bracket = async (model: Model, target: number, maxCostMs?: number): Promise<number[]> => {
    const sweep = new Sweep(curveOf("a", model), { truth: workload.reported, count: Infinity });
    return (await sweep.bracket(target, maxCostMs)).map(({ value }) => value);
  };

  it("closes in on the target from both sides", async () => {
    expect(await bracket(linear(1), 0.95)).toEqual([45, 50]);
    expect(await bracket(linear(1), 0.9125)).toEqual([12, 13]);
  });

  it("stops at the least value if that reaches the target", async () => {
    expect(await bracket(linear(1), 0.9)).toEqual([10]);
  });

  it("gives nothing for a target out of reach, or too costly to reach", async () => {
    expect(await bracket({ ...linear(1), recall: () => 0.9 }, 0.95)).toEqual([]);
    expect(await bracket(linear(1), 0.99, 30)).toEqual([]);
  });

  it("interpolates the time of a query, and never extrapolates", () => {
    const [below, above] = [
      { recall: 0.94, ms: 1 },
      { recall: 0.98, ms: 5 },
    ];
    expect(interpolate([below, above], 0.95)).toBeCloseTo(2);
    expect(interpolate([above], 0.95)).toBe(5);
    expect(interpolate([], 0.95)).toBe(Infinity);
  });
});

describe("measuring series", () => {
  it("gives speeds and ratios at equal recall", async () => {
    const results = await measure([
      { name: "fast", curves: [curveOf("a", linear(0.01))] },
      { name: "slow", curves: [curveOf("b", { recall: (ef) => 0.9 + ef / 2000, ms: (ef) => ef * 0.02 })] },
    ]);
    const [fast, slow] = ["fast", "slow"].map((name) => speedOf(results, name, 0.95));
    expect(fast!.qpsByPass).toEqual([expect.closeTo(2000), expect.closeTo(2000)]);
    expect(ratioOf(fast, slow)!.median).toBeCloseTo(4);
  });

  it("takes the best curve for each target", async () => {
    const capped = curveOf("capped", { recall: (ef) => Math.min(0.96, 0.9 + ef / 1000), ms: (ef) => ef / 2 });
    const curves = [curveOf("poor", linear(2)), capped, curveOf("good", linear(1))];
    expect(labelsOf(await measure([{ name: "s", curves }]))).toEqual(["capped", "good"]);
  });

  it("chooses on the tuning queries, and reports on the others", async () => {
    const lucky = curveOf("lucky", { ...linear(1), ms: (ef, queries) => ef * (queries === "tuning" ? 0.5 : 4) });
    const results = await measure([{ name: "s", curves: [curveOf("steady", linear(1)), lucky] }]);
    expect(labelsOf(results)).toEqual(["lucky", "lucky"]);
    expect(speedOf(results, "s", 0.95)!.qpsByPass[0]).toBeCloseTo(5);
  });

  it("takes the next curve when the best one misses the target on the reported queries", async () => {
    const recall = (ef: number, queries: string): number => (queries === "tuning" ? 0.9 + ef / 1000 : 0.94);
    const curves = [curveOf("steady", linear(1)), curveOf("fragile", { ...linear(0.5), recall })];
    expect(labelsOf(await measure([{ name: "s", curves }]))).toEqual(["steady", "steady"]);
  });

  it("interleaves the series in every pass, and gives a slow one fewer queries", async () => {
    const log: string[] = [];
    const series = [
      { name: "a", curves: [curveOf("a", linear(1), log)] },
      { name: "b", curves: [curveOf("b", linear(1), log)], isSlow: true },
    ];
    await measure(series, (message) => log.push(message));
    const pass = log.slice(log.indexOf("Timing pass 2 of 2") + 1);
    expect(pass.map((line) => line[0]).join("")).toBe("abababab");
    expect(new Set(pass.map((line) => line.replace(/ \d+ /, " ")))).toEqual(
      new Set(["a reported 100", "b reported 20"]),
    );
  });
});
