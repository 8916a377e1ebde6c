// Answers the reads of Serac's own API on one open index.
import type { Deadline } from "../base/deadline.js";
import { hasCode, quote, SeracError } from "../base/errors.js";
import { count } from "../query/count.js";
import { decodeCursor } from "../query/cursor.js";
import type { QueryPlan } from "../query/explain.js";
import { fieldsOf, type ReadResult } from "../query/read-request.js";
import { checkSearch, type SearchRequest } from "../query/search-request.js";
import { type Hit, keepFields, search, type SearchResult } from "../query/search.js";
import { parseSelector } from "../query/selector.js";
import { mayHaveSubquery } from "../query/sql/where.js";
import { Trace } from "../query/trace.js";
import { metered } from "../storage/meter.js";
import { valueOf } from "../vectors/columns.js";
import { LIMITS } from "../vectors/limits.js";
import type { Allowance } from "../vectors/read-rows.js";
import { textFieldOf } from "../vectors/root.js";
import type { IndexHandle } from "../vectors/vector-index.js";
import { embedderFor, type ModelSource, modelWarnings } from "./embedding.js";
import { answerWith, type ReaderSource } from "./lakehouse/joins/joins.js";
import { bindLookups, runLookups } from "./lakehouse/joins/lookups.js";
import type { TableReader } from "./lakehouse/joins/table-reader.js";
import {
  type CountReply,
  type CountRequest,
  DEFAULT_TEXT_FIELD,
  type QueryHit,
  type QueryReply,
  type QueryRequest,
  type ReadReply,
  type ReadRequest,
} from "./operations.js";
import { chooseMode, type Mode, toSearch } from "./to-search.js";

/** What the queries of a batch share. */
export interface Shared {
  readonly allowance?: Allowance;
  readonly deadline?: Deadline;
  /** Needed for a request that `mayReadTables`. */
  readonly readerOf?: ReaderSource;
}

interface JoinedResult extends SearchResult {
  readonly reader?: TableReader;
  readonly lookups?: readonly QueryHit["lookup"][];
}

export function mayReadTables({ where, lookup }: Pick<QueryRequest, "where" | "lookup">): boolean {
  return lookup !== undefined || mayHaveSubquery(where);
}

export function answerQuery(
  index: IndexHandle,
  request: QueryRequest,
  models: ModelSource,
  { allowance, readerOf, deadline }: Shared = {},
): Promise<QueryReply> {
  return traced(request, async (trace) => {
    const { mode, wanted, embedder } = await index.check(() => {
      const { root } = index;
      const mode = chooseMode(request, root, models);
      const embeds = (mode === "vector" || mode === "hybrid") && !request.vector && request.like === undefined;
      const embedder = embeds ? embedderFor(models, index.name, root.definition) : undefined;
      return { mode, wanted: toSearch(request, mode, root, models), embedder };
    });
    const textField = textFieldOf(index.root);
    if ((wanted.keywords || wanted.reranking) && textField === undefined) await checkStandInText(index, request);

    let { vector } = wanted;
    const warnings: string[] = [];
    if (embedder) {
      // The search checks these too, but only after the text is embedded, which may take a download.
      checkSearch(wanted);
      parseSelector(wanted);
      const { vectors, truncated } = await embedder.embed([request.text!], "query").catch(withKeywordAdvice(mode));
      trace?.mark("embed");
      vector = vectors[0];
      warnings.push(...modelWarnings(index.name, index.root.definition));
      if (truncated > 0)
        warnings.push("the query's text outran the model's window, so only its beginning was embedded");
    } else if (mode === "keyword" && request.mode === undefined) {
      warnings.push('Serac has no model for this index\'s vectors, so it searched by keywords alone; add a "vector"');
    }

    const complete = Object.assign(wanted, { vector, allowance, trace, deadline });
    const result: JoinedResult = await (readerOf && mayReadTables(request)
      ? searchJoined(index, complete, request, readerOf)
      : search(index, complete));
    const { reader, lookups } = result;
    const shown = textField ?? (wanted.keywords && DEFAULT_TEXT_FIELD);
    return {
      hits: result.hits.map((hit, at) => toQueryHit(hit, shown, lookups?.[at])),
      ...(result.nextCursor !== undefined && { nextCursor: result.nextCursor }),
      ...replyOf(result, trace?.toPlan(mode, reader?.reads), reader, warnings),
    };
  });
}

