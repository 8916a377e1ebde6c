import { mkdir, mkdtemp, rm, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { refuse } from "../base/errors.js";
import type { Endpoint } from "./contenders/endpoint.js";
import type { Dataset } from "./data/dataset.js";
import { makeSynthetic } from "./data/synthetic.js";
import { loadUserDataset, type UserData } from "./data/user-dataset.js";
import { firstRows } from "./data/vector-file.js";
import { installPeer, type InstallOptions } from "./peers/install.js";
import type { PeerName } from "./peers/peers.js";
import { Testbed } from "./processes/testbed.js";
import type { Profile, Report, Section } from "./report/report.js";
import { newReport, writeReport } from "./report/write-report.js";
import { compare, type Comparison, EFFORT_BY_PROFILE } from "./search/compare.js";
import type { Series } from "./search/series.js";
import { costSection } from "./sections/cost-section.js";
import { filteredSection } from "./sections/filtered-section.js";
import { searchSection } from "./sections/search-section.js";
import { unlessAborted } from "./unless-aborted.js";

const SYNTHETIC = { rows: 100_000, dimension: 384 };
/** What a quick run takes by default, and fewer in proportion past so many dimensions. The peers build slowly. */
const QUICK = { rowsAlone: 100_000, rowsWithOthers: 20_000, dimension: 384 };
const MIN_ROWS_FOR_PEERS = 1000;

export interface BenchOptions extends InstallOptions {
  /** Without it, the data is synthetic. */
  readonly data?: Pick<UserData, "path" | "queriesPath" | "column" | "metric">;
  readonly rows?: number;
  readonly profile: Profile;
  readonly peers: readonly PeerName[];
  /** The URLs of S3 Vectors endpoints. */
  readonly endpoints: readonly string[];
  readonly region?: string;
  readonly out: string;
}

/** Leaves the report in `out`, and nothing else but the peers in the cache folder. */
export async function runBench(options: BenchOptions): Promise<{ report: Report; json: string; html: string }> {
  const started = newReport(options.profile);
  const made = await mkdir(options.out, { recursive: true });
  // Not in the system's temporary folder, which may be in RAM, where a durable write costs nothing.
  const scratch = await mkdtemp(join(options.out, "scratch-"));
  let sections: Section[] | undefined;
  try {
    const dataset = await unlessAborted(datasetOf(options, scratch), options.signal);
    sections = sectionsOf(await measure(dataset, options, scratch));
  } finally {
    await rm(scratch, { recursive: true, force: true, maxRetries: 3 });
    // It fails if someone else has put something there.
    if (made && !sections) await rmdir(options.out).catch(() => {});
  }
  const report = { ...started, sections };
  return { report, ...(await writeReport(report, options.out)) };
}

async function datasetOf(options: BenchOptions, folder: string): Promise<Dataset> {
  const { data, rows, profile, peers, endpoints, onProgress } = options;
  const quickRows = peers.length + endpoints.length > 0 ? QUICK.rowsWithOthers : QUICK.rowsAlone;
  const isCapped = profile === "quick" && rows === undefined;
  const rowLimit = isCapped ? quickRows : rows;
  onProgress(data ? `Reading ${data.path}` : "Making synthetic vectors");
  const dataset = await (data
    ? loadUserDataset({ ...data, rowLimit, folder })
    : makeSynthetic(rowLimit ?? SYNTHETIC.rows, SYNTHETIC.dimension, folder));
  if (!isCapped) return dataset;

  const limit = Math.floor(quickRows * Math.min(1, QUICK.dimension / dataset.rows.dimension));
  if (data && dataset.rows.count >= limit)
    onProgress(`The quick profile takes the first ${limit} rows; --rows or --profile full takes more`);
  return { ...dataset, rows: firstRows(dataset.rows, limit) };
}

async function measure(dataset: Dataset, options: BenchOptions, scratch: string): Promise<Comparison> {
  const { profile, peers, onProgress, signal } = options;
  if (dataset.metric === "dot" && options.endpoints.length > 0)
    refuse("S3 Vectors has no dot metric; leave out --endpoint, or give --metric cosine or euclidean");
  if (peers.length > 0 && dataset.rows.count < MIN_ROWS_FOR_PEERS)
    refuse(
      `the peers need ${MIN_ROWS_FOR_PEERS} rows to train their indexes, not ${dataset.rows.count}; leave out --peers`,
    );
  // Before anything is written or measured, since this is what may fail.
  for (const peer of peers) await installPeer(peer, options);

  const opened: Endpoint[] = [];
  try {
    const endpoints: Series[] = [];
    for (const url of options.endpoints) {
      signal?.throwIfAborted();
      const endpoint = new (await import("./contenders/endpoint.js")).Endpoint(url, options);
      opened.push(endpoint);
      endpoints.push(await endpoint.load(dataset));
    }
    const field = { testbed: new Testbed({ ...options, scratch }), dataset, profile };
    return await compare(field, { ...EFFORT_BY_PROFILE[profile], peers, endpoints, onProgress, signal });
  } finally {
    await Promise.all(opened.map((endpoint) => endpoint.remove()));
  }
}

function sectionsOf(comparison: Comparison): Section[] {
  const filtered = comparison.filtered.length > 0 ? [filteredSection(comparison)] : [];
  return [searchSection(comparison), ...filtered, costSection(comparison)];
}
