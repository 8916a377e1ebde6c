import { setTimeout as sleep } from "node:timers/promises";
import { type GroundTruth, recallOf } from "../../dist/bench/data/ground-truth.js";
import { firstRows, readAll, readBatches } from "../../dist/bench/data/vector-file.js";
import { ROWS_PER_PUT } from "../node.js";
import { type Load, runLoad, sendInTurn, type Target } from "./load.js";
import { OPTIMIZE, type Protocol, putVectors, QUERY_VECTORS } from "./protocols.js";
import type { References } from "./references.js";

export const STEADY_ROWS_PER_SECOND = 2000;
/** The compiler needs some thousands of requests to settle. */
const WARM_UP_MS = 1500;
export const PHASES = ["idle", "steady ingest", "unpaced ingest", "compaction"] as const;

export interface Plan {
  readonly passes: number;
  readonly passMs: number;
  readonly rounds: number;
  readonly phaseMs: number;
}

export interface ServedLoad extends Load {
  /** Of the last reply to each query. */
  readonly recall: number;
}

export interface Pass {
  readonly enginePerSecond: number;
  readonly protocols: readonly { readonly name: string; readonly bare: Load; readonly served: ServedLoad }[];
}

export type Round = Record<(typeof PHASES)[number], ServedLoad & { readonly rowsPerSecond: number }>;

export async function measureRates(
  { server, bare, references }: { server: Target; bare: Target; references: References },
  tried: readonly Protocol[],
  truth: GroundTruth,
  { passes, passMs }: Plan,
): Promise<Pass[]> {
  const queries = readAll(truth.queries);
  const requests = tried.map((protocol) => queries.map(protocol.query));
  const results: Pass[] = [];
  for (let pass = 0; pass <= passes; pass++) {
    const durationMs = pass === 0 ? WARM_UP_MS : passMs;
    const wait = (): Promise<void> => sleep(durationMs);
    const protocols = [];
    for (const [at, protocol] of tried.entries()) {
      const { load } = await runLoad(bare, requests[at]!, wait);
      const served = judge(await runLoad(server, requests[at]!, wait), protocol, truth);
      protocols.push({ name: protocol.name, bare: load, served });
    }
    results.push({ protocols, enginePerSecond: await references.engineRate(durationMs) });
  }
  // The first pass warms every process.
  return results.slice(1);
}

/** The writer puts rows again as they are, so that the truth stands while they move through log, flushes and merges. */
export async function measureDisturbed(
  server: Target,
  truth: GroundTruth,
  { rounds, phaseMs }: Plan,
): Promise<Round[]> {
  const requests = readAll(truth.queries).map(QUERY_VECTORS.query);
  const rewritten = firstRows(truth.rows, (STEADY_ROWS_PER_SECOND * phaseMs) / 1000);
  const puts = Array.from(readBatches(rewritten, ROWS_PER_PUT), (batch, at) => putVectors(batch, at * ROWS_PER_PUT));
  function* putsForAPhase(): Generator<Buffer> {
    for (let at = 0, endMs = performance.now() + phaseMs; performance.now() < endMs; at++)
      yield puts[at % puts.length]!;
  }
  async function beside(work: () => Promise<number>): Promise<Round["idle"]> {
    let putCount = 0;
    const load = judge(await runLoad(server, requests, async () => (putCount = await work())), QUERY_VECTORS, truth);
    return { ...load, rowsPerSecond: (putCount * ROWS_PER_PUT) / load.seconds };
  }

  const steadyIntervalMs = (1000 * ROWS_PER_PUT) / STEADY_ROWS_PER_SECOND;
  const results: Round[] = [];
  while (results.length < rounds) {
    results.push({
      idle: await beside(() => sleep(phaseMs / 2, 0)),
      "steady ingest": await beside(() => sendInTurn(server, putsForAPhase(), steadyIntervalMs)),
      "unpaced ingest": await beside(() => sendInTurn(server, putsForAPhase())),
      compaction: await beside(() => sendInTurn(server, [OPTIMIZE]).then(() => 0)),
    });
  }
  return results;
}

function judge(
  { load, replies }: { load: Load; replies: string[] },
  protocol: Protocol,
  truth: GroundTruth,
): ServedLoad {
  return { ...load, recall: recallOf(truth, replies.map(protocol.rowsIn)) };
}
