import { resolve } from "node:path";
import { toMarkdown } from "../bench/report/markdown.js";
import { runBench } from "../bench/run-bench.js";
import { defaultCacheFolder } from "../engine/open-engine.js";
import type { BenchFlags } from "./bench-flags.js";
import { EXIT } from "./failure.js";
import { printJson } from "./print-json.js";
import { Reporter } from "./reporter.js";
import { stopSignal } from "./signals.js";
import { printable } from "./terminal-text.js";

export async function bench(path: string | undefined, flags: BenchFlags): Promise<void> {
  const { queries: queriesPath, column, metric, rows, profile, peers = [], endpoint = [], region } = flags;
  // A terminal that closes must not leave a bucket behind.
  const [reporter, signal] = [new Reporter(), stopSignal("SIGHUP")];
  signal.addEventListener("abort", () => reporter.notice("Stopping, and removing what was written"));
  try {
    const { report, json, html } = await runBench({
      data: path === undefined ? undefined : { path, queriesPath, column, metric },
      rows,
      profile,
      peers,
      endpoints: endpoint,
      region,
      out: resolve(flags.out),
      cacheFolder: resolve(flags.cacheFolder ?? defaultCacheFolder()),
      signal,
      onProgress(message) {
        reporter.notice(message);
        reporter.progress("Running");
      },
    });
    reporter.clear();
    if (flags.json) printJson(report);
    else process.stdout.write(`${toMarkdown(report).split("\n").map(printable).join("\n")}\n`);
    reporter.notice(`Wrote ${html} and ${json}`);
  } catch (error) {
    reporter.clear();
    if (!signal.aborted) throw error;
    // Reading or brute force may still be going on.
    process.exit(EXIT.interrupted);
  }
}
