import { availableParallelism, cpus, totalmem } from "node:os";
import { join } from "node:path";
import { kernelSet } from "../../kernels/kernel-set.js";
import { writeWhole } from "../data/vector-file.js";
import type { Profile, Report } from "./report.js";

/** A report on this machine, started now, with no sections yet. */
export function newReport(profile: Profile): Report {
  const machine = {
    processor: cpus()[0]?.model.trim() ?? "an unknown processor",
    cores: availableParallelism(),
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Infinity),
    system: `${process.platform} ${process.arch}`,
    node: process.versions.node,
    kernels: kernelSet(),
  };
  return { formatVersion: 1, startedAt: new Date().toISOString(), profile, machine, sections: [] };
}

/** Writes report.json, report.html, and a file of SVG for each chart. It may be called again as sections are added. */
export async function writeReport(report: Report, folder: string): Promise<{ json: string; html: string }> {
  const [json, html] = [join(folder, "report.json"), join(folder, "report.html")];
  // First, so that the measurements outlast a failure to draw them.
  await writeWhole(json, `${JSON.stringify(report, null, 2)}\n`);
  const [{ toHtml }, { toSvg }] = await Promise.all([import("./html.js"), import("./chart-svg.js")]);
  await writeWhole(html, toHtml(report));
  for (const { id, title, charts } of report.sections) {
    for (const chart of charts) {
      const name = `${id}-${chart.id}`.replace(/[^\w.-]+/g, "-");
      await writeWhole(join(folder, `${name}.svg`), toSvg(chart, title));
    }
  }
  return { json, html };
}
