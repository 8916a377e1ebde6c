import { z } from "zod";
import { stringifyJson } from "../../base/json.js";
import type { Hit } from "../../query/search.js";
import { LIMITS } from "../../vectors/limits.js";
import type { PageRequest } from "../../vectors/list-rows.js";
import type { Row } from "../../vectors/row.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { jsonObject, list, optional, wholeNumber } from "../aws-json/members.js";
import { positionOf, tokenOf } from "../aws-json/page-tokens.js";
import { type Guarded, guarded } from "./guarded.js";
import { API_LIMITS, DEFAULT_PAGE_SIZE } from "./limits.js";
import { indexMode, vectorData } from "./members.js";
import { indexMembers, indexOf } from "./names.js";
import { queryTexts } from "./text-search.js";

const flag = optional(z.boolean());
const projectionMembers = { returnData: flag, returnMetadata: flag };
const row = z.object({ key: z.string(), data: vectorData, metadata: optional(jsonObject) });

const listMembers = {
  ...indexMembers,
  ...projectionMembers,
  maxResults: optional(wholeNumber(1, LIMITS.rowsPerPage)),
  nextToken: optional(z.string()),
  segmentCount: optional(wholeNumber(1, API_LIMITS.listSegments)),
  segmentIndex: optional(wholeNumber(0, API_LIMITS.listSegments - 1)),
};

const queryMembers = {
  ...indexMembers,
  topK: wholeNumber(1, LIMITS.topK),
  queryVector: optional(vectorData),
  filter: optional(jsonObject),
  returnMetadata: flag,
  returnDistance: flag,
  nextToken: optional(z.string()),
  queryTexts,
  returnScores: flag,
  // It changes nothing: filters apply first in either mode.
  queryMode: optional(indexMode),
};

export const vectorOperations: Record<string, Guarded> = {
  PutVectors: guarded(
    "s3vectors:PutVectors",
    { ...indexMembers, vectors: list(row, 1, LIMITS.rowsPerWrite) },
    indexOf,
    (name, input, { engine }) =>
      engine.put(
        name,
        input.vectors.map(({ key, data, metadata }) => ({ key, vector: data.float32, metadata })),
      ),
  ),

  DeleteVectors: guarded(
    "s3vectors:DeleteVectors",
    { ...indexMembers, keys: list(z.string(), 1, LIMITS.rowsPerWrite) },
    indexOf,
    (name, input, { engine }) => engine.delete(name, input.keys),
  ),

  GetVectors: guarded(
    "s3vectors:GetVectors",
    { ...indexMembers, ...projectionMembers, keys: list(z.string(), 1, LIMITS.keysPerGet) },
    indexOf,
    async (name, input, { engine }) => {
      const { keys, returnData: vector, returnMetadata: metadata } = input;
      return rowsJson(await engine.get(name, keys, { vector, metadata }));
    },
  ),

  ListVectors: guarded("s3vectors:ListVectors", listMembers, indexOf, async (name, input, { engine }) => {
    const { maxResults: limit = DEFAULT_PAGE_SIZE, returnData: vector, returnMetadata: metadata } = input;
    const part = partOf(input.segmentCount, input.segmentIndex);
    const listing = ["vectors", name.bucket, name.index, part?.count, part?.index];
    const after = positionOf(listing, input.nextToken);
    const { rows, truncated } = await engine.list(name, { after, limit, part, vector, metadata });
    return rowsJson(rows, truncated ? tokenOf(listing, rows.at(-1)?.key) : undefined);
  }),

  QueryVectors: guarded("s3vectors:QueryVectors", queryMembers, indexOf, async (name, input, { engine }) => {
    const { topK, queryVector, queryTexts, filter, returnMetadata, returnDistance, returnScores } = input;
    const keywords = queryTexts.length > 0 ? queryTexts : undefined;
    if (!queryVector && !keywords) refuseField("/queryVector", "is missing; give it, queryTexts, or both");
    if (input.nextToken)
      refuseField("/nextToken", "did not come from Serac, which gives all of a query's hits at once");
    const { hits, definition } = await engine.search(name, {
      vector: queryVector?.float32,
      keywords,
      fusion: queryVector && keywords && { method: "ranks" },
      topK,
      filter,
      returnMetadata,
    });
    const vectors = hits.map((hit) => ({
      key: hit.key,
      distance: returnDistance ? distanceOf(hit) : undefined,
      scores: returnScores && keywords ? scoresOf(hit, keywords) : undefined,
      metadata: hit.metadata,
    }));
    return { vectors, distanceMetric: definition.metric };
  }),
};

function partOf(count: number | undefined, index: number | undefined): PageRequest["part"] {
  if (count === undefined && index === undefined) return undefined;
  if (count === undefined) refuseField("/segmentCount", "is missing; segmentIndex needs it");
  if (index === undefined) refuseField("/segmentIndex", "is missing; segmentCount needs it");
  if (index >= count) refuseField("/segmentIndex", `must be below segmentCount, which is ${count}, not ${index}`);
  return { count, index };
}

/** A distance between huge vectors can overflow. JSON would write null; this protocol writes the value's name. */
function distanceOf({ distance }: Hit): number | string | undefined {
  return distance === undefined || Number.isFinite(distance) ? distance : String(distance);
}

/** A BM25 score is given for each key that the hit matched. A hit with a distance is of a hybrid search. */
function scoresOf(hit: Hit, keywords: readonly { field: string }[]): object {
  const bm25Scores = keywords
    .map(({ field }, at) => ({ metadataKey: field, score: hit.keywordScores?.[at] ?? 0 }))
    .filter(({ score }) => score > 0);
  return hit.distance === undefined
    ? { bm25Scores }
    : { fused: hit.score, bm25Scores, vectorDistance: distanceOf(hit) };
}

/**
 * Each float is written as the double that equals it, so it reads back exactly at either width. The floats are written
 * apart from the metadata, where one 64-bit integer would put them all on `stringifyJson`'s slow path.
 */
function rowsJson(rows: readonly Row[], nextToken?: string): string {
  const floats: number[] = [];
  const items = rows.map(({ key, vector, metadata }) => {
    let json = `{"key":${JSON.stringify(key)}`;
    if (vector) {
      for (let i = 0; i < vector.length; i++) floats[i] = vector[i]!;
      json += `,"data":{"float32":${floatsJson(floats)}}`;
    }
    return metadata ? `${json},"metadata":${stringifyJson(metadata)}}` : `${json}}`;
  });
  return `{"vectors":[${items.join()}]${nextToken ? `,"nextToken":"${nextToken}"` : ""}}`;
}

/** `JSON.stringify` drops the sign of a negative zero. */
function floatsJson(floats: readonly number[]): string {
  if (!floats.includes(0)) return JSON.stringify(floats);
  return `[${floats.map((value) => (Object.is(value, -0) ? "-0.0" : value)).join()}]`;
}
