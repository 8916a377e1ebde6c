import { MIB } from "../base/bytes.js";
import type { CodeSearch } from "../pq/code-search.js";
import type { Segment } from "../vectors/segment/segment.js";
import type { Scorer } from "./scorer.js";

/** One segment's candidates, and how far the rerank has got through them. */
export interface Shortlist {
  readonly segment: Segment;
  readonly search: CodeSearch;
  next: number;
  /** Vectors that were fetched ahead, by row. */
  fetched?: Map<number, Uint8Array>;
}

/** No more than this is read between two turns of the event loop, or held at once. */
const BATCH_BYTES = 8 * MIB;
const MAX_SYNC_READS = 2048;

/**
 * Scores the candidates of all segments in the order of their estimates, and skips each whose margin cannot reach the
 * k-th best distance so far. The result is the same whether vectors are at hand or must be waited for.
 */
export async function rerank(lists: readonly Shortlist[], scorer: Scorer): Promise<void> {
  const limit = scorer.vectorsRead + MAX_SYNC_READS;
  for (let list; (list = withBestCandidate(lists)); list.next++) {
    const { segment, search, next } = list;
    if (search.estimate(next) - search.margin(next) > scorer.bound) continue;
    const row = search.row(next);
    const bytes = list.fetched?.get(row);
    if ((bytes || scorer.vectorsRead < limit) && scorer.score(segment, row, bytes)) continue;
    await fetchAhead(lists, list, scorer);
    scorer.score(segment, row, list.fetched!.get(row));
  }
}

function withBestCandidate(lists: readonly Shortlist[]): Shortlist | undefined {
  let best: Shortlist | undefined;
  for (const list of lists) {
    if (list.next >= list.search.candidateCount) continue;
    if (!best || list.search.estimate(list.next) < best.search.estimate(best.next)) best = list;
  }
  return best;
}

/** Fetches, in one round trip, the candidate that `stalled` waits for and all that may be needed after it. */
async function fetchAhead(lists: readonly Shortlist[], stalled: Shortlist, scorer: Scorer): Promise<void> {
  const rest = lists.flatMap((list) =>
    Array.from({ length: list.search.candidateCount - list.next }, (_, i) => {
      const at = list.next + i;
      return { list, row: list.search.row(at), estimate: list.search.estimate(at), margin: list.search.margin(at) };
    }),
  );
  const upperBounds = Float64Array.from([
    ...scorer.best.map((hit) => hit.distance),
    ...rest.map((each) => each.estimate + each.margin),
  ]).sort();
  const bound = upperBounds[scorer.topK - 1] ?? Infinity;
  const wanted = rest
    .filter((each) => each.estimate - each.margin <= bound)
    .sort((a, b) => a.estimate - b.estimate)
    .slice(0, rowsPerBatch(stalled.segment));

  await settleAll(
    lists.map(async (list) => {
      const rows = new Set(wanted.filter((each) => each.list === list).map((each) => each.row));
      if (list === stalled) rows.add(list.search.row(list.next));
      const ordered = [...rows].sort((a, b) => a - b);
      const vectors = await list.segment.vectors.read(ordered);
      list.fetched = new Map(ordered.map((row, i) => [row, vectors[i]!]));
    }),
  );
}

/** Scores every one of some rows. */
export async function scoreAll(segment: Segment, rows: readonly number[], scorer: Scorer): Promise<void> {
  let done = 0;
  if (rows.length <= MAX_SYNC_READS) while (done < rows.length && scorer.score(segment, rows[done]!)) done++;
  if (done === rows.length) return;
  const { places } = segment;
  const rest = Uint32Array.from(rows.slice(done), (row) => places.placeOf(row)).sort();
  for (let from = 0; from < rest.length; from += rowsPerBatch(segment)) {
    const batch = Array.from(rest.subarray(from, from + rowsPerBatch(segment)), (place) => places.rowAt(place));
    const vectors = await segment.vectors.read(batch);
    batch.forEach((row, i) => scorer.score(segment, row, vectors[i]));
  }
}

function rowsPerBatch(segment: Segment): number {
  return Math.min(16_384, Math.ceil(BATCH_BYTES / (segment.codes.dimension * 4)));
}

/** Like Promise.all, but it fails only when all have ended, since they use memory that the caller then frees. */
export async function settleAll(tasks: readonly Promise<unknown>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(tasks)) if (outcome.status === "rejected") throw outcome.reason;
}
