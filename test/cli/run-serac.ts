import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export interface RunOptions {
  readonly cwd: string;
  readonly env?: Record<string, string>;
  /** In dist/cli. */
  readonly script?: string;
}

export function start(args: string[], { cwd, env, script = "main.js" }: RunOptions) {
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("SERAC_"));
  const child = spawn(process.execPath, [join(ROOT, "dist/cli", script), ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), ...env },
  });
  onTestFinished(() => void child.kill("SIGKILL"));
  return { child, stderr: text(child.stderr), code: once(child, "close").then(([code]) => code) };
}

/** Runs the built command to its end. */
export async function runSerac(args: string[], options: RunOptions) {
  const { child, stderr, code } = start(args, options);
  return { stdout: await text(child.stdout), stderr: await stderr, code: await code };
}

/** Starts `serac serve` on a free port. */
export async function serveSerac(options: RunOptions) {
  const { child, stderr, code } = start(["serve", "--port", "0"], options);
  for await (const line of createInterface(child.stdout)) {
    child.stdout.resume();
    const stop = (signal: NodeJS.Signals) => (child.kill(signal), code);
    return { line, url: line.slice(line.indexOf("http")), stop, stderr };
  }
  throw new Error(`serac serve ended: ${await stderr}`);
}
