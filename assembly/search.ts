// One query on one segment's codes: the state that the cluster scan and the graph walk share.
import { dot } from "./distance";
import { entryOf, push, replaceTop, scoreOf, sortHeap } from "./heap";
import { codeBytesOf, RECORD_TAIL_BYTES } from "./pq";

export const BATCH_ROWS = 16;

// native/kernels/scan.h has the same fields, up to the threshold.
@unmanaged
export class Search {
  records: usize;
  codeBytes: usize;
  /** One bit a row, set if the row may be a result; 0 if every row may. */
  passing: usize;
  isDot: i32;

  /** The query's product with each codeword, as `tableOffset + tableStep * byte`. See `tablePlace`. */
  table: usize;
  tableStep: f32;
  tableOffset: f32;
  /** The f32 term that each cluster adds to its rows' estimates. */
  clusterTerms: usize;
  /** For each cluster not yet visited, an i32 that orders as its term does, with its number in the low bits. */
  clusterKeys: usize;
  /** The least key of each group of clusters. */
  groupKeys: usize;
  clustersLeft: i32;

  /** A heap of the best passing rows so far. */
  pool: usize;
  poolSize: i32;
  poolCapacity: i32;
  /** The estimate that a row must beat to enter the pool. */
  threshold: f32;

  batch: usize;
  batchSize: i32;
  estimates: usize;
  sums: usize;
}

const HEADER_BYTES: usize = 256;
const FIELD_BYTES: usize = 96;
/** There are at most this many groups, each of this many clusters. */
const GROUP_SIZE: usize = 64;
const CLUSTER_MASK = 4095;

function clusterBytes(clusterCount: i32): usize {
  return ((<usize>clusterCount + GROUP_SIZE - 1) & ~(GROUP_SIZE - 1)) * 4;
}

export function searchBytes(width: i32, subDimension: i32, clusterCount: i32, poolCapacity: i32): usize {
  const tableBytes = codeBytesOf(width, subDimension) * 32;
  // The table's float form is needed only at first, and the candidates only at the end.
  const shared = max(tableBytes * 4, <usize>poolCapacity * 20 + 4);
  return HEADER_BYTES + 2 * clusterBytes(clusterCount) + GROUP_SIZE * 4 + tableBytes + shared;
}

/** Before `beginSearch`, the caller writes here the query's product with each centroid. */
export function clusterTermsOf(search: usize): usize {
  return search + HEADER_BYTES;
}

/** `query` is projected. `centroidNorms` are squared. Only rows whose estimates are under `threshold` are wanted. */
export function beginSearch(
  search: Search,
  query: usize,
  width: i32,
  subDimension: i32,
  isDot: bool,
  codebook: usize,
  centroidNorms: usize,
  clusterCount: i32,
  records: usize,
  passing: usize,
  poolCapacity: i32,
  threshold: f32,
): void {
  search.records = records;
  search.codeBytes = codeBytesOf(width, subDimension);
  search.clustersLeft = clusterCount;
  search.passing = passing;
  search.isDot = isDot;
  search.batch = changetype<usize>(search) + FIELD_BYTES;
  search.batchSize = 0;
  search.estimates = search.batch + BATCH_ROWS * 4;
  search.sums = search.estimates + BATCH_ROWS * 4;
  search.clusterTerms = clusterTermsOf(changetype<usize>(search));
  search.clusterKeys = search.clusterTerms + clusterBytes(clusterCount);
  search.groupKeys = search.clusterKeys + clusterBytes(clusterCount);
  search.table = search.groupKeys + GROUP_SIZE * 4;
  search.pool = search.table + search.codeBytes * 32;
  search.poolSize = 0;
  search.poolCapacity = poolCapacity;
  search.threshold = threshold;

  buildTable(search, query, width, subDimension, codebook);
  rankClusters(search, dot(query, query, width), centroidNorms, clusterCount);
}

