import { execFileSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { KIB } from "../../base/bytes.js";

export interface Memory {
  /** Of the whole process. */
  readonly residentBytes: number;
  /** The part of that which is the page cache's copy of the index's files. Known only on Linux. */
  readonly mappedBytes?: number;
}

/** Undefined on Windows. */
export function memoryOf(pid: number, folder: string): Memory | undefined {
  if (process.platform === "win32") return undefined;
  if (process.platform !== "linux")
    return { residentBytes: KIB * Number(execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" })) };

  const inFolder = ` ${realpathSync(folder)}/`;
  let [residentBytes, mappedBytes] = [0, 0];
  for (const mapping of readFileSync(`/proc/${pid}/smaps`, "utf8").split(/^(?=[\da-f]+-)/m)) {
    const bytes = kibField(mapping, "Rss");
    residentBytes += bytes;
    if (mapping.includes(inFolder)) mappedBytes += bytes;
  }
  return { residentBytes, mappedBytes };
}

/** Known only on Linux. */
export function peakBytesOf(pid: number): number | undefined {
  return process.platform === "linux" ? kibField(readFileSync(`/proc/${pid}/status`, "utf8"), "VmHWM") : undefined;
}

function kibField(text: string, name: string): number {
  return KIB * Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(text)?.[1] ?? 0);
}
