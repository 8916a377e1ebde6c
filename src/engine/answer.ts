// Answers the reads of Serac's own API on one open index.
import { hasCode, quote, SeracError } from "../base/errors.js";
import { count } from "../query/count.js";
import type { QueryPlan } from "../query/explain.js";
import { fieldsOf, type ReadResult } from "../query/read-request.js";
import { checkSearch } from "../query/search-request.js";
import { type Hit, search } from "../query/search.js";
import { parseSelector } from "../query/selector.js";
import { Trace } from "../query/trace.js";
import { metered } from "../storage/meter.js";
import { valueOf } from "../vectors/columns.js";
import type { Allowance } from "../vectors/read-rows.js";
import { textFieldOf } from "../vectors/root.js";
import type { VectorIndex } from "../vectors/vector-index.js";
import { embedderFor, type ModelSource, modelWarnings } from "./embedding.js";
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

export function answerQuery(
  index: VectorIndex,
  request: QueryRequest,
  models: ModelSource,
  allowance?: Allowance,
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

    const result = await search(index, { ...wanted, vector, allowance, trace });
    const shown = textField ?? (wanted.keywords && DEFAULT_TEXT_FIELD);
    return {
      hits: result.hits.map((hit) => toQueryHit(hit, shown)),
      ...(result.nextCursor !== undefined && { nextCursor: result.nextCursor }),
      ...replyOf(result, trace?.toPlan(mode), warnings),
    };
  });
}

export function answerCount(index: VectorIndex, request: CountRequest): Promise<CountReply> {
  return traced(request, async (trace) => {
    const result = await count(index, { ...request, trace });
    const { facets } = result;
    return { count: result.count, ...(facets && { facets }), ...replyOf(result, trace?.toPlan("count")) };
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
async function checkStandInText(index: VectorIndex, request: QueryRequest): Promise<void> {
  const lacksText = await index.read({ maxStalenessMs: request.maxStalenessMs }, async (view) => {
    const fields = await fieldsOf(index, view);
    return !fields.has(DEFAULT_TEXT_FIELD) && view.slot > 0;
  });
  if (!lacksText) return;
  throw new SeracError(
    "invalid",
    `index ${quote(request.index)} has no text field, and no row has a field "${DEFAULT_TEXT_FIELD}" to stand in for one`,
  );
}

function replyOf(result: ReadResult, plan: QueryPlan | undefined, more: readonly string[] = []): ReadReply {
  const { snapshot } = result;
  const warnings = [...result.warnings, ...more];
  return { ...(snapshot && { snapshot }), ...(plan && { plan }), ...(warnings.length > 0 && { warnings }) };
}

function toQueryHit({ key, distance, score, metadata = {}, vector }: Hit, textField: string | undefined): QueryHit {
  const text = textField === undefined ? undefined : valueOf(metadata, textField);
  return {
    key,
    ...(distance !== undefined && { distance }),
    ...(score !== undefined && { score }),
    ...(typeof text === "string" && { text }),
    metadata,
    ...(vector && { vector: Array.from(vector) }),
  };
}
