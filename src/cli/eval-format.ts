import { quote } from "../base/errors.js";
import { KEY } from "../eval/document-ids.js";
import type { Estimate } from "../eval/estimate.js";
import type { EvalReport, IndexFacts, Setup, SetupResult } from "../eval/report.js";
import { type Column, formatTable } from "./table.js";
import { countOf, printable } from "./terminal-text.js";

export function modeOf({ mode, reranked }: Setup): string {
  return reranked ? `reranked ${mode}` : mode;
}

export function formatEval({ topK, questions, relevantDocuments, indexes, results }: EvalReport): string {
  const column = (heading: string, cellOf: (result: SetupResult) => string, isNumeric = true): Column[] => [
    { heading, cells: results.map(cellOf), isNumeric },
  ];
  const columns = [
    ...(indexes.length > 1 ? column("index", ({ index }) => index, false) : []),
    ...column("mode", modeOf, false),
    ...column(`nDCG@${topK}`, ({ ndcg }) => formatEstimate(ndcg)),
    ...(results.length > 1 ? column("gap to best", formatGap) : []),
    ...column(`recall@${topK}`, ({ recall }) => formatEstimate(recall)),
    ...column(`MRR@${topK}`, ({ mrr }) => formatEstimate(mrr)),
    ...column("p50 ms", ({ latencyMs }) => latencyMs.median.toFixed(1)),
    ...column("p95 ms", ({ latencyMs }) => latencyMs.p95.toFixed(1)),
  ];
  const notes = [
    `${countOf(questions, "question")}, with ${countOf(relevantDocuments, "relevant document")}.`,
    ...indexes.map(describeIndex),
    ...(questions > 1 ? ["± is the 95% confidence interval."] : []),
    ...(results.some(isWithinNoise) ? ["~ marks a gap that may be chance; more questions would tell."] : []),
  ];
  return `${formatTable(columns, Infinity).text}\n${notes.map((note) => `${printable(note)}\n`).join("")}`;
}

function formatEstimate({ mean, margin }: Estimate): string {
  return mean.toFixed(3) + (margin === undefined ? "" : ` ±${margin.toFixed(3)}`);
}

function formatGap(result: SetupResult): string {
  return result.ndcgGap ? `${isWithinNoise(result) ? "~ " : ""}${formatEstimate(result.ndcgGap)}` : "best";
}

function isWithinNoise({ ndcgGap }: SetupResult): boolean {
  return ndcgGap !== undefined && Math.abs(ndcgGap.mean) <= (ndcgGap.margin ?? Infinity);
}

function describeIndex({ index, model, rows, idField, missing, excluded }: IndexFacts): string {
  const facts = [countOf(rows, "row"), model, `judged by ${idField === KEY ? "key" : quote(idField)}`];
  const lost = missing.length + excluded.length;
  if (lost > 0) facts.push(`${countOf(lost, "relevant document")} out of reach`);
  return `${index}: ${facts.filter(Boolean).join(", ")}.`;
}
