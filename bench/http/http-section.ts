import type { Section, Spread, Table, Verdict } from "../../dist/bench/report/report.js";
import { spreadOf, verdict } from "../../dist/bench/report/spread.js";
import { TEXT_ROWS } from "../datasets/catalog.js";
import { ROWS_PER_PUT } from "../node.js";
import { TOP_K } from "../suite.js";
import { CLIENTS, type Load } from "./load.js";
import { type Pass, PHASES, type Plan, type Round, STEADY_ROWS_PER_SECOND } from "./measure-http.js";

export interface HttpResults {
  readonly rows: number;
  readonly plan: Plan;
  readonly passes: readonly Pass[];
  readonly rounds: readonly Round[];
}

export const MIN_RECALL = 0.95;
const MIN_SHARE = 0.7;
const MAX_SLOWDOWN = 3;

export function httpSection(results: HttpResults): Section {
  const { rows, plan, rounds } = results;
  return {
    id: "http",
    title: `Over HTTP, ${CLIENTS} clients`,
    method: [
      `serac serve runs on a local folder with ${rows} text embeddings and no metadata, with consistent reads. ` +
        "The effort is the default, except where one is named: that is the least with which the tuning queries reach the recall. " +
        `Each client asks for ${TOP_K} hits on a kept-alive connection, and again as soon as it has them. ` +
        "The requests are built beforehand, with each float written as the double that equals it, as JavaScript and Python write them. " +
        "The clients share the machine with the server. Recall is that of the replies, against brute force.",
      "The bare route is fastify with its defaults: it parses the same requests and answers in a few bytes. " +
        "The engine is called directly, by one process on each core. " +
        `They and the server take turns, in ${plan.passes} passes of ${plan.passMs} ms.`,
      `In each of ${plan.rounds} rounds the clients send QueryVectors to an idle server; then while one writer replaces rows, ${ROWS_PER_PUT} a request, ` +
        `for ${plan.phaseMs} ms at up to ${STEADY_ROWS_PER_SECOND} rows a second and as long again as fast as it is answered; ` +
        "then for as long as optimize takes to flush and merge all of it. " +
        "A stall delays only the requests that are under way, so read the longest latency beside p99.",
    ],
    charts: [
      {
        kind: "bars",
        id: "latency",
        title: "Latency beside other work",
        value: { label: "Milliseconds", scale: "log" },
        categories: PHASES,
        series: (["p50", "p99", "max"] as const).map((name) => ({
          name,
          values: PHASES.map((phase) => over(rounds, (round) => round[phase][`${name}Ms`])),
        })),
      },
    ],
    tables: [ratesTable(results.passes), latencyTable(rounds)],
    verdicts: verdictsOf(results),
    data: results,
  };
}

/** Null if any of the values is not known. */
function over<Item>(items: readonly Item[], pick: (item: Item) => number | undefined): Spread | null {
  const values = items.flatMap((item) => pick(item) ?? []);
  return values.length === items.length ? spreadOf(values) : null;
}

function ratesTable(passes: readonly Pass[]): Table {
  const cells = (loads: readonly (Load & { readonly recall?: number })[]): (Spread | null)[] =>
    (["perSecond", "p99Ms", "serverMicroseconds", "clientMicroseconds", "recall"] as const).map((figure) =>
      over(loads, (load) => load[figure]),
    );
  return {
    title: "Rates",
    columns: ["Contender", "Requests a second", "p99 (ms)", "Server's CPU (µs)", "Client's CPU (µs)", "Recall"],
    rows: [
      ...passes[0]!.protocols.flatMap(({ name }, at) => [
        [`Serac, ${name}`, ...cells(passes.map((pass) => pass.protocols[at]!.served))],
        [`Bare route, ${name}`, ...cells(passes.map((pass) => pass.protocols[at]!.bare))],
      ]),
      ["The engine on all cores", over(passes, (pass) => pass.enginePerSecond), null, null, null, null],
    ],
  };
}

function latencyTable(rounds: readonly Round[]): Table {
  const figures = ["seconds", "rowsPerSecond", "perSecond", "p50Ms", "p99Ms", "maxMs", "recall"] as const;
  return {
    title: "Queries beside other work",
    columns: [
      "Phase",
      "Seconds",
      "Rows put a second",
      "Queries a second",
      "p50 (ms)",
      "p99 (ms)",
      "Longest (ms)",
      "Recall",
    ],
    rows: PHASES.map((phase) => [phase, ...figures.map((figure) => over(rounds, (round) => round[phase][figure]))]),
  };
}

function verdictsOf({ rows, passes, rounds }: HttpResults): Verdict[] {
  const setting = `at a recall of ${MIN_RECALL} or more${rows < TEXT_ROWS ? `, on only ${rows} rows` : ""}`;
  const isRight = (loads: readonly { recall: number }[]): boolean => loads.every(({ recall }) => recall >= MIN_RECALL);
  const rates = passes[0]!.protocols.map(({ name }, at) => {
    const shares = passes.map(({ protocols, enginePerSecond }) => {
      const { served, bare } = protocols[at]!;
      return served.perSecond / Math.min(bare.perSecond, enginePerSecond);
    });
    return verdict(
      `${name}: at least ${MIN_SHARE} of the bare route's rate, or of the engine's if that is lower, ${setting}`,
      spreadOf(shares).median,
      (share) => share >= MIN_SHARE && isRight(passes.map((pass) => pass.protocols[at]!.served)),
    );
  });
  const latencies = PHASES.slice(1).map((phase) =>
    verdict(
      `p99 during ${phase}: at most ${MAX_SLOWDOWN} times idle, ${setting}`,
      spreadOf(rounds.map((round) => round[phase].p99Ms / round.idle.p99Ms)).median,
      (slowdown) => slowdown <= MAX_SLOWDOWN && isRight(rounds.map((round) => round[phase])),
    ),
  );
  return [...rates, ...latencies];
}
