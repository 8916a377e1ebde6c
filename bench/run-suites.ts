import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { loadavg } from "node:os";
import { join } from "node:path";
import { messageOf } from "../dist/base/errors.js";
import { sectionToMarkdown, summaryToMarkdown } from "../dist/bench/report/markdown.js";
import type { Section } from "../dist/bench/report/report.js";
import { verdict } from "../dist/bench/report/spread.js";
import { newReport, writeReport } from "../dist/bench/report/write-report.js";
import { OUTPUT_FOLDER } from "./paths.js";
import type { Flags, Suite } from "./suite.js";

function progress(message: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${message}`);
}

/** The report is written after each suite, and one that fails does not stop the next. False if any failed. */
export async function runSuites(suites: ReadonlyMap<string, Suite>, flags: Flags, folder: string): Promise<boolean> {
  let report = newReport(flags.profile);
  let isWhole = true;
  progress(`The load average is ${loadavg()[0]!.toFixed(2)}; other work on the machine makes the times unreliable`);
  for (const [name, suite] of suites) {
    progress(`Running ${name}`);
    const sections = await runInScratch(suite, flags).catch((error: unknown) => {
      console.error(`The ${name} suite failed:`, error);
      isWhole = false;
      return [failure(name, error)];
    });
    report = { ...report, sections: [...report.sections, ...sections] };
    const { html } = await writeReport(report, folder);
    for (const section of sections) console.log(`${sectionToMarkdown(section)}\n`);
    progress(`Wrote ${html}`);
  }
  console.log(summaryToMarkdown(report));
  return isWhole;
}

async function runInScratch(suite: Suite, flags: Flags): Promise<Section[]> {
  // Not the system's temporary folder, which may be in RAM, where a durable write costs nothing.
  mkdirSync(OUTPUT_FOLDER, { recursive: true });
  const scratch = mkdtempSync(join(OUTPUT_FOLDER, "run-"));
  const cleanUp = (): void => rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
  process.once("exit", cleanUp);
  try {
    return await suite({ ...flags, scratch, onProgress: progress });
  } finally {
    process.off("exit", cleanUp);
    cleanUp();
  }
}

/** So that a page never looks complete when it is not. */
function failure(name: string, error: unknown): Section {
  return {
    id: `${name}-failed`,
    title: `The ${name} suite failed`,
    method: [messageOf(error)],
    charts: [],
    tables: [],
    verdicts: [verdict(`The targets of the ${name} suite`, undefined, () => false)],
    data: null,
  };
}
