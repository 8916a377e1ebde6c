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
  const own = [SERIES.serac, SERIES.inUse].filter((name) => results.some((result) => result.name === name));
  const rows = TARGET_RECALLS.flatMap((target) =>
    results.map(({ name }) => {
      const speed = speedOf(results, name, target);
      const ratios = own.map((each) =>
        each === name ? null : (ratioOf(speedOf(results, each, target), speed) ?? null),
      );
      if (!speed) return [String(target), name, null, null, null, ...ratios, "no setting reaches it"];
      const figures = [speed.recall, spreadOf(speed.qpsByPass), speed.cpuMs * MICROSECONDS_PER_MS];
      return [String(target), name, ...figures, ...ratios, describePoint(speed.point)];
    }),
  );
  const figures = ["Recall@10", "Queries a second", "CPU µs a query"];
  return { title, columns: ["Target", "Engine", ...figures, ...own.map((name) => `${name} ÷ this`), "Setting"], rows };
}
