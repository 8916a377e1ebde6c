// The global setup of the interop tests. Spark's JVM starts only when a test first asks for it.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { TestProject } from "vitest/node";
import { PYTHON_ENV, pythonCommand } from "./python.js";

declare module "vitest" {
  interface ProvidedContext {
    sparkUrl: string;
  }
}

export default async function startSpark(project: TestProject) {
  // A spark_server.py that is already running spares each run the start.
  const running = process.env.SERAC_TEST_SPARK;
  if (running) return project.provide("sparkUrl", running);

  const child = spawn(...pythonCommand("spark_server.py"), {
    env: PYTHON_ENV,
    stdio: ["pipe", "pipe", "ignore"],
  });
  const ended = once(child, "close");
  const port = await Promise.race([
    once(createInterface(child.stdout), "line").then(([line]) => line),
    ended.then(() => undefined),
  ]);
  if (port === undefined) throw new Error("spark_server.py did not start; run it by hand to see why");
  project.provide("sparkUrl", `http://127.0.0.1:${port}`);
  return async () => {
    child.stdin.end();
    await ended;
  };
}
