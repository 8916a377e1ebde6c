// A process that runs the seeds which it is sent, one at a time.
import { inspect } from "node:util";
import { simulate } from "../simulations.js";
import type { Report, Task } from "./seed-process.js";

process.on("message", (task: Task) => void run(task).then((report) => process.send!(report)));
// A signal to the whole group reaches the parent too, which decides.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});
process.on("disconnect", () => process.exit());

async function run({ simulation, seed, trace }: Task): Promise<Report> {
  const lines: string[] = [];
  const began = process.cpuUsage();
  const result = await simulate(simulation, seed, trace ? { onTrace: (line) => lines.push(line) } : {}).catch(
    (error: unknown) => ({ failure: trace || !(error instanceof Error) ? inspect(error) : error.message }),
  );
  const { user, system } = process.cpuUsage(began);
  return { ...result, lines, cpuMs: (user + system) / 1000, residentBytes: process.memoryUsage.rss() };
}