function rankClusters(search: Search, queryNorm: f32, centroidNorms: usize, clusterCount: i32): void {
  const terms = search.clusterTerms;
  const keys = search.clusterKeys;
  const hasNorms = i32x4.splat(search.isDot ? 0 : -1);
  let clusters = i32x4(0, 1, 2, 3);
  for (let at: usize = 0; at < <usize>clusterCount * 4; at += 16) {
    const norms = v128.and(f32x4.add(f32x4.splat(queryNorm), v128.load(centroidNorms + at)), hasNorms);
    const product = v128.load(terms + at);
    const term = f32x4.sub(norms, f32x4.add(product, product));
    const ordered = v128.xor(term, i32x4.shr_u(i32x4.shr_s(term, 31), 1));
    v128.store(terms + at, term);
    v128.store(keys + at, v128.or(v128.and(ordered, i32x4.splat(~CLUSTER_MASK)), clusters));
    clusters = i32x4.add(clusters, i32x4.splat(4));
  }
  // The group keys follow the cluster keys, and both are padded.
  for (let at = keys + <usize>clusterCount * 4; at < search.table; at += 4) store<i32>(at, i32.MAX_VALUE);
  for (let group: usize = 0; group * GROUP_SIZE < <usize>clusterCount; group++)
    store<i32>(search.groupKeys + group * 4, leastOfGroup(keys + group * GROUP_SIZE * 4));
}

function leastOfGroup(keys: usize): i32 {
  let least = i32x4.splat(i32.MAX_VALUE);
  for (let at: usize = 0; at < GROUP_SIZE * 4; at += 32)
    least = i32x4.min_s(least, i32x4.min_s(v128.load(keys + at), v128.load(keys + at, 16)));
  least = i32x4.min_s(least, v128.shuffle<i32>(least, least, 2, 3, 0, 1));
  return min(i32x4.extract_lane(least, 0), i32x4.extract_lane(least, 1));
}

/** Each four code bytes have 128 bytes of table: 16 for the low nibble of each, then 16 for the high nibble of each. */
function tablePlace(subspace: usize): usize {
  return (subspace >> 3) * 128 + (subspace & 1) * 64 + (subspace & 6) * 8;
}

// Four entries must add up within a byte, and those of 1,024 subspaces within 16 bits.
const LARGEST_ENTRY: f32 = 31;

function buildTable(search: Search, query: usize, width: i32, subDimension: i32, codebook: usize): void {
  const subspaces = <usize>(width / subDimension);
  const floats = search.pool;
  let peaks = f32x4.splat(0);
  for (let subspace: usize = 0, d: usize = 0; subspace < subspaces; subspace++) {
    let p0 = f32x4.splat(0),
      p1 = p0,
      p2 = p0,
      p3 = p0;
    for (const end = d + subDimension; d < end; d++) {
      const value = v128.load32_splat(query + d * 4);
      const at = codebook + d * 64;
      p0 = f32x4.sub(p0, f32x4.mul(value, v128.load(at)));
      p1 = f32x4.sub(p1, f32x4.mul(value, v128.load(at, 16)));
      p2 = f32x4.sub(p2, f32x4.mul(value, v128.load(at, 32)));
      p3 = f32x4.sub(p3, f32x4.mul(value, v128.load(at, 48)));
    }
    const peak = f32x4.pmax(f32x4.pmax(f32x4.abs(p0), f32x4.abs(p1)), f32x4.pmax(f32x4.abs(p2), f32x4.abs(p3)));
    peaks = f32x4.pmax(peaks, peak);
    const to = floats + subspace * 64;
    v128.store(to, p0);
    v128.store(to, p1, 16);
    v128.store(to, p2, 32);
    v128.store(to, p3, 48);
  }
  peaks = f32x4.pmax(peaks, v128.shuffle<f32>(peaks, peaks, 2, 3, 0, 1));
  const peak = max<f32>(max(f32x4.extract_lane(peaks, 0), f32x4.extract_lane(peaks, 1)), 1e-30);
  search.tableStep = (2 * peak) / LARGEST_ENTRY;
  search.tableOffset = -2 * peak * <f32>subspaces;

  const factor = f32x4.splat(LARGEST_ENTRY / peak);
  for (let subspace: usize = 0; subspace < subspaces; subspace++) {
    const at = floats + subspace * 64;
    const low = i16x8.narrow_i32x4_s(inline.always(entriesAt(at, factor)), inline.always(entriesAt(at + 16, factor)));
    const high = i16x8.narrow_i32x4_s(
      inline.always(entriesAt(at + 32, factor)),
      inline.always(entriesAt(at + 48, factor)),
    );
    v128.store(search.table + tablePlace(subspace), i8x16.narrow_i16x8_u(low, high));
  }
  for (let subspace = subspaces; subspace < search.codeBytes * 2; subspace++)
    v128.store(search.table + tablePlace(subspace), i32x4.splat(0));
}

