import { stringifyJson } from "../base/json.js";
import { printable } from "./terminal-text.js";

/** What `--json` prints: one value on one line, with its integers exact. */
export function printJson(value: unknown): void {
  process.stdout.write(`${printable(stringifyJson(value))}\n`);
}
