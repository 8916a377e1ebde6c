import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

const SCRIPT = fileURLToPath(new URL("child-process.ts", import.meta.url));

/** Starts a process that plays one of the roles in child-process.ts, and waits for its first message. */
export async function startChild(role: string, folder: string): Promise<ChildProcess> {
  const child = fork(SCRIPT, [role, folder], { execArgv: ["--import", "tsx"] });
  onTestFinished(() => kill(child));
  await nextMessage(child);
  return child;
}

export function nextMessage(child: ChildProcess): Promise<unknown> {
  return new Promise((resolve, reject) => {
    child.once("message", resolve);
    child.once("close", (code) => reject(new Error(`the child ended with code ${code}`)));
  });
}

export async function kill(child: ChildProcess): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  const exited = once(child, "exit");
  child.kill("SIGKILL");
  await exited;
}
