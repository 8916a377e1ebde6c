// Which indexes each contender builds, and which settings are tried on them.
import { type ContenderName, describeSettings, type Settings, TOP_K } from "../contenders/contender.js";
import type { Dataset } from "../data/dataset.js";
import { type PeerName, PEERS } from "../peers/peers.js";
import type { Testbed } from "../processes/testbed.js";
import type { Profile } from "../report/report.js";
import type { Curve, Knob, Series, Subject } from "./series.js";

export const SERIES = {
  serac: "Serac",
  stale: "Serac, bounded staleness",
  inUse: "Serac, in use",
  hnswlib: PEERS.hnswlib.title,
  loop: "A plain loop in RAM",
  lancedb: PEERS.lancedb.title,
  faissHnsw: "faiss HNSW",
  faissIvf: "faiss IVF-PQ",
} as const;

export const MAX_STALENESS_MS = 1000;
const EF_CONSTRUCTION = 200;
const MAX_EF = 4096;
const EFFORT: Knob = { name: "effort", start: 1, least: 0.02, most: 64, step: 0.01 };
const BRUTE_FORCE = { method: "brute force" };
/** faiss_host.py pads the vectors to a multiple of this. */
const WIDEST_SUBVECTOR = 8;
/** faiss's shapes: its lists, over about the square root of the rows, and the dimensions that a code of 4 bits covers. */
const FAST_SCANS = {
  quick: [
    [1, 4],
    [1, 2],
    [2, 4],
  ],
  full: [
    [2, 2],
    [4, 4],
    [4, 2],
    [1, 8],
    [2, 8],
  ],
} as const;

export interface Lineup {
  readonly unfiltered: Series[];
  readonly filtered: Series[];
}

export interface Field {
  readonly testbed: Testbed;
  readonly dataset: Dataset;
  readonly profile: Profile;
}

export function subjectOf({ testbed, dataset }: Field, contender: ContenderName, options: Settings): Required<Subject> {
  const index = { contender, options, rows: dataset.rows, metric: dataset.metric };
  const label = contender === "serac" ? String(options.state) : describeSettings(options);
  return { label, index, run: (request) => testbed.run(index, request), release: () => testbed.release(index) };
}

/** "bare" has no metadata, as the in-memory libraries have none. "in use" has several segments and unflushed rows. */
export function seracSeries(
  field: Field,
  name: string,
  state: "bare" | "with metadata" | "in use",
  settings: Settings = {},
): Series {
  const subject = subjectOf(field, "serac", { state });
  const defaults = { subject, settings: { ...settings, effort: 1 } };
  return { name, curves: [{ subject, settings, knob: EFFORT }], defaults };
}

export function seracLineup(field: Field): Lineup {
  const inUse = seracSeries(field, SERIES.inUse, "in use");
  const stale = seracSeries(field, SERIES.stale, "bare", { maxStalenessMs: MAX_STALENESS_MS });
  return {
    unfiltered: [seracSeries(field, SERIES.serac, "bare"), stale, inUse],
    filtered: [seracSeries(field, SERIES.serac, "with metadata"), inUse],
  };
}

export const PEER_LINEUPS: Record<PeerName, (field: Field) => Lineup> = { hnswlib, lancedb, faiss };

function hnswlib(field: Field): Lineup {
  const subjects = degrees(field).map((M) => subjectOf(field, "hnswlib", { M, efConstruction: EF_CONSTRUCTION }));
  const curves = subjects.map((subject) => ({ subject, settings: {}, knob: efKnob("ef") }));
  const subject = subjects[0]!;
  const series = { name: SERIES.hnswlib, curves, defaults: { subject, settings: {} } };
  return {
    unfiltered: [series],
    filtered: [
      { ...series, isSlow: true },
      { name: SERIES.loop, curves: [{ subject, settings: BRUTE_FORCE }], isSlow: true },
    ],
  };
}

