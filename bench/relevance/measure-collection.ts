import { mean } from "../../dist/bench/report/spread.js";
import type { QueryRequest } from "../../dist/engine/operations.js";
import { Service } from "../../dist/engine/service.js";
import { DEFAULT_MODEL } from "../../dist/models/models.js";
import { type Collection, type Document, spaced } from "../datasets/collection.js";
import { embedPassages } from "../datasets/embeddings.js";
import { inBatches, NAME, openNodeWithModels } from "../node.js";
import type { SuiteContext } from "../suite.js";
import { plantIdentifiers } from "./identifiers.js";
import { scoreQueries } from "./ndcg.js";

/** The reranker takes seconds a query, so it gets only so many of each set. */
const RERANKED_QUERIES = 30;

const WAYS = {
  keyword: { mode: "keyword" },
  vector: { mode: "vector" },
  hybrid: {},
  ranks: { fusion: { method: "ranks" } },
} satisfies Record<string, Partial<QueryRequest>>;

export type Way = keyof typeof WAYS;
// Object.keys forgets which keys there are.
export const WAY_NAMES = Object.keys(WAYS) as Way[];

export interface SetScores {
  readonly name: string;
  /** The nDCG@10 of each query. */
  readonly scores: Record<Way, number[]>;
}

export interface CollectionScores {
  readonly name: string;
  readonly documents: number;
  readonly sets: readonly (SetScores & { reranked: { queries: number; before: number; after: number } })[];
  /** Each of these queries has one relevant row, so it scores 1 only if that row is first. */
  readonly identifiers: readonly SetScores[];
}

export async function measureCollection(
  folder: string,
  collection: Collection,
  { queries: most = Infinity, onProgress }: SuiteContext,
): Promise<CollectionScores> {
  const engine = await openNodeWithModels(folder);
  const service = new Service(engine);
  const add = async (documents: readonly Document[]): Promise<void> => {
    const texts = documents.map(({ text }) => text);
    const vectors = await embedPassages(engine.models.embedder(DEFAULT_MODEL), texts);
    for (const rows of inBatches(documents.map((document, i) => ({ ...document, vector: vectors[i]! }))))
      await service.upsert({ ...NAME, rows });
    await service.optimize(NAME);
  };
  const scoreSet = async ({ name, queries }: Collection["querySets"][number]): Promise<SetScores> => {
    onProgress(`${collection.name}: ${name}`);
    const scores: SetScores["scores"] = { keyword: [], vector: [], hybrid: [], ranks: [] };
    for (const way of WAY_NAMES) scores[way] = await scoreQueries(service, { ...NAME, ...WAYS[way] }, queries);
    return { name, scores };
  };
  try {
    onProgress(`Indexing ${collection.name}; the first time, embedding it takes minutes`);
    await service.createIndex(NAME);
    await add(collection.documents);
    const sets = [];
    for (const { name, queries: all } of collection.querySets) {
      const queries = spaced(all, most);
      const set = await scoreSet({ name, queries });
      const few = spaced(queries, RERANKED_QUERIES);
      const before = mean(spaced(set.scores.hybrid, RERANKED_QUERIES));
      const after = mean(await scoreQueries(service, { ...NAME, rerank: true }, few));
      sets.push({ ...set, reranked: { queries: few.length, before, after } });
    }

    const planted = plantIdentifiers(collection);
    await add(planted.documents);
    const identifiers = [];
    for (const { name, queries } of planted.querySets)
      identifiers.push(await scoreSet({ name, queries: spaced(queries, most) }));
    return { name: collection.name, documents: collection.documents.length, sets, identifiers };
  } finally {
    await engine.close();
  }
}
