// npm run soak [-- --minutes 20 --indexes 1]: finds what a server can take of a mixed load, and offers it twice that.
import { readFileSync } from "node:fs";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { MIB } from "../../dist/base/bytes.js";
import { serve, workFolder } from "./served.js";
import { slopeOf, Tally } from "./tally.js";
import { type Outcome, Wire } from "./wire.js";
import { type Request, Workload } from "./workload.js";

const OVERLOAD = 2;
const CAPACITY = { clients: 64, warmUpMs: 10_000, measuredMs: 20_000 };
const QUIET_PER_SECOND = 10;
/** Below the server's limit on connections. A request that finds none is a fault. */
const MAX_UNDER_WAY = 4000;
/** Caches and memtables fill at first, so growth is judged on the second half of a run of at least this length. */
const MIN_JUDGED_MINUTES = 10;
const MAX_GROWTH = 0.1;

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "20" }, indexes: { type: "string", default: "1" } },
});
const minutes = wholeNumber("minutes", values.minutes, 24 * 60);
const indexes = wholeNumber("indexes", values.indexes, 100_000);
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = "true";

const folder = await workFolder();
const workload = new Workload(folder, indexes);
const served = await serve(folder);
const wire = new Wire(served.port);
/** Each with how often it came. */
const faults = new Map<string, number>();

console.log(`Filling ${indexes} ${indexes === 1 ? "index" : "indexes"}, a bucket and a table`);
await workload.setUp(served);
const capacity = await measureCapacity();
console.log(
  `Capacity: ${capacity.toFixed(0)} answers a second to ${CAPACITY.clients} clients that each wait for theirs`,
);
console.log(
  `Offering ${(OVERLOAD * capacity).toFixed(0)} requests a second for ${minutes} min, or twice the best minute's answers if that is more\n`,
);
judgeMemory(await overload(capacity));
wire.close();
if (served.isAlive()) await checkWrites();
else fault(`the server ended: ${readFileSync(served.logFile, "utf8").slice(-2000)}`);

for (const [text, count] of faults) console.log(`FAULT, ${count} ${count === 1 ? "time" : "times"}: ${text}`);
if (faults.size === 0) console.log("No fault.");
process.exit(faults.size > 0 ? 1 : 0);

function wholeNumber(name: string, text: string, max: number): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text);
  throw new Error(`--${name} must be a whole number from 1 to ${max}, not ${text}`);
}

function fault(text: string): void {
  const known = faults.has(text) || faults.size < 20 ? text : "others";
  faults.set(known, (faults.get(known) ?? 0) + 1);
}

function note({ kind, settle }: Request, { status, hasRetryAfter, text }: Outcome): boolean {
  const isAnswered = status > 0 && status < 300;
  settle?.(isAnswered);
  if (!isAnswered && !hasRetryAfter) fault(`${kind}: ${status || "unanswered"} ${text.slice(0, 200)}`);
  return isAnswered;
}

async function measureCapacity(): Promise<number> {
  let answers = 0;
  let isOver = false;
  const ask = (): void => {
    const request = workload.next();
    wire.send(request.text, (outcome) => {
      if (note(request, outcome)) answers++;
      if (!isOver && served.isAlive()) ask();
    });
  };
  for (let client = 0; client < CAPACITY.clients; client++) ask();
  await sleep(CAPACITY.warmUpMs);
  const [before, startMs] = [answers, performance.now()];
  await sleep(CAPACITY.measuredMs);
  isOver = true;
  return (1000 * (answers - before)) / (performance.now() - startMs);
}

