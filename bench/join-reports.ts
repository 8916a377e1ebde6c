import { readFileSync } from "node:fs";
import { z } from "zod";
import { messageOf } from "../dist/base/errors.js";
import { machineLine, runLine } from "../dist/bench/report/format.js";
import type { Report, Section } from "../dist/bench/report/report.js";

const outline = z.object({
  formatVersion: z.literal(1),
  startedAt: z.string(),
  machine: z.object({}),
  sections: z.array(z.object({ id: z.string(), method: z.array(z.string()) })),
});

export function readReport(path: string): Report {
  let content: unknown;
  try {
    content = JSON.parse(readFileSync(path, "utf8"));
  } catch (cause) {
    throw new Error(`cannot read ${path} as JSON: ${messageOf(cause)}`, { cause });
  }
  if (!outline.safeParse(content).success) throw new Error(`${path} is no report.json of format version 1`);
  // Only the benchmark writes a file with that outline.
  return content as Report;
}

/**
 * Under the heading of the first. A later section takes the place of an earlier one with its id, and one from another
 * machine or profile says so.
 */
export function joinReports(first: Report, ...others: Report[]): Report {
  const sections = new Map<string, Section>();
  for (const report of [first, ...others]) {
    const isAlike = report.profile === first.profile && machineLine(report.machine) === machineLine(first.machine);
    const origin = isAlike ? [] : [`From another run. ${runLine(report)}`];
    for (const section of report.sections)
      sections.set(section.id, { ...section, method: [...origin, ...section.method] });
  }
  return { ...first, sections: [...sections.values()] };
}
