import type { Serac } from "../../client/serac.js";
import type { TableRequest, WriteReply } from "../../engine/lakehouse/tables/requests.js";
import { connected } from "../connect.js";
import { printJson } from "../print-json.js";
import type { Reporter } from "../reporter.js";
import { printable } from "../terminal-text.js";
import type { TableFlags } from "./table-flags.js";

const DEFAULT_WIDTH = 120;

export function screenWidth(): number {
  return process.stdout.columns || Math.floor(Number(process.env.COLUMNS)) || DEFAULT_WIDTH;
}

export function nameOf({ bucket, table }: TableRequest): string {
  return `${bucket}/${table}`;
}

/** Each is one line, whatever text of a user's it holds. */
export function lines(...texts: readonly string[]): string {
  return texts.map((text) => `${printable(text)}\n`).join("");
}

/** Prints the reply as JSON or as `format` words it, and then its warnings. */
export function printReply<Reply>(
  reply: Reply,
  { json }: TableFlags,
  reporter: Reporter,
  format: (reply: Reply) => string,
): void {
  reporter.clear();
  if (json) printJson(reply ?? {});
  else process.stdout.write(format(reply));
  // Any reply that has warnings has them in this form.
  (reply as WriteReply | undefined)?.warnings?.forEach((warning) => reporter.warn(warning));
}

/** A command that is one operation. */
export function runAndPrint<Reply>(
  run: (serac: Serac) => Promise<Reply>,
  flags: TableFlags,
  format: (reply: Reply) => string,
): Promise<void> {
  return connected(flags, async (serac, reporter) => printReply(await run(serac), flags, reporter, format));
}
