// Cold queries through the slow proxy, each pass of each engine in a process of its own.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { PEERS } from "../../dist/bench/peers/peers.js";
import { PRICES_IN_WORDS } from "../../dist/bench/prices.js";
import type { Section, Spread, Table, Verdict } from "../../dist/bench/report/report.js";
import { mean, spreadOf, verdict } from "../../dist/bench/report/spread.js";
import { AWS_ENVIRONMENT } from "./bucket.js";
import type { ColdEngine, ColdJob } from "./cold-process.js";
import { LANCE_ENVIRONMENT } from "./lance-table.js";
import { DELAY_MS, type SlowProxy } from "./slow-proxy.js";
import { type Span, type Traffic, trafficIn } from "./traffic.js";

const MOMENTS = {
  open: { title: "Once the index is open", allowedTrips: 4 },
  fresh: { title: "From a fresh process", allowedTrips: 8 },
};
type Moment = keyof typeof MOMENTS;

/** One engine at one setting, and what its cold queries have cost so far. */
export interface ColdEntrant extends Record<Moment, Traffic[]> {
  readonly title: string;
  readonly engine: ColdEngine;
  readonly recall: number;
}

export interface ColdCase {
  readonly title: string;
  readonly question: ColdJob["question"];
  readonly serac: ColdEntrant;
  /** It differs only in how it starts, so only that is measured. */
  readonly server: ColdEntrant;
  readonly peers: readonly ColdEntrant[];
}

export async function runColdPass(
  entrant: ColdEntrant,
  proxy: SlowProxy,
  rest: Omit<ColdJob, "engine" | "endpoint">,
): Promise<void> {
  const job: ColdJob = { ...rest, engine: entrant.engine, endpoint: proxy.endpoint };
  const script = fileURLToPath(new URL("cold-process.ts", import.meta.url));
  const { SERAC_KERNELS } = process.env;
  const env = { ...AWS_ENVIRONMENT, ...LANCE_ENVIRONMENT, HOME: job.scratch, SERAC_KERNELS };
  const { stdout } = await promisify(execFile)(process.execPath, [...process.execArgv, script, JSON.stringify(job)], {
    env,
  });
  const spans: Span[] = JSON.parse(stdout);
  spans.forEach((span, i) => entrant[i === 0 ? "fresh" : "open"].push(trafficIn(span, proxy.exchanges)));
}

export function coldSection(cases: readonly ColdCase[], size: string): Section {
  const moments = ["open", "fresh"] as const;
  const peer = `${PEERS.lancedb.title} ${PEERS.lancedb.version}`;
  return {
    id: "cold-s3",
    title: `Cold, from S3 with ${DELAY_MS} ms added to each request`,
    method: [
      `${size} MinIO runs on this machine, behind a proxy that delays and records each request. The proxy does not limit bandwidth, and there is no TLS. A query's round trips are the longest chain of requests of which each began after the one before had ended. Dollars are for requests: ${PRICES_IN_WORDS}.`,
      "Every query has a new engine, new connections and an empty cache. A fresh process is timed from when its libraries are loaded. Serac starts there as `serac query` does, which probes the store only before a write, and again as a server, which probes first. An open index is one whose root and log, or manifest, have been read, and nothing else; Serac gets there by a query that no row can pass, and LanceDB by opening its table. The engines take turns.",
      `Both engines read consistently, at the least setting that reaches the recall on the tuning queries. ${peer} always has one fragment, wholly indexed, and a bitmap index for the filter. It is given ${LANCE_ENVIRONMENT.LANCE_CPU_THREADS} compute threads, without which it loads partitions one after another. Of its index types, the fastest in each case counts.`,
    ],
    charts: [
      {
        kind: "bars",
        id: "cold-latency",
        title: "A cold query, once the index is open",
        value: { label: "Milliseconds", scale: "linear" },
        categories: cases.map(({ title }) => title),
        series: [
          { name: "Serac", values: cases.map(({ serac }) => latencyOf(serac.open)) },
          { name: PEERS.lancedb.title, values: cases.map((each) => bestPeerOf(each, "open") ?? null) },
        ],
      },
    ],
    tables: moments.map((moment) => tableOf(cases, moment)),
    verdicts: moments.flatMap((moment) => cases.flatMap((each) => verdictsOf(each, moment))),
    data: cases.map(({ title, serac, server, peers }) => ({
      title,
      entrants: [serac, server, ...peers].map(({ title, recall, open, fresh }) => ({ title, recall, open, fresh })),
    })),
  };
}

function latencyOf(samples: readonly Traffic[]): Spread {
  return spreadOf(samples.map(({ ms }) => ms));
}

function bestPeerOf({ peers }: ColdCase, moment: Moment): Spread | undefined {
  return peers.map((peer) => latencyOf(peer[moment])).sort((a, b) => a.median - b.median)[0];
}

function tableOf(cases: readonly ColdCase[], moment: Moment): Table {
  return {
    title: MOMENTS[moment].title,
    columns: ["Query", "Engine", "Recall@10", "Milliseconds", "Round trips", "Requests", "MiB", "Dollars a million"],
    rows: cases.flatMap(({ title, serac, server, peers }) =>
      [serac, ...(moment === "fresh" ? [server] : []), ...peers].map((entrant) => {
        const all = (part: keyof Traffic): number[] => entrant[moment].map((sample) => sample[part]);
        const costs = [mean(all("requests")), mean(all("bytes")) / 2 ** 20, mean(all("dollars")) * 1e6];
        return [title, entrant.title, entrant.recall, spreadOf(all("ms")), spreadOf(all("roundTrips")), ...costs];
      }),
    ),
  };
}

function verdictsOf(each: ColdCase, moment: Moment): Verdict[] {
  const { title, allowedTrips } = MOMENTS[moment];
  const [samples, peer] = [each.serac[moment], bestPeerOf(each, moment)];
  const subject = `${title}, ${each.title.toLowerCase()}`;
  const probed = moment === "fresh" ? each.server.fresh : samples;
  const trips = spreadOf(probed.map(({ roundTrips }) => roundTrips)).high;
  return [
    verdict(
      `${subject}: at most ${allowedTrips} round trips${moment === "fresh" ? ", with the probe" : ""}`,
      trips,
      (count) => count <= allowedTrips,
    ),
    verdict(
      `${subject}: under half of LanceDB's time${moment === "fresh" ? ", without the probe" : ""}`,
      peer && latencyOf(samples).median / peer.median,
      (ratio) => ratio < 0.5,
    ),
  ];
}
