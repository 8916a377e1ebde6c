import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { parseJson, stringifyJson } from "../../../src/base/json.js";
import { TEST_ENV } from "../../support/env.js";

const PYTHON = fileURLToPath(new URL("../../../.cache/venv/bin/python", import.meta.url));
const SCRIPTS = new URL("../python/", import.meta.url);
const TIMEOUT_MS = 300_000;

/** The packages are installed uncompiled, so without its cache Python would compile them at each start. */
export const PYTHON_ENV = { ...process.env, ...TEST_ENV, PYTHONUTF8: "1", PYTHONDONTWRITEBYTECODE: "" };

export function pythonCommand(script: string): [program: string, args: string[]] {
  if (!existsSync(PYTHON)) throw new Error(`${PYTHON} is missing; run .ci/install-python`);
  return [PYTHON, [fileURLToPath(new URL(script, SCRIPTS))]];
}

/**
 * Runs a script of test/interop/python with `input` as JSON on its stdin, and returns the JSON on its stdout.
 * It does not block, so the script can talk to a server in this process.
 */
export async function runPython<Output>(script: string, input: unknown): Promise<Output> {
  const child = spawn(...pythonCommand(script), {
    env: PYTHON_ENV,
    timeout: TIMEOUT_MS,
  });
  // A script that dies before reading its input is reported below, by its exit status.
  child.stdin.on("error", () => {}).end(stringifyJson(input));
  const [stdout, stderr, [code, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  if (code !== 0) throw new Error(`${script} ended with ${signal ?? `status ${code}`}:\n${stderr}`);
  // The caller knows what its script prints.
  return parseJson(stdout) as Output;
}