/** Gives the server's resident bytes, each second. A latency runs from when its request was due. */
async function overload(capacity: number): Promise<number[]> {
  const [total, health, byKind] = [new Tally(), new Tally(), new Map<string, Tally>()];
  let minute = new Tally();
  let perSecond = OVERLOAD * capacity;
  const resident: number[] = [];
  const offer = (request: Request, dueMs: number): void => {
    const ofKind = byKind.get(request.kind) ?? new Tally();
    byKind.set(request.kind, ofKind);
    for (const tally of [total, minute, ofKind]) tally.offered++;
    const settle = (outcome: Outcome): void => {
      note(request, outcome);
      for (const tally of [total, minute, ofKind]) tally.add(outcome, performance.now() - dueMs);
    };
    if (wire.underWay < MAX_UNDER_WAY) wire.send(request.text, settle);
    else settle({ status: 0, hasRetryAfter: false, text: `${MAX_UNDER_WAY} requests were waiting already` });
  };

  printRow(["Minute", ...Tally.COLUMNS, "Resident MiB, mean / max"], true);
  const [startMs, cpuBefore, ownCpuBefore] = [performance.now(), served.cpuSeconds(), process.cpuUsage()];
  for (let [dueMs, sentQuiet] = [startMs, 0]; resident.length < 60 * minutes && served.isAlive(); await sleep(2)) {
    const nowMs = performance.now();
    const seconds = (nowMs - startMs) / 1000;
    for (; dueMs < nowMs; dueMs += 1000 / perSecond) offer(workload.next(), dueMs);
    for (; sentQuiet < seconds * QUIET_PER_SECOND; sentQuiet++) offer(workload.nextQuiet(), performance.now());
    if (seconds < resident.length + 1) continue;
    resident.push(served.memory("VmRSS"));
    checkHealth(health);
    if (resident.length % 60 > 0) continue;
    const last = resident.slice(-60);
    printRow([resident.length / 60, ...minute.cells(), `${mib(meanOf(last))} / ${mib(Math.max(...last))}`]);
    // A server that has warmed up, or has its machine to itself again, can take more than was measured.
    perSecond = Math.max(perSecond, (OVERLOAD * minute.answers.count) / 60);
    minute = new Tally();
  }
  const { user, system } = process.cpuUsage(ownCpuBefore);
  const cores = [served.cpuSeconds() - cpuBefore, (user + system) / 1e6].map((cpu) =>
    (cpu / resident.length).toFixed(2),
  );
  while (
    wire.underWay > 0 ||
    health.offered > health.answers.count + health.failed + health.unanswered + health.refusals.count
  )
    await sleep(50);

  console.log();
  printRow(["Request", ...Tally.COLUMNS], true);
  for (const [kind, tally] of [...byKind].sort(([, a], [, b]) => b.offered - a.offered))
    printRow([kind, ...tally.cells()]);
  printRow(["all", ...total.cells()]);
  printRow(["/healthz, on a new connection", ...health.cells()]);
  console.log(`\nThe server's process kept ${cores[0]} cores busy, and this one ${cores[1]}.`);
  return resident;
}

function checkHealth(tally: Tally): void {
  const startMs = performance.now();
  const settle = (status: number, text: string): void => {
    if (status !== 200) fault(`/healthz: ${status} ${text}`);
    tally.add({ status, hasRetryAfter: false, text }, performance.now() - startMs);
  };
  tally.offered++;
  const options = { agent: false, signal: AbortSignal.timeout(30_000) };
  get(`${served.url}/healthz`, options, (response) => settle(response.resume().statusCode!, "")).on(
    "error",
    ({ message }) => settle(0, message),
  );
}

function judgeMemory(resident: readonly number[]): void {
  const later = resident.slice(resident.length / 2);
  const growth = (slopeOf(later) * later.length) / meanOf(later);
  const verdict = minutes < MIN_JUDGED_MINUTES ? `; it is judged from ${MIN_JUDGED_MINUTES} minutes on` : "";
  console.log(
    `Resident memory peaked at ${mib(served.memory("VmHWM"))} MiB. In the second half it had a slope of ` +
      `${((60 * slopeOf(later)) / MIB).toFixed(1)} MiB a minute, ${(100 * growth).toFixed(1)}% in all${verdict}.`,
  );
  if (!verdict && growth > MAX_GROWTH) fault(`memory grew by more than ${100 * MAX_GROWTH}% in the second half`);
}

/** On a new process, after kill -9, so that only what is in the store counts. */
async function checkWrites(): Promise<void> {
  await served.stop();
  const restarted = await serve(folder);
  const { checked, wrong } = await workload.differences(restarted);
  await restarted.stop();
  console.log(
    `After kill -9 and a restart, ${checked - wrong.length} of ${checked} rows and objects are as last acknowledged.`,
  );
  wrong.forEach((text) => fault(text));
}

function meanOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

function mib(bytes: number): string {
  return (bytes / MIB).toFixed(0);
}

function printRow(cells: readonly (string | number)[], isHead = false): void {
  console.log(`| ${cells.join(" | ")} |${isHead ? `\n|${"---|".repeat(cells.length)}` : ""}`);
}
