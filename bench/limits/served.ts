// `serac serve` in a process of its own, on a folder of its own, with a small model and no way to download another.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { writeTinyModel } from "../../test/support/tiny-model.js";
import { BENCH_FOLDER } from "../paths.js";

const MAIN = join(BENCH_FOLDER, "../dist/cli/main.js");
const TICKS_PER_SECOND = 100;
/** The operator's own settings must not decide what is measured, nor which store is written to. */
const ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("SERAC_")));

export interface Served {
  readonly url: string;
  readonly port: number;
  readonly logFile: string;
  /** Resident bytes, now or at their peak. */
  memory(kind: "VmRSS" | "VmHWM"): number;
  cpuSeconds(): number;
  isAlive(): boolean;
  /** Resolves to the exit code. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Removed when this process ends. */
export async function workFolder(): Promise<string> {
  if (process.platform !== "linux") throw new Error("this measures memory through /proc, so it needs Linux");
  const folder = mkdtempSync(join(tmpdir(), "serac-limits-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(130));
  await writeTinyModel(join(folder, "model"));
  return folder;
}

/** Runs a command on the folder's store, and gives what it prints as JSON. */
export function runCommand<Output>(folder: string, ...args: string[]): Output {
  const all = [MAIN, ...args, "--store", join(folder, "store"), "--json"];
  return JSON.parse(execFileSync(process.execPath, all, { env: ENV, encoding: "utf8", stdio: "pipe" })) as Output;
}

export async function serve(folder: string, flags: readonly string[] = []): Promise<Served> {
  const [store, cache, model, logFile] = ["store", "cache", "model", "log"].map((name) => join(folder, name));
  const args = ["serve", "--port", "0", "--store", store!, "--cache-folder", cache!, "--model-folder", model!];
  const log = openSync(logFile!, "a");
  const child = spawn(process.execPath, [MAIN, ...args, ...flags], { env: ENV, stdio: ["ignore", "pipe", log] });
  closeSync(log);
  process.prependOnceListener("exit", () => child.kill("SIGKILL"));
  const closed = once(child, "close");
  const [line] = await Promise.race([once(createInterface({ input: child.stdout! }), "line"), closed]);
  const url = /http:\S+/.exec(String(line))?.[0];
  if (!url) throw new Error(`serac serve did not start: ${readFileSync(logFile!, "utf8")}`);
  const isAlive = (): boolean => child.exitCode === null && child.signalCode === null;
  const read = (file: string): string => (isAlive() ? readFileSync(`/proc/${child.pid}/${file}`, "utf8") : "");
  return {
    url,
    port: Number(new URL(url).port),
    logFile: logFile!,
    memory: (kind) => 1024 * Number(new RegExp(`${kind}:\\s*(\\d+)`).exec(read("status"))?.[1]),
    cpuSeconds() {
      const fields = read("stat").replace(/.*\) /s, "").split(" ");
      return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
    },
    isAlive,
    async stop(signal = "SIGKILL") {
      child.kill(signal);
      await closed;
      return child.exitCode;
    },
  };
}

/** For setting up and checking. It tries again after a refusal, and throws on any other failure. */
export function callerOf({ url }: Served, headers: Record<string, string> = {}) {
  return async <Reply = unknown>(method: string, path: string, body?: object): Promise<Reply> => {
    for (let attempt = 1; ; attempt++) {
      const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (response.ok) return (text.startsWith("{") ? JSON.parse(text) : text) as Reply;
      if (!response.headers.has("retry-after") || attempt === 30) throw new Error(`${method} ${path}: ${text}`);
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  };
}
