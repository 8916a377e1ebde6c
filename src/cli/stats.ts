import { stringifyJson } from "../base/json.js";
import { connected } from "./connect.js";
import { formatStats } from "./format-stats.js";
import type { StatsFlags } from "./stats-flags.js";
import { printable } from "./terminal-text.js";

export function stats(flags: StatsFlags): Promise<void> {
  return connected(flags, async (serac, reporter) => {
    reporter.progress("Measuring");
    const reply = await serac.stats({ ...flags.index, price: flags.price });
    reporter.clear();
    process.stdout.write(flags.json ? `${printable(stringifyJson(reply))}\n` : formatStats(reply));
    reply.warnings?.forEach((warning) => reporter.warn(warning));
  });
}