/** Adding 2^23 leaves a small non-negative float's nearest integer in its low bits. */
function entriesAt(at: usize, factor: v128): v128 {
  const shifted = f32x4.add(f32x4.mul(v128.load(at), factor), f32x4.splat(8388608 + LARGEST_ENTRY));
  return i32x4.sub(shifted, f32x4.splat(8388608));
}

/** The nearest cluster not yet visited, as a heap entry. */
export function nextCluster(search: Search): u64 {
  const cluster = <usize>(leastOfGroup(search.groupKeys) & CLUSTER_MASK);
  const group = cluster / GROUP_SIZE;
  store<i32>(search.clusterKeys + cluster * 4, i32.MAX_VALUE);
  store<i32>(search.groupKeys + group * 4, leastOfGroup(search.clusterKeys + group * GROUP_SIZE * 4));
  search.clustersLeft--;
  return entryOf(load<f32>(search.clusterTerms + cluster * 4), <u32>cluster);
}

export function passes(search: Search, row: u32): bool {
  return search.passing == 0 || ((load<u8>(search.passing + (row >> 3)) >> (<u8>(row & 7))) & 1) != 0;
}

/** Adds a row whose estimate is under the threshold. */
export function admit(search: Search, estimate: f32, row: u32): void {
  const entry = entryOf(estimate, row);
  if (search.poolSize < search.poolCapacity) push(search.pool, search.poolSize++, entry);
  else replaceTop(search.pool, search.poolSize, entry);
  if (search.poolSize == search.poolCapacity) search.threshold = scoreOf(load<u64>(search.pool));
}

/**
 * Returns the address of the candidates, best estimate first. The word before them is their number. Each has a row
 * (u32), its estimate (f32), and how far off that may be (f32): `errorScale` times the row's error term, plus
 * `roundingScale` deviations of the table's rounding.
 */
export function finishSearch(search: Search, errorScale: f32, roundingScale: f32): usize {
  sortHeap(search.pool, search.poolSize);
  const candidates = search.pool + <usize>search.poolSize * 8 + 4;
  const rounding = roundingScale * (search.tableStep * sqrt(<f32>search.codeBytes / 6) + 1e-6);
  store<i32>(candidates - 4, search.poolSize);
  for (let i: usize = 0; i < <usize>search.poolSize; i++) {
    const entry = load<u64>(search.pool + i * 8);
    const estimate = scoreOf(entry);
    const tail = search.records + <usize>entry * (search.codeBytes + RECORD_TAIL_BYTES) + search.codeBytes;
    const error = reinterpret<f32>((<u32>load<u16>(tail, 6)) << 16);
    // The estimate is off by twice the product of the error and the way from the row to the query.
    const lever: f32 = search.isDot ? 1 : sqrt(abs(estimate));
    store<u32>(candidates + i * 12, <u32>entry);
    store<f32>(candidates + i * 12, estimate, 4);
    store<f32>(candidates + i * 12, errorScale * error * lever + rounding * max<f32>(1, load<f32>(tail, 8)), 8);
  }
  return candidates;
}
