import { quote, SeracError } from "../base/errors.js";
import type { Json } from "../base/json.js";
import { checkCount, checkVector } from "../vectors/check-input.js";
import { LIMITS } from "../vectors/limits.js";
import { MemtableRow } from "../vectors/memtable.js";
import { fetchRows, type Location } from "../vectors/read-rows.js";
import type { IndexDefinition } from "../vectors/root.js";
import { compareKeys, type Metadata, type RowInput } from "../vectors/row.js";
import type { IndexView, VectorIndex } from "../vectors/vector-index.js";
import { parseJsonFilter } from "./json-filter.js";
import type { PlanKind, PlanRequest } from "./planner.js";
import { fieldsOf, type Predicate } from "./predicate.js";
import { rerank, settleAll } from "./rerank.js";
import { Scorer } from "./scorer.js";
import { searchMemtable } from "./search-memtable.js";
import { type SegmentReport, SegmentSearch } from "./search-segment.js";

export interface SearchRequest {
  readonly vector: RowInput["vector"];
  readonly topK: number;
  /** In S3 Vectors' filter language. */
  readonly filter?: Json;
  readonly returnMetadata?: boolean;
  /** How old an answer may be. The default, 0, sees every acknowledged write, for one round trip to the store. */
  readonly maxStalenessMs?: number;
  readonly effort?: number;
  readonly plan?: PlanKind;
}

export interface Hit {
  key: string;
  /** Exact, in the index's metric. */
  distance: number;
  metadata?: Metadata;
}

export interface SearchResult {
  /** Nearest first; equal distances in the order of their keys. */
  readonly hits: Hit[];
  /** That of the index that answered. */
  readonly definition: IndexDefinition;
  readonly segments: readonly SegmentReport[];
  /** How many stored vectors were read and scored. */
  readonly vectorsRead: number;
}

const MAX_EFFORT = 1000;

export async function search(index: VectorIndex, request: SearchRequest): Promise<SearchResult> {
  const { topK, effort = 1, plan, filter, maxStalenessMs } = request;
  checkCount("topK", topK, LIMITS.topK);
  if (!(effort > 0 && effort <= MAX_EFFORT))
    throw new SeracError("invalid", `effort must be above 0 and at most ${MAX_EFFORT}, not ${effort}`);
  const predicate = filter === undefined ? undefined : parseJsonFilter(filter);
  const fields = predicate ? fieldsOf(predicate) : [];
  const query = await index.check(() => {
    const { definition } = index.root;
    const barred = fields.find((field) => definition.nonFilterableFields.includes(field));
    if (barred !== undefined) {
      throw new SeracError(
        "invalid",
        `Invalid filter: field ${quote(barred)} is non-filterable in index ${quote(index.name.index)}`,
      );
    }
    return checkVector(request.vector, index.name.index, definition, () => "the query vector");
  });

  return index.read({ fields, maxStalenessMs }, async (view) => {
    const { definition } = view.root;
    const scorer = new Scorer(query, definition.metric, topK);
    try {
      const segments = await findNearest(index, view, predicate, { topK, effort, plan }, scorer);
      return {
        hits: await toHits(view, scorer, request.returnMetadata),
        definition,
        segments,
        vectorsRead: scorer.vectorsRead,
      };
    } finally {
      scorer.release();
    }
  });
}

async function findNearest(
  index: VectorIndex,
  view: IndexView,
  predicate: Predicate | undefined,
  request: PlanRequest,
  scorer: Scorer,
): Promise<SegmentReport[]> {
  searchMemtable(view.memtable, view.root.definition.dimension, predicate, scorer);
  const searches = view.segments.map((segment) => new SegmentSearch(segment, predicate, request, scorer));
  const exact: Promise<void>[] = [];
  const walks: Promise<void>[] = [];
  for (const each of searches) {
    const pending = each.run();
    if (pending) (each.report.plan === "exact" ? exact : walks).push(pending);
  }
  const rerankAll = (): Promise<void> =>
    rerank(
      searches.flatMap((each) => each.shortlist ?? []),
      scorer,
    );
  // Exact reads overlap the rerank's, so that a cold query pays one round trip for both.
  const reranked = walks.length === 0 ? rerankAll() : settleAll(walks).then(rerankAll);
  await (exact.length === 0 ? reranked : settleAll([reranked, ...exact]));

  for (const { damage } of searches) if (damage) index.noteDamage(damage);
  index.warmer.afterQuery(
    view.root,
    searches.filter((each) => each.report.wantsGraph).map((each) => each.segment.id),
  );
  return searches.map((each) => each.report);
}

async function toHits(view: IndexView, scorer: Scorer, withMetadata = false): Promise<Hit[]> {
  const locations = scorer.best.map(({ source, row }): Location =>
    source instanceof MemtableRow ? source : { key: source.keys.keyOf(row), segment: source, row },
  );
  const hits = locations.map(({ key }, i): Hit => ({ key, distance: scorer.best[i]!.distance }));
  if (withMetadata) {
    const rows = await fetchRows(view, locations, { metadata: true });
    rows.forEach(({ metadata }, i) => metadata && (hits[i]!.metadata = metadata));
  }
  return hits.sort((a, b) => a.distance - b.distance || compareKeys(a.key, b.key));
}
