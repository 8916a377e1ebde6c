import { z } from "zod";
import { stringifyJson } from "../../base/json.js";
import type { Hit } from "../../query/search.js";
import { LIMITS } from "../../vectors/limits.js";
import type { PageRequest } from "../../vectors/read-rows.js";
import type { Row } from "../../vectors/row.js";
import { refuseField } from "./errors.js";
import { API_LIMITS, DEFAULT_PAGE_SIZE } from "./limits.js";
import { indexMode, jsonObject, list, optional, vectorData, wholeNumber } from "./members.js";
import { indexMembers, indexOf } from "./names.js";
import { type Operation, operation } from "./operation.js";
import { positionOf, tokenOf } from "./paging.js";
import { refuseTextSearch, textSearchEntries } from "./text-search.js";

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
  queryTexts: textSearchEntries,
  // These two change nothing: filters apply first in either mode, and only text search has scores.
  queryMode: optional(indexMode),
  returnScores: flag,
};

export const vectorOperations: Record<string, Operation> = {
  PutVectors: operation({ ...indexMembers, vectors: list(row, 1, LIMITS.rowsPerWrite) }, (input, { engine }) =>
    engine.put(
      indexOf(input),
      input.vectors.map(({ key, data, metadata }) => ({ key, vector: data.float32, metadata })),
    ),
  ),

  DeleteVectors: operation({ ...indexMembers, keys: list(z.string(), 1, LIMITS.rowsPerWrite) }, (input, { engine }) =>
    engine.delete(indexOf(input), input.keys),
  ),

  GetVectors: operation(
    { ...indexMembers, ...projectionMembers, keys: list(z.string(), 1, LIMITS.keysPerGet) },
    async (input, { engine }) => {
      const { keys, returnData: vector, returnMetadata: metadata } = input;
      return rowsJson(await engine.get(indexOf(input), keys, { vector, metadata }));
    },
  ),

  ListVectors: operation(listMembers, async (input, { engine }) => {
    const { maxResults: limit = DEFAULT_PAGE_SIZE, returnData: vector, returnMetadata: metadata } = input;
    const name = indexOf(input);
    const part = partOf(input.segmentCount, input.segmentIndex);
    const listing = ["vectors", name.bucket, name.index, part?.count, part?.index];
    const after = positionOf(listing, input.nextToken);
    const { rows, truncated } = await engine.list(name, { after, limit, part, vector, metadata });
    return rowsJson(rows, truncated ? tokenOf(listing, rows.at(-1)?.key) : undefined);
  }),

  QueryVectors: operation(queryMembers, async (input, { engine }) => {
    const { topK, queryVector, filter, returnMetadata, returnDistance } = input;
    refuseTextSearch("/queryTexts", input.queryTexts);
    if (!queryVector) refuseField("/queryVector", "is missing; give the vector to search for");
    if (input.nextToken)
      refuseField("/nextToken", "did not come from Serac, which gives all of a query's hits at once");
    const request = { vector: queryVector.float32, topK, filter, returnMetadata };
    const { hits, definition } = await engine.search(indexOf(input), request);
    const vectors = hits.map((hit) => ({ ...hit, distance: returnDistance ? distanceOf(hit) : undefined }));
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
function distanceOf({ distance }: Hit): number | string {
  return Number.isFinite(distance) ? distance : String(distance);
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
      json += `,"data":{"float32":${JSON.stringify(floats)}}`;
    }
    return metadata ? `${json},"metadata":${stringifyJson(metadata)}}` : `${json}}`;
  });
  return `{"vectors":[${items.join()}]${nextToken ? `,"nextToken":"${nextToken}"` : ""}}`;
}