function lancedb(field: Field): Lineup {
  const { count, dimension } = field.dataset.rows;
  const partitions = listCount(count) / 2;
  const graph = (type: string, refineFactors: number[]): Curve[] =>
    refined(subjectOf(field, "lancedb", { type }), refineFactors, (factor) => efKnob("ef", factor * TOP_K));
  const lists = (options: Settings, refineFactors: number[]): Curve[] =>
    refined(subjectOf(field, "lancedb", options), refineFactors, () => probesKnob("nprobes", partitions));
  // The default index, whose few partitions the knob soon covers.
  const plain = lists({ type: "ivfPq" }, [5, 20]);
  const curves = [
    ...graph("hnswSq", [0, 2]),
    // LanceDB refuses this type unless its bits fill whole bytes.
    ...(dimension % 8 === 0 ? lists({ type: "ivfRq", numPartitions: partitions }, [2, 5]) : []),
    ...plain,
    ...(field.profile === "full"
      ? [...lists({ type: "ivfFlat", numPartitions: partitions }, [0]), ...graph("hnswPq", [5, 20])]
      : []),
  ];
  const series = { name: SERIES.lancedb, curves, defaults: { subject: plain[0]!.subject, settings: {} }, isSlow: true };
  const bruteForce = { subject: curves[0]!.subject, settings: BRUTE_FORCE };
  return { unfiltered: [series], filtered: [{ ...series, curves: [bruteForce, ...curves] }] };
}

/** A factor of 0 leaves the results as the index ranks them. */
function refined(subject: Subject, factors: number[], knobFor: (factor: number) => Knob): Curve[] {
  return factors.map((refineFactor) => ({
    subject,
    settings: Object.fromEntries(refineFactor > 0 ? [["refineFactor", refineFactor]] : []),
    knob: knobFor(Math.max(1, refineFactor)),
  }));
}

function faiss(field: Field): Lineup {
  const { rows, metric } = field.dataset;
  // Both measures rank unit vectors alike, but their codes estimate differently.
  const metrics = { euclidean: ["L2"], dot: ["IP"], cosine: ["IP", "L2"] }[metric];
  const graphs = degrees(field).map((M) => ({
    subject: subjectOf(field, "faiss", { factory: `HNSW${M}`, efConstruction: EF_CONSTRUCTION, metric: metrics[0]! }),
    settings: {},
    knob: efKnob("efSearch"),
  }));

  const dimension = Math.ceil(rows.dimension / WIDEST_SUBVECTOR) * WIDEST_SUBVECTOR;
  // "fs" encodes each vector, and "fsr" its residual from its list's centroid, as Serac does.
  const fastScan = (form: "fs" | "fsr", listsFactor: number, subvector: number, measure = metrics[0]!): Curve[] => {
    const lists = listsFactor * listCount(rows.count);
    const factory = `IVF${lists},PQ${dimension / subvector}x4${form},RFlat`;
    const subject = subjectOf(field, "faiss", { factory, metric: measure });
    // Coarser codes need more candidates.
    const kFactors = [3, 1.5, 0.75, 6].map((share) => share * subvector);
    return kFactors.map((k_factor) => ({ subject, settings: { k_factor }, knob: probesKnob("nprobe", lists) }));
  };
  const shapes = field.profile === "full" ? [...FAST_SCANS.quick, ...FAST_SCANS.full] : FAST_SCANS.quick;
  const scans = [
    ...shapes.flatMap(([lists, subvector]) => [fastScan("fs", lists, subvector), fastScan("fsr", lists, subvector)]),
    ...metrics.slice(1).map((measure) => fastScan("fs", 1, 4, measure)),
  ];
  return {
    unfiltered: [
      { name: SERIES.faissHnsw, curves: graphs },
      { name: SERIES.faissIvf, curves: scans.flat() },
    ],
    filtered: [],
  };
}

function degrees({ profile }: Field): number[] {
  return profile === "full" ? [16, 32] : [16];
}

/** The power of two nearest to the square root of the rows. */
function listCount(rows: number): number {
  return 2 ** Math.round(Math.log2(rows) / 2);
}

function efKnob(name: string, least = TOP_K): Knob {
  return { name, start: 2 * least, least, most: MAX_EF, step: 1 };
}

function probesKnob(name: string, lists: number): Knob {
  return { name, start: Math.ceil(lists / 16), least: 1, most: lists, step: 1 };
}
