import { allEnded } from "../base/all-ended.js";
import { MIB } from "../base/bytes.js";
import type { MaybePromise } from "../base/maybe-promise.js";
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
export function rerank(lists: readonly Shortlist[], scorer: Scorer): MaybePromise<void> {
  const stalled = scoreAtHand(lists, scorer);
  return stalled && scoreRest(lists, stalled, scorer);
}

/** A likely bound on the k-th distance, known before any read, so that all that may be needed can be fetched at once. */
function cutoffOf(given: readonly Shortlist[], topK: number): number {
  const lists = given.map((list) => ({ ...list, next: 0 }));
  let cutoff = -Infinity;
  for (let taken = 0, list; taken < topK && (list = withBestCandidate(lists)); taken++, list.next++)
    cutoff = Math.max(cutoff, list.search.estimate(list.next) + list.search.margin(list.next));
  return cutoff;
}

function mayBeWithin(search: CodeSearch, candidate: number, bound: number): boolean {
  return !(search.estimate(candidate) - search.margin(candidate) > bound);
}

/** Returns the list whose next candidate must be waited for, if there is one. */
function scoreAtHand(lists: readonly Shortlist[], scorer: Scorer): Shortlist | undefined {
  let readsLeft = MAX_SYNC_READS;
  for (let list; (list = withBestCandidate(lists)); list.next++) {
    if (!mayBeWithin(list.search, list.next, scorer.bound)) continue;
    const row = list.search.row(list.next);
    const bytes = list.fetched?.get(row);
    if (!(bytes || readsLeft-- > 0) || !scorer.score(list.segment, row, bytes)) return list;
  }
  return undefined;
}

async function scoreRest(lists: readonly Shortlist[], first: Shortlist, scorer: Scorer): Promise<void> {
  let cutoff = cutoffOf(lists, scorer.topK);
  for (let stalled: Shortlist | undefined = first; stalled; stalled = scoreAtHand(lists, scorer)) {
    scorer.deadline?.check();
    // A row past the cutoff is wanted only if the best estimates have proved too low.
    if (!mayBeWithin(stalled.search, stalled.next, cutoff)) cutoff = Infinity;
    await fetchAhead(lists, stalled, Math.min(cutoff, scorer.bound));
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
async function fetchAhead(lists: readonly Shortlist[], stalled: Shortlist, bound: number): Promise<void> {
  const rest: { list: Shortlist; row: number; estimate: number }[] = [];
  for (const list of lists) {
    const { search } = list;
    for (let at = list.next; at < search.candidateCount; at++)
      if (mayBeWithin(search, at, bound)) rest.push({ list, row: search.row(at), estimate: search.estimate(at) });
  }
  const wanted = rest.sort((a, b) => a.estimate - b.estimate).slice(0, rowsPerBatch(stalled.segment));

  await allEnded(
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
export function scoreAll(segment: Segment, rows: readonly number[], scorer: Scorer): MaybePromise<void> {
  let done = 0;
  if (rows.length <= MAX_SYNC_READS) while (done < rows.length && scorer.score(segment, rows[done]!)) done++;
  return done === rows.length ? undefined : fetchAndScore(segment, rows.slice(done), scorer);
}

async function fetchAndScore(segment: Segment, rows: readonly number[], scorer: Scorer): Promise<void> {
  const { places } = segment;
  const rest = Uint32Array.from(rows, (row) => places.placeOf(row)).sort();
  for (let from = 0; from < rest.length; from += rowsPerBatch(segment)) {
    scorer.deadline?.check();
    const batch = Array.from(rest.subarray(from, from + rowsPerBatch(segment)), (place) => places.rowAt(place));
    const vectors = await segment.vectors.read(batch);
    batch.forEach((row, i) => scorer.score(segment, row, vectors[i]));
  }
}

function rowsPerBatch(segment: Segment): number {
  return Math.min(16_384, Math.ceil(BATCH_BYTES / (segment.codes.dimension * 4)));
}
