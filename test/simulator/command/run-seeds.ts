import { SIMULATION_NAMES } from "../names.js";
import type { Options } from "./options.js";
import { type Report, SeedProcess, type Task } from "./seed-process.js";

const PROGRESS_MS = 10_000;
const MAX_MESSAGE_LENGTH = 1000;

export interface Surroundings {
  print(line: string): void;
  progress(line: string): void;
  /** Once it is aborted, no further seed begins. */
  readonly signal?: AbortSignal;
  readonly script?: URL;
}

class Totals {
  seeds = 0;
  failed = 0;
  private readonly bySimulation = new Map<string, { seeds: number; cpuMs: number }>();
  private readonly counts = new Map<string, number>();

  add({ simulation }: Task, { failure, counts = {}, cpuMs = 0 }: Report) {
    this.seeds++;
    if (failure !== undefined) this.failed++;
    const before = this.bySimulation.get(simulation) ?? { seeds: 0, cpuMs: 0 };
    this.bySimulation.set(simulation, { seeds: before.seeds + 1, cpuMs: before.cpuMs + cpuMs });
    for (const [what, times] of Object.entries(counts)) this.counts.set(what, (this.counts.get(what) ?? 0) + times);
  }

  lines() {
    const row = (count: number, text: string) => `${String(count).padStart(10)}  ${text}`;
    const byName = <T>(map: Map<string, T>) => [...map].sort(([a], [b]) => a.localeCompare(b, "en"));
    return [
      ...byName(this.counts).map(([what, times]) => row(times, what)),
      "",
      ...byName(this.bySimulation).map(([name, { seeds, cpuMs }]) =>
        row(seeds, `seeds of ${name}, ${(cpuMs / seeds / 1000).toFixed(2)} s of CPU each`),
      ),
    ];
  }
}

/** Goes on after a failure. True if every seed was run, and passed. */
export async function runSeeds(
  { count, first, only, jobs, trace }: Options,
  { print, progress, signal, script }: Surroundings,
) {
  const [totals, beganAtMs] = [new Totals(), Date.now()];
  const elapsedSeconds = () => (Date.now() - beganAtMs) / 1000;
  let next = first;
  const work = async () => {
    const worker = new SeedProcess(script);
    while (next < first + count && !signal?.aborted) {
      const seed = next++;
      const task = { simulation: only ?? SIMULATION_NAMES[seed % SIMULATION_NAMES.length], seed, trace };
      const report = await worker.run(task);
      totals.add(task, report);
      for (const line of linesOf(task, report)) print(line);
    }
    worker.close();
  };
  const ticker = setInterval(() => {
    const { seeds, failed } = totals;
    const left = seeds > 0 ? `, about ${Math.ceil(((elapsedSeconds() / seeds) * (count - seeds)) / 60)} min left` : "";
    progress(`${seeds} of ${count} seeds, ${failed} failed${left}`);
  }, PROGRESS_MS);
  await Promise.all(Array.from({ length: Math.min(jobs, count) }, work)).finally(() => clearInterval(ticker));

  const { seeds, failed } = totals;
  for (const line of totals.lines()) print(line);
  const rest = seeds < count ? `; stopped before seed ${next}` : "";
  print(
    `${seeds - failed} passed and ${failed} failed, from seed ${first}, in ${Math.round(elapsedSeconds())} s${rest}`,
  );
  return seeds === count && failed === 0;
}

function linesOf({ simulation, seed, trace }: Task, { failure, lines = [], fingerprint }: Report) {
  if (failure === undefined) return trace ? [...lines, `fingerprint ${fingerprint}`] : [];
  const message = trace ? failure : failure.slice(0, MAX_MESSAGE_LENGTH);
  return [
    ...lines,
    `FAILED seed ${seed} of ${simulation}: ${message}`,
    `  npm run simulate -- 1 ${seed} ${simulation} --trace`,
  ];
}
