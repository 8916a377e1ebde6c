import { join } from "node:path";
import { type Collection, readLines } from "./collection.js";
import { findDataset } from "./find-dataset.js";

const FILES = ["corpus.jsonl.gz", "queries.jsonl", "qrels.tsv"];

interface Entry {
  readonly _id: string;
  readonly title?: string;
  readonly text: string;
}

/** BEIR's test split. A document is its title and its abstract, as in the published figures. */
export function loadSciFact(folder?: string): Collection {
  const found = findDataset("scifact", FILES, folder);
  const [corpus = [], claims = [], judgments = []] = FILES.map((file) => readLines(join(found, file)));
  const parse = (line: string): Entry => JSON.parse(line);
  const relevant = new Map<string, Set<string>>();
  for (const [query, key, score] of judgments.slice(1).map((line) => line.split("\t")))
    if (Number(score) > 0) relevant.set(query!, (relevant.get(query!) ?? new Set<string>()).add(key!));
  const queries = claims
    .map(parse)
    .flatMap(({ _id, text }) => (relevant.has(_id) ? { text, relevant: relevant.get(_id)! } : []));
  return {
    name: "SciFact",
    documents: corpus.map(parse).map(({ _id, title = "", text }) => ({ key: _id, text: `${title} ${text}`.trim() })),
    querySets: [{ name: "claims", queries }],
  };
}
