// Reads, each beside the test of its answer against the model's rows.
import { isDeepStrictEqual } from "node:util";
import type { Random } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { Hit, SearchRequest } from "../../../src/query/search.js";
import { scoreText } from "../../../src/text/bm25.js";
import type { AsOf, SnapshotInfo } from "../../../src/vectors/history/snapshots.js";
import { analyseRows } from "../../../src/vectors/text-postings.js";
import { exactDistance } from "../../support/brute-force.js";
import { pick } from "../draw.js";
import { NAME } from "./model.js";
import { EVERY_ROW, type ModelRow, type Rows, select, someCondition, someText, someVector } from "./rows.js";

export interface Answer {
  /** The request and the reply, for a message. */
  readonly shown: unknown;
  readonly snapshot?: SnapshotInfo;
  /** Of a search's page. */
  readonly keys?: readonly string[];
  isRightFor(rows: Rows): boolean | Promise<boolean>;
  /** Asks for the next page. That answer is right only if it is so together with the pages before it. */
  readonly next?: Question;
}

export type Question = (engine: Engine, asOf?: AsOf) => Promise<Answer>;

/** Every hit that a search should find in the end, best first. */
type Ranking = (rows: Rows) => Hit[] | Promise<Hit[]>;

const TEXT = { field: "text", language: "english" } as const;

const inKeyOrder = (rows: readonly ModelRow[]) => rows.toSorted((a, b) => (a.key < b.key ? -1 : 1));
const hitOf = ({ key, metadata }: ModelRow) => ({ key, metadata });
const conditionOrAll = (random: Random) => (random() < 0.25 ? EVERY_ROW : someCondition(random));

export function nearest(random: Random, topK: number): Question {
  const [condition, vector] = [conditionOrAll(random), someVector(random)];
  // At the highest effort every plan must be exact. At the default it may miss a row, but never the count.
  const [plan, effort] = [pick(random, [undefined, "exact", "scan", "graph"] as const), pick(random, [1, 1000])];
  const ranking = (rows: Rows) =>
    select(rows, condition)
      .map((row) => ({ ...hitOf(row), distance: exactDistance("euclidean", vector, row.vector) }))
      .sort((a, b) => a.distance - b.distance);
  const isInPlace = (hit: Hit, best: Hit) => effort === 1 || hit.distance === best.distance;
  return searching({ ...condition.selector, vector, topK, plan, effort }, ranking, isInPlace);
}

/** The reference is one fresh index of all the rows. */
export function keywords(random: Random, topK: number): Question {
  const [condition, text] = [conditionOrAll(random), someText(random, 3)];
  const ranking = async (state: Rows) => {
    const rows = inKeyOrder([...state.values()]);
    const index = await analyseRows(rows.length, [rows.map((row) => row.metadata)], TEXT);
    const scores = await scoreText(text, TEXT.language, [{ index, live: undefined }]);
    return rows
      .map((row, i) => ({ ...hitOf(row), score: scores.scoreOf(0, i), keywordScores: [scores.scoreOf(0, i)] }))
      .filter(({ score, metadata }) => score > 0 && condition.passes(metadata))
      .sort((a, b) => b.score - a.score);
  };
  return searching({ ...condition.selector, keywords: [{ ...TEXT, text }], topK }, ranking);
}

export function listing(random: Random, topK: number): Question {
  const condition = conditionOrAll(random);
  const ranking = (rows: Rows) =>
    inKeyOrder(select(rows, condition)).map((row) => ({ ...hitOf(row), vector: Float32Array.from(row.vector) }));
  return searching({ ...condition.selector, topK, returnVectors: true }, ranking);
}

function searching(
  request: SearchRequest,
  ranking: Ranking,
  isInPlace = (hit: Hit, best: Hit) => hit.key === best.key,
): Question {
  const page =
    (before: readonly Hit[], cursor?: string): Question =>
    async (engine, asOf) => {
      const paging = { request: 0, cursor };
      const reply = await engine.search(NAME, { ...request, asOf, returnMetadata: true, paging });
      const { snapshot, nextCursor } = reply;
      const hits = [...before, ...reply.hits];
      const isRightFor = async (rows: Rows) => {
        const best = await ranking(rows);
        const left = new Map(best.map((hit) => [hit.key, hit]));
        const isTrue = (hit: Hit, rank: number) =>
          isDeepStrictEqual(hit, left.get(hit.key)) && left.delete(hit.key) && isInPlace(hit, best[rank]);
        return hits.every(isTrue) && (nextCursor ? reply.hits.length === request.topK : left.size === 0);
      };
      const shown = { request, hitsBefore: before.length, hits: reply.hits };
      const keys = reply.hits.map(({ key }) => key);
      return { shown, snapshot, keys, isRightFor, next: nextCursor ? page(hits, nextCursor) : undefined };
    };
  return page([]);
}

export function counting(random: Random): Question {
  const condition = someCondition(random);
  const fields = ["colour", pick(random, ["size", "day"] as const)] as const;
  return async (engine, asOf) => {
    const { count, facets, snapshot } = await engine.count({ ...NAME, ...condition.selector, facets: fields, asOf });
    const isRightFor = (state: Rows) => {
      const rows = select(state, condition);
      return isDeepStrictEqual([count, facets], [rows.length, fields.map((field) => facetOf(rows, field))]);
    };
    return { shown: { ...condition.selector, count, facets }, snapshot, isRightFor };
  };
}

function facetOf(rows: readonly ModelRow[], field: keyof ModelRow["metadata"]) {
  const present = rows.flatMap(({ metadata }) => metadata[field] ?? []);
  const values = [...new Set(present)]
    .map((value) => ({ value, count: present.filter((each) => each === value).length }))
    .sort((a, b) => b.count - a.count || (a.value < b.value ? -1 : 1));
  return { field, values, distinct: values.length, missing: rows.length - present.length };
}
