import type { RecallReply } from "../engine/operations.js";
import { connected } from "./connect.js";
import { printJson } from "./print-json.js";
import type { RecallFlags } from "./recall-flags.js";
import { countOf } from "./terminal-text.js";

export function recall(flags: RecallFlags): Promise<void> {
  const { index, where, param: params, filter, samples, seed, topK, effort } = flags;
  return connected(flags, async (serac, reporter) => {
    reporter.progress("Measuring");
    const reply = await serac.recall({ ...index, where, params, filter, samples, seed, topK, effort });
    reporter.clear();
    if (flags.json) printJson(reply);
    else process.stdout.write(formatRecall(reply));
    reply.warnings?.forEach((warning) => reporter.warn(warning));
  });
}

function formatRecall({ recall, standardError, queries, topK, effort, matchingRows, search }: RecallReply): string {
  const error = standardError === undefined ? "" : ` (standard error ${standardError.toFixed(3)})`;
  const each = (total: number, noun: string): string => countOf(Math.round(total / queries), noun);
  return (
    `Recall@${topK} is ${recall.toFixed(3)}${error} at effort ${effort}, ` +
    `for ${countOf(queries, "sample")} searched among ${countOf(matchingRows, "row")}.\n` +
    `A search scanned ${each(search.scannedRows, "code")}, made ${each(search.hops, "hop")} ` +
    `and read ${each(search.vectorsRead, "stored vector")}, on average.\n`
  );
}
