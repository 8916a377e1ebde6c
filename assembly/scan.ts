import { estimateBatch } from "./estimate";
import { scoreOf } from "./heap";
import { admit, BATCH_ROWS, nextCluster, Search } from "./search";

function drainBatch(search: Search): void {
  estimateBatch(search);
  for (let i: usize = 0; i < <usize>search.batchSize; i++) {
    const estimate = load<f32>(search.estimates + i * 4);
    if (estimate < search.threshold) admit(search, estimate, load<u32>(search.batch + i * 4));
  }
  search.batchSize = 0;
}

/** Queues the passing rows from `start` up to `end`, and returns their number. */
function scanRows(search: Search, start: u32, end: u32): i32 {
  let scanned = 0;
  let size = search.batchSize;
  for (let base = start & ~31; base < end; base += 32) {
    let bits: u32 = search.passing == 0 ? ~0 : load<u32>(search.passing + (base >> 3));
    if (base < start) bits &= ~(<u32>0) << (start - base);
    if (end - base < 32) bits &= ((<u32>1) << (end - base)) - 1;
    scanned += popcnt(bits);
    for (; bits != 0; bits &= bits - 1) {
      store<u32>(search.batch + <usize>size * 4, base + ctz(bits));
      if (++size == BATCH_ROWS) {
        search.batchSize = size;
        drainBatch(search);
        size = 0;
      }
    }
  }
  search.batchSize = size;
  return scanned;
}

/**
 * Scans clusters, nearest first, and returns how many rows it estimated. Once the pool is full and `minRows` are
 * scanned, it stops at the first cluster whose term is past a limit. With w the pool's threshold, the limit is
 *
 *     max(the term of the cluster that filled the pool, anchor * w) + reach * w       for distances
 *     w + reach                                                                       for dot products
 *
 * So a query far from the rows that pass looks further by itself. A pool that begins with a threshold counts as filled
 * by the nearest cluster.
 *
 * Cluster c holds the rows from `clusterStarts[c]` up to `clusterStarts[c + 1]`.
 */
export function scanClusters(search: Search, clusterStarts: usize, minRows: i32, anchor: f32, reach: f32): i32 {
  let scanned = 0;
  let filledAt: f32 = NaN;
  while (search.clustersLeft > 0) {
    const entry = nextCluster(search);
    if (search.threshold == Infinity || isNaN(filledAt)) filledAt = scoreOf(entry);
    if (search.threshold != Infinity && scanned >= minRows) {
      const worst = search.threshold;
      const limit = search.isDot ? worst + reach : max(filledAt, anchor * worst) + reach * max<f32>(0, worst);
      if (scoreOf(entry) > limit) break;
    }
    const at = clusterStarts + <usize>entry * 4;
    scanned += scanRows(search, load<u32>(at), load<u32>(at, 4));
  }
  if (search.batchSize > 0) drainBatch(search);
  return scanned;
}

/** Estimates every passing row, which for a few costs less than going by clusters. Returns their number. */
export function scanPassing(search: Search, rowCount: i32): i32 {
  const scanned = scanRows(search, 0, rowCount);
  if (search.batchSize > 0) drainBatch(search);
  return scanned;
}
