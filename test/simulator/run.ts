// npm run simulate -- --help
import { CommanderError } from "commander";
import { parseOptions } from "./command/options.js";
import { runSeeds } from "./command/run-seeds.js";

const stop = new AbortController();
const [IMPATIENT_MS, INTERRUPTED] = [1000, 130];
let stoppedAtMs: number | undefined;
// The seeds under way end, and the totals are printed. One Ctrl-C may arrive twice, since npm passes it on.
for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => {
    if (Date.now() - (stoppedAtMs ??= Date.now()) > IMPATIENT_MS) process.exit(INTERRUPTED);
    stop.abort();
  });
}

try {
  const options = parseOptions(process.argv.slice(2));
  const hasPassed = await runSeeds(options, { print: console.log, progress: console.error, signal: stop.signal });
  process.exitCode = hasPassed ? 0 : 1;
} catch (error) {
  if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error.exitCode === 0 ? 0 : 2;
}
