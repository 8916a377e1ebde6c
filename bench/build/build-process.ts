// Builds one index in a process of its own, so that the peak of its memory is the build's.
import type { Dataset } from "../../dist/bench/data/dataset.js";
import { rawBytes } from "../../dist/bench/data/vector-file.js";
import { KIB } from "../../dist/base/bytes.js";
import { NAME, openNode } from "../node.js";
import { createIndex, putRows, storedBytes } from "./load.js";

export interface BuildOrder {
  readonly folder: string;
  readonly dataset: Dataset;
  readonly buildThreads?: number;
  readonly memoryBytes?: number;
}

export interface BuildCost {
  readonly wallSeconds: number;
  readonly cpuSeconds: number;
  /** With the engine open, and no row written. */
  readonly idleBytes: number;
  readonly peakBytes: number;
  readonly segments: number;
  /** The bytes of all data files that were written, over the raw vectors. */
  readonly writesPerRow: number;
}

const { folder, dataset, ...options } = JSON.parse(process.argv[2]!) as BuildOrder;
const engine = await openNode(folder, options);
await createIndex(engine, dataset);
const [startMs, before, idleBytes] = [performance.now(), process.cpuUsage(), process.memoryUsage.rss()];
await putRows(engine, dataset.rows);
await engine.optimize(NAME);
const { user, system } = process.cpuUsage(before);
const wallSeconds = (performance.now() - startMs) / 1000;
const cost: BuildCost = {
  wallSeconds,
  cpuSeconds: (user + system) / 1e6,
  idleBytes,
  peakBytes: process.resourceUsage().maxRSS * KIB,
  segments: (await engine.status(NAME)).segments.length,
  writesPerRow: (await storedBytes(engine, /\/table\/data\//)) / rawBytes(dataset.rows),
};
await engine.close();
console.log(JSON.stringify(cost));
