import { hasCode, quote } from "../base/errors.js";
import type { Operations, QueryReply, QueryRequest } from "../engine/operations.js";
import { connected } from "./connect.js";
import { formatHits } from "./format-hits.js";
import { formatPlan } from "./format-plan.js";
import { parseLookup } from "./lookup-flag.js";
import { printJson } from "./print-json.js";
import { jsonOf, type QueryFlags } from "./query-flags.js";
import type { Reporter } from "./reporter.js";
import { countOf } from "./terminal-text.js";

const DEFAULT_WIDTH = 120;
const NAMED_FIELDS = 8;

export function query(text: string | undefined, flags: QueryFlags): Promise<void> {
  const request = requestOf(text, flags);
  return connected(flags, async (serac, reporter) => {
    const select = flags.json ? request.select : await withTextField(serac, request);
    const reply = await serac.query({ ...request, select }).catch((error: unknown) => {
      if (hasCode(error, "invalid")) remindOfTypes(request, reporter);
      throw error;
    });
    reporter.clear();
    if (flags.json) printJson(reply);
    else print(request, reply, reporter);
    reply.warnings?.forEach((warning) => reporter.warn(warning));
    if (reply.hits.length > 0) return;
    reporter.notice("No hits.");
    remindOfTypes(request, reporter);
  });
}

function requestOf(text: string | undefined, flags: QueryFlags): QueryRequest {
  const { index, where, param: params, filter, asOf, explain, select } = flags;
  const lookup = flags.lookup?.map(parseLookup);
  const { like, mode, topK, groupBy, maxDistance, rerank, mmr, effort } = flags;
  const search = { text, like, mode, topK, groupBy, maxDistance, rerank, mmr, effort };
  return { ...index, where, params, filter, asOf, explain, select, lookup, ...search };
}

/** The table shows each hit's text, which a reply has only if its field is selected. */
async function withTextField(
  serac: Operations,
  { bucket, index, select }: QueryRequest,
): Promise<string[] | undefined> {
  if (!select) return undefined;
  const { textField } = await serac.status({ bucket, index });
  return [...new Set(select.concat(textField ?? []))];
}

function print({ text, like, select }: QueryRequest, reply: QueryReply, reporter: Reporter): void {
  const { hits, snapshot, tables = {}, plan, nextCursor } = reply;
  const width = process.stdout.columns || Math.floor(Number(process.env.COLUMNS)) || DEFAULT_WIDTH;
  const table = hits.length > 0 ? formatHits(hits, width, select) : undefined;
  process.stdout.write([table?.text, plan && formatPlan(plan, width)].filter(Boolean).join("\n"));

  if (snapshot) reporter.notice(`As of snapshot ${snapshot.id}, made at ${snapshot.timestamp}.`);
  for (const [name, id] of Object.entries(tables))
    reporter.notice(`Read table ${quote(name)} ${id === null ? "before its first snapshot" : `at snapshot ${id}`}.`);
  if (table?.leftOut.length) {
    const { length } = table.leftOut;
    const names = table.leftOut.slice(0, NAMED_FIELDS).map(quote).join(", ") + (length > NAMED_FIELDS ? ", …" : "");
    reporter.notice(`No room for ${countOf(length, "field")} (${names}); choose with --select.`);
  }
  if (nextCursor !== undefined && text === undefined && like === undefined) {
    reporter.notice("More rows may follow; raise --top-k to see them.");
  }
}

/** `--param n=5` is a string, which is a likely cause when a query is refused or finds nothing. */
function remindOfTypes({ params = {} }: QueryRequest, reporter: Reporter): void {
  for (const [name, value] of Object.entries(params)) {
    if (typeof value !== "string" || jsonOf(value) === undefined) continue;
    reporter.notice(`Parameter ${quote(name)} is the string ${quote(value)}; write := in place of = to pass JSON.`);
  }
}
