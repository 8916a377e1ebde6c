import { connected } from "./connect.js";
import { formatStats } from "./format-stats.js";
import { printJson } from "./print-json.js";
import type { StatsFlags } from "./stats-flags.js";

export function stats(flags: StatsFlags): Promise<void> {
  return connected(flags, async (serac, reporter) => {
    reporter.progress("Measuring");
    const reply = await serac.stats({ ...flags.index, price: flags.price });
    reporter.clear();
    if (flags.json) printJson(reply);
    else process.stdout.write(formatStats(reply));
    reply.warnings?.forEach((warning) => reporter.warn(warning));
  });
}
