// Warm nodes on the slow store, each behind a proxy of its own.
import { setTimeout as delay } from "node:timers/promises";
import type { Section } from "../../dist/bench/report/report.js";
import { percentile, verdict } from "../../dist/bench/report/spread.js";
import { DELAY_MS, nowMs, type SlowProxy } from "./slow-proxy.js";
import { type Span, spanOf, trafficIn } from "./traffic.js";

export const STALENESS_MS = 1000;
export const CROWD = 32;

export interface Load {
  readonly title: string;
  readonly proxy: SlowProxy;
  readonly clients: number;
  /** Each client rests this long between its calls. */
  readonly pauseMs: number;
  /** Left out where the clients' requests overlap so that the proxy cannot tell whose each is. */
  readonly allowedTrips?: number;
  call(number: number): Promise<unknown>;
}

export interface WarmFigures extends Pick<Load, "title" | "allowedTrips" | "clients"> {
  readonly calls: number;
  readonly medianMs: number;
  readonly p99Ms: number;
  readonly mostTrips: number;
  /** Background requests are among these. */
  readonly requestsPerCall: number;
  readonly putsPerCall: number;
  readonly dollarsPerMillion: number;
}

export async function runLoad(load: Load, durationMs: number): Promise<WarmFigures> {
  const { title, allowedTrips, clients, proxy } = load;
  await load.call(0);
  const spans: Span[] = [];
  let calls = 0;
  const client = async (startDelayMs: number): Promise<void> => {
    const endMs = nowMs() + durationMs;
    for (await delay(startDelayMs); nowMs() < endMs; await delay(load.pauseMs))
      spans.push(await spanOf(() => load.call(++calls)));
  };
  // They begin apart, as independent clients do.
  const whole = await spanOf(() =>
    Promise.all(Array.from({ length: clients }, (_, i) => client((i * DELAY_MS) / clients))),
  );
  const each = spans.map((span) => trafficIn(span, proxy.exchanges));
  const { requests, dollars } = trafficIn(whole, proxy.exchanges);
  const puts = trafficIn(
    whole,
    proxy.exchanges.filter(({ kind }) => kind === "put"),
  ).requests;
  const times = each.map(({ ms }) => ms);
  return {
    title,
    allowedTrips,
    clients,
    calls,
    medianMs: percentile(times, 0.5),
    p99Ms: percentile(times, 0.99),
    mostTrips: each.reduce((most, { roundTrips }) => Math.max(most, roundTrips), 0),
    requestsPerCall: requests / calls,
    putsPerCall: puts / calls,
    dollarsPerMillion: (dollars / calls) * 1e6,
  };
}

export function warmSection(figures: readonly WarmFigures[], size: string, steadyMs: number): Section {
  const crowdOfWriters = figures.find(({ clients, putsPerCall }) => clients === CROWD && putsPerCall > 0);
  return {
    id: "warm-s3",
    title: `Warm, on S3 with ${DELAY_MS} ms added to each request`,
    method: [
      `${size} The index has several segments and a log tail, and is wholly in the disk cache. Reads return metadata. Each load has its own node, proxy and copy of the log, and nothing is flushed meanwhile.`,
      `The single clients run side by side for ${steadyMs / 1000} s; a node must read its root again every 15 s. A call's round trips are the longest chain of requests that ended while it ran. Requests and dollars include those made behind the calls.`,
    ],
    charts: [],
    tables: [
      {
        title: "Calls",
        columns: ["Load", "Calls", "Median, ms", "99%, ms", "Most round trips", "Requests a call", "Dollars a million"],
        rows: figures.map((each) => [
          each.title,
          each.calls,
          each.medianMs,
          each.p99Ms,
          each.allowedTrips === undefined ? null : each.mostTrips,
          each.requestsPerCall,
          each.dollarsPerMillion,
        ]),
      },
    ],
    verdicts: [
      ...figures.flatMap(({ title, allowedTrips, mostTrips }) =>
        allowedTrips === undefined
          ? []
          : verdict(`${title}: at most ${allowedTrips} round trips`, mostTrips, (trips) => trips <= allowedTrips),
      ),
      verdict(
        `${CROWD} writers share their PUTs: 8 or more writes to each`,
        crowdOfWriters && 1 / crowdOfWriters.putsPerCall,
        (writes) => writes >= 8,
      ),
    ],
    data: figures,
  };
}
