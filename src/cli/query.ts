import { type Json, stringifyJson } from "../base/json.js";
import { connected } from "./connect.js";
import type { IndexFlags } from "./flags.js";
import { formatHits } from "./format-hits.js";
import { printable } from "./terminal-text.js";

export interface QueryFlags extends IndexFlags {
  readonly filter?: Json;
  readonly topK: number;
  readonly json?: boolean;
}

const MAX_COLUMNS = 120;

export async function query(text: string, flags: QueryFlags): Promise<void> {
  const { index, filter, topK, json } = flags;
  const reply = await connected(flags, async (serac, reporter) => {
    const reply = await serac.query({ ...index, text, filter, topK });
    reply.warnings?.forEach((warning) => reporter.warn(warning));
    if (reply.hits.length === 0) {
      reporter.notice(filter === undefined ? "No hits: the index is empty." : "No hits: no row passes the filter.");
    }
    return reply;
  });
  const columns = Math.min(process.stdout.columns || MAX_COLUMNS, MAX_COLUMNS);
  process.stdout.write(json ? `${printable(stringifyJson(reply))}\n` : formatHits(reply.hits, columns));
}
