import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile } from "../../dist/bench/report/spread.js";
import { Connection } from "./connection.js";

export const CLIENTS = 32;
const MICROSECONDS_PER_TICK = 10_000;

export interface Target {
  readonly url: string;
  readonly pid: number;
}

export interface Load {
  readonly seconds: number;
  readonly perSecond: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly maxMs: number;
  /** Processor time for each request, on all of a process's threads. The server's is known only on Linux. */
  readonly serverMicroseconds: number | undefined;
  readonly clientMicroseconds: number;
}

/** Each client sends its next request when its last is answered, until `during` settles. Gives each one's last reply. */
export async function runLoad(
  { url, pid }: Target,
  requests: readonly Buffer[],
  during: () => Promise<unknown>,
): Promise<{ load: Load; replies: string[] }> {
  const connections = await Promise.all(Array.from({ length: CLIENTS }, () => Connection.open(url)));
  const latencies: number[] = [];
  const replies: string[] = [];
  let [sent, isOver] = [0, false];
  async function keepAsking(connection: Connection): Promise<void> {
    while (!isOver) {
      const [at, sentAtMs] = [sent++ % requests.length, performance.now()];
      replies[at] = await connection.send(requests[at]!);
      latencies.push(performance.now() - sentAtMs);
    }
  }

  const [startedAtMs, serverBefore, clientBefore] = [performance.now(), microsecondsOf(pid), process.cpuUsage()];
  try {
    await Promise.all([...connections.map(keepAsking), during().finally(() => (isOver = true))]);
  } finally {
    for (const connection of connections) connection.close();
  }
  const seconds = (performance.now() - startedAtMs) / 1000;
  const { user, system } = process.cpuUsage(clientBefore);
  const load = {
    seconds,
    perSecond: sent / seconds,
    serverMicroseconds: serverBefore === undefined ? undefined : (microsecondsOf(pid)! - serverBefore) / sent,
    clientMicroseconds: (user + system) / sent,
    p50Ms: percentile(latencies, 0.5),
    p99Ms: percentile(latencies, 0.99),
    maxMs: percentile(latencies, 1),
  };
  return { load, replies };
}

/** Sends requests one after another, each no sooner than its turn, `intervalMs` after that of the one before. */
export async function sendInTurn({ url }: Target, requests: Iterable<Buffer>, intervalMs = 0): Promise<number> {
  const connection = await Connection.open(url);
  const startedAtMs = performance.now();
  let sent = 0;
  try {
    for (const request of requests) {
      await connection.send(request);
      const waitMs = startedAtMs + ++sent * intervalMs - performance.now();
      if (waitMs > 0) await sleep(waitMs);
    }
    return sent;
  } finally {
    connection.close();
  }
}

function microsecondsOf(pid: number): number | undefined {
  if (process.platform !== "linux") return undefined;
  // The fields are counted from the process's name, which may hold spaces.
  const [userTicks, systemTicks] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ").slice(11);
  return (Number(userTicks) + Number(systemTicks)) * MICROSECONDS_PER_TICK;
}
