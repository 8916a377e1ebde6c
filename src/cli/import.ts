import { join } from "node:path";
import { SeracError } from "../base/errors.js";
import { defaultCacheFolder } from "../engine/open-engine.js";
import { importIndex, type ImportResult } from "../import/import-index.js";
import type { ImportObserver } from "../import/run.js";
import { Source, type SourceName } from "../import/source.js";
import { LocalStore } from "../storage/local-store.js";
import { connected } from "./connect.js";
import { EXIT } from "./failure.js";
import type { ImportFlags } from "./import-command.js";
import { printJson } from "./print-json.js";
import type { Reporter } from "./reporter.js";
import { stopSignal } from "./signals.js";
import { countOf } from "./terminal-text.js";

export function runImport(name: SourceName, flags: ImportFlags): Promise<void> {
  const { index, parallel, restart, text: textField, language, model } = flags;
  return connected(flags, async (serac, reporter) => {
    const signal = stopSignal();
    const source = new Source(name, { endpoint: flags.sourceEndpoint, region: flags.sourceRegion });
    const checkpoints = new LocalStore(join(flags.cacheFolder ?? defaultCacheFolder(), "imports"));
    const observer = new TerminalObserver(reporter);
    const settings = { textField, language, model };
    try {
      const request = { source, serac, index, settings, checkpoints, parallel, restart, observer, signal };
      const result = await importIndex(request);
      reporter.clear();
      printResult(result, flags, observer.warnings);
    } catch (error) {
      if (!signal.aborted) throw observer.hasProgressed ? withAdvice(error) : error;
      reporter.notice("Interrupted. The same command goes on from here.");
      if (flags.json) printJson({ ...index, complete: false, warnings: observer.warnings });
      process.exitCode = EXIT.interrupted;
    } finally {
      source.close();
      await checkpoints.close();
    }
  });
}

class TerminalObserver implements ImportObserver {
  readonly warnings: string[] = [];
  hasProgressed = false;

  constructor(private readonly reporter: Reporter) {}

  readonly notice = (message: string): void => this.reporter.notice(message);

  readonly warn = (message: string): void => {
    this.warnings.push(message);
    this.reporter.warn(message);
  };

  readonly progress: ImportObserver["progress"] = (step, rows, total) => {
    this.hasProgressed = true;
    const detail = total ? `${rows.toLocaleString("en-US")} of about ${countOf(total, "row")}` : countOf(rows, "row");
    this.reporter.advance(step, total ? rows / total : undefined, detail);
  };
}

function withAdvice(cause: unknown): unknown {
  if (!(cause instanceof SeracError) || !["unavailable", "unknown_outcome"].includes(cause.code)) return cause;
  return new SeracError(cause.code, `${cause.message}; the same command goes on from here`, { cause });
}

function printResult({ mismatch, ...result }: ImportResult, { index, json }: ImportFlags, warnings: string[]): void {
  const { copied, resumed, sourceRows, targetRows } = result;
  const earlier = resumed > 0 ? `, after ${resumed.toLocaleString("en-US")} in earlier runs` : "";
  const text =
    `Copied ${countOf(copied, "row")}${earlier}. ` +
    `The source has ${countOf(sourceRows, "row")}, and ${index.bucket}/${index.index} has ${countOf(targetRows, "row")}.`;
  if (json) printJson({ ...index, ...result, complete: !mismatch, warnings });
  else process.stdout.write(`${text}\n`);
  if (mismatch) throw new SeracError("conflict", mismatch);
}
