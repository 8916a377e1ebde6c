// What the sections on search have in common.
import { describeSettings } from "../contenders/contender.js";
import type { Dataset } from "../data/dataset.js";
import type { Table } from "../report/report.js";
import { spreadOf } from "../report/spread.js";
import { SERIES } from "../search/lineup.js";
import { type Point, type Result, TARGET_RECALLS } from "../search/measure-series.js";
import { ratioOf, speedOf } from "../search/ratios.js";

export const MICROSECONDS_PER_MS = 1000;

export function sectionId(topic: string, { name }: Dataset): string {
  return [topic, ...(name.toLowerCase().match(/[a-z\d]+/g) ?? [])].join("-");
}

export function describeDataset({ name, isSynthetic, rows, metric }: Dataset): string {
  const size = `${rows.count.toLocaleString("en-US")} rows of ${rows.dimension} dimensions`;
  return `${name}: ${size}, ${metric} metric${isSynthetic ? "; synthetic data" : ""}.`;
}

export function describePoint({ label, settings }: Point): string {
  return [label, describeSettings(settings)].filter(Boolean).join("; ");
}

export function speedTable(title: string, results: readonly Result[]): Table {
  const rows = TARGET_RECALLS.flatMap((target) =>
    results.map(({ name }) => {
      const speed = speedOf(results, name, target);
      if (!speed) return [String(target), name, null, null, null, null, "no setting reaches it"];
      return [
        String(target),
        name,
        speed.recall,
        spreadOf(speed.qpsByPass),
        speed.cpuMs * MICROSECONDS_PER_MS,
        name === SERIES.serac ? 1 : (ratioOf(speedOf(results, SERIES.serac, target), speed) ?? null),
        describePoint(speed.point),
      ];
    }),
  );
  const columns = ["Target", "Engine", "Recall@10", "Queries a second", "CPU µs a query", "Serac over it", "Setting"];
  return { title, columns, rows };
}
