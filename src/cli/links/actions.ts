import { setTimeout as delay } from "node:timers/promises";
import type { Serac } from "../../client/serac.js";
import type { LinkStatus } from "../../engine/lakehouse/links/operations.js";
import { parseTableSource } from "../../engine/lakehouse/sources/table-source.js";
import { connected } from "../connect.js";
import type { IndexFlags } from "../flags.js";
import { printJson } from "../print-json.js";
import type { Reporter } from "../reporter.js";
import { countOf } from "../terminal-text.js";
import type { LinkFlags, StatusFlags } from "./commands.js";
import { formatStatus } from "./format-status.js";

const PROGRESS_EVERY_MS = 2000;

export async function link(table: string, flags: LinkFlags): Promise<void> {
  const { index, text, vector, model, dimension, metric, language, wait } = flags;
  const source = parseTableSource(table, flags.ref);
  const key = flags.key === false ? [] : flags.key;
  const work = async (serac: Serac, reporter: Reporter): Promise<LinkStatus> => {
    const status = await serac.putLink({ ...index, source, text, vector, key, model, dimension, metric, language });
    if (wait) return syncWithProgress(serac, reporter, flags);
    if (flags.endpoint === undefined)
      reporter.notice('A server on this store fills the index, or "serac link sync" does.');
    return status;
  };
  print(await connected(flags, work, { background: wait }), flags);
}

export async function sync(flags: StatusFlags): Promise<void> {
  const work = (serac: Serac, reporter: Reporter): Promise<LinkStatus> => syncWithProgress(serac, reporter, flags);
  print(await connected(flags, work, { background: true }), flags);
}

export async function showStatus(flags: StatusFlags): Promise<void> {
  print(await connected(flags, (serac) => serac.getLink(flags.index)), flags);
}

export async function unlink(flags: StatusFlags): Promise<void> {
  await connected(flags, (serac) => serac.deleteLink(flags.index));
  if (flags.json) return printJson(flags.index);
  process.stdout.write(`${flags.index.bucket}/${flags.index.index} follows no table now, and keeps its rows.\n`);
}

async function syncWithProgress(
  serac: Serac,
  reporter: Reporter,
  { index, endpoint }: IndexFlags,
): Promise<LinkStatus> {
  const done = new AbortController();
  const showProgress = async (): Promise<void> => {
    for (reporter.progress("Syncing"); ;) {
      await delay(PROGRESS_EVERY_MS, undefined, { signal: done.signal });
      const { rows, lag } = await serac.getLink(index);
      reporter.advance("Syncing", undefined, `${countOf(rows, "row")}, ${countOf(lag?.files ?? 0, "file")} to go`);
    }
  };
  // The sync itself tells what goes wrong.
  const showing = showProgress().catch(() => {});
  const status = await serac.syncLink(index).finally(() => (done.abort(), showing));
  // No server is there to do it later.
  if (endpoint === undefined) await serac.flush(index);
  return status;
}

function print(status: LinkStatus, { json }: StatusFlags): void {
  if (json) printJson(status);
  else process.stdout.write(formatStatus(status));
}