/** Every table is pinned before the search, so that the cursor can name its snapshot. */
async function searchJoined(
  index: IndexHandle,
  wanted: SearchRequest,
  { bucket, lookup = [] }: QueryRequest,
  readerOf: ReaderSource,
): Promise<JoinedResult> {
  checkSearch(wanted);
  const { paging, grouping, trace, allowance = { bytes: LIMITS.bytesPerRead } } = wanted;
  const cursor = paging?.cursor === undefined ? undefined : decodeCursor(paging.cursor, paging.request, !!grouping);
  const nowMs = cursor?.nowMs ?? index.context.runtime.clock.now();
  const reader = readerOf({ bucket, nowMs, pins: cursor?.tables, schemas: cursor?.schemas });
  const lookups = await bindLookups(reader, lookup);
  const answered = await answerWith(reader, wanted);
  trace?.mark("tables");

  const needs = lookups.map(({ field }) => field).filter((field) => field !== "_key");
  const joined = {
    nowMs,
    tables: { ...cursor?.tables, ...reader.pins },
    schemas: { ...cursor?.schemas, ...reader.schemas },
  };
  const result = await search(index, { ...wanted, answered, needs, joined, allowance });
  if (lookups.length === 0) return { ...result, reader };
  const { byHit, warnings } = await runLookups(reader, lookups, result.hits, allowance);
  if (result.selected) for (const hit of result.hits) keepFields(hit, result.selected);
  trace?.mark("lookup");
  return { ...result, warnings: [...result.warnings, ...warnings], reader, lookups: byHit };
}

export function answerCount(
  index: IndexHandle,
  request: CountRequest,
  { readerOf, deadline }: Shared = {},
): Promise<CountReply> {
  return traced(request, async (trace) => {
    const reader = readerOf?.({ bucket: request.bucket, nowMs: index.context.runtime.clock.now() });
    const answered = reader && (await answerWith(reader, request));
    if (answered) trace?.mark("tables");
    const result = await count(index, { ...request, answered, trace, deadline });
    const { facets } = result;
    const plan = trace?.toPlan("count", reader?.reads);
    return { count: result.count, ...(facets && { facets }), ...replyOf(result, plan, reader) };
  });
}

function withKeywordAdvice(mode: Mode): (cause: unknown) => never {
  return (cause) => {
    if (mode !== "hybrid" || !hasCode(cause, "unavailable")) throw cause;
    throw new SeracError("unavailable", `${cause.message}. Mode "keyword" needs no model`, { cause });
  };
}

function traced<T>({ explain }: ReadRequest, work: (trace?: Trace) => Promise<T>): Promise<T> {
  if (!explain) return work();
  const trace = new Trace();
  return metered(trace.meter, () => work(trace));
}

/** An index without a text field keeps the `text` of its upserts under the default name. */
async function checkStandInText(index: IndexHandle, request: QueryRequest): Promise<void> {
  const lacksText = await index.read({ maxStalenessMs: request.maxStalenessMs }, async (view) => {
    const fields = await fieldsOf(index, view);
    const hasText = fields.has(DEFAULT_TEXT_FIELD) || (await view.visibleFields?.has(DEFAULT_TEXT_FIELD));
    return !hasText && view.slot > 0;
  });
  if (!lacksText) return;
  throw new SeracError(
    "invalid",
    `index ${quote(request.index)} has no text field, and no row has a field "${DEFAULT_TEXT_FIELD}" to stand in for one`,
  );
}

function replyOf(
  result: ReadResult,
  plan: QueryPlan | undefined,
  reader: TableReader | undefined,
  more: readonly string[] = [],
): ReadReply {
  const { snapshot } = result;
  const warnings = [...result.warnings, ...more];
  const tables = reader && reader.reads.length > 0 ? reader.pins : undefined;
  return {
    ...(snapshot && { snapshot }),
    ...(tables && { tables }),
    ...(plan && { plan }),
    ...(warnings.length > 0 && { warnings }),
  };
}

function toQueryHit(
  { key, distance, score, metadata = {}, vector }: Hit,
  textField: string | undefined,
  lookup: QueryHit["lookup"],
): QueryHit {
  const text = textField === undefined ? undefined : valueOf(metadata, textField);
  // Spreads would cost a warm query a tenth of its time.
  const hit: { -readonly [Name in keyof QueryHit]?: QueryHit[Name] } & { key: string } = { key };
  if (distance !== undefined) hit.distance = distance;
  if (score !== undefined) hit.score = score;
  if (typeof text === "string") hit.text = text;
  hit.metadata = metadata;
  if (vector) hit.vector = Array.from(vector);
  if (lookup) hit.lookup = lookup;
  // It has its key and its metadata.
  return hit as QueryHit;
}
