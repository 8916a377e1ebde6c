import { acceptLoss, type Loss } from "../admin/verify/accept-loss.js";
import type { Finding } from "../admin/verify/findings.js";
import { type VerifyReport, verifyStore } from "../admin/verify/verify-store.js";
import { quote, SeracError } from "../base/errors.js";
import { sizeText } from "../base/size-text.js";
import { openEngine } from "../engine/open-engine.js";
import { refuseNonStore } from "../storage/store-marker.js";
import { engineOptionsOf } from "./engine-options.js";
import { printJson } from "./print-json.js";
import { Reporter } from "./reporter.js";
import { countOf, printable } from "./terminal-text.js";
import type { VerifyFlags } from "./verify-command.js";

const EXIT_DAMAGED = { derived: 3, data: 4 } as const;
const OWN_PREFIXES = ["vectors/", "objects/", "tables/", "access/", "witnesses/"];

export async function verify(flags: VerifyFlags): Promise<void> {
  const { index, bucket, quick, repair, json } = flags;
  const reporter = new Reporter();
  const engine = await openEngine({
    ...engineOptionsOf(flags, reporter),
    // Only a repair has any use for the disk cache.
    ...(!repair && { diskCacheBytes: 0 }),
    background: false,
    defersProbe: true,
  });
  let exitCode = 0;
  try {
    const { store } = engine.parts.vectors;
    await refuseNonStore(store);
    const pages = await Promise.all(OWN_PREFIXES.map((prefix) => store.list(prefix, { limit: 1 })));
    // A mistyped folder must not pass for a sound store.
    if (pages.every(({ objects }) => objects.length === 0))
      throw new SeracError("not_found", `there is no Serac data in ${quote(flags.store)}; check --store`);
    const losses: Loss[] = [];
    for (const key of new Set(flags.acceptLoss)) {
      const loss = await acceptLoss(engine, key);
      losses.push(loss);
      const entries = loss.entries === 1 ? "1 log entry" : `${loss.entries} log entries`;
      reporter.warn(`gave up ${entries} of ${loss.of}, beginning with "${key}": ${loss.effect}`);
    }
    const report = await verifyStore(engine, {
      ...{ index, bucket, quick, repair },
      onProgress: ({ subject, objects, bytes }) =>
        reporter.advance("Verifying", undefined, `${countOf(objects, "object")}, ${sizeText(bytes)}; ${subject}`),
      onFinding(finding, isRepaired) {
        if (!isRepaired) exitCode = Math.max(exitCode, EXIT_DAMAGED[finding.role]);
        if (json) return;
        reporter.clear();
        print(linesOf(finding, isRepaired));
      },
    });
    reporter.clear();
    for (const failure of report.repairFailures) reporter.warn(`a repair failed: ${failure}`);
    if (json) printJson({ ...report, losses });
    else print(summaryOf(report, flags));
  } finally {
    reporter.clear();
    await engine.close();
  }
  process.exitCode = exitCode;
}

function print(lines: readonly string[]): void {
  process.stdout.write(`${lines.map(printable).join("\n")}\n`);
}

function linesOf({ kind, role, of, problem, effect, advice }: Finding, isRepaired: boolean): string[] {
  if (isRepaired) return [`Repaired: ${kind} of ${of}`, `  ${problem}`, ""];
  return [`Damaged: ${kind} of ${of} (${role})`, `  ${problem}`, `  Effect: ${effect}`, `  To do:  ${advice}`, ""];
}

function summaryOf(report: VerifyReport, { quick }: VerifyFlags): string[] {
  const { objects, bytes, damaged, repaired, droppedCacheBlocks, unsealedFiles, unreachableFiles } = report;
  const verdict = damaged === 0 ? "no damage" : `${countOf(damaged, "object")} damaged`;
  return [
    `Checked ${countOf(objects, "object")}${quick ? ", large ones by size alone" : ` and read ${sizeText(bytes)}`}: ${repaired.length > 0 ? `${repaired.length} repaired, and then ` : ""}${verdict}.`,
    droppedCacheBlocks > 0 && `Dropped ${countOf(droppedCacheBlocks, "block")} from the disk cache.`,
    unsealedFiles > 0 &&
      `Other engines wrote ${countOf(unsealedFiles, "data file")}, in which not all damage would show.`,
    unreachableFiles > 0 &&
      `Not checked: ${countOf(unreachableFiles, "file")} of tables outside the store; give --allow-location.`,
  ].filter((line) => line !== false);
}
