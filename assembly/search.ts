// One query on one segment's codes: the state that the cluster scan and the graph walk share.
import { dot } from "./distance";
import { entryOf, pop, push, replaceTop, scoreOf, sortHeap } from "./heap";
import { dotRows } from "./kmeans";
import { codeBytesOf, RECORD_TAIL_BYTES } from "./pq";

export const BATCH_ROWS = 16;

@unmanaged
export class Search {
  records: usize;
  codeBytes: usize;
  clusterCount: i32;
  /** One bit a row, set if the row may be a result; 0 if every row may. */
  passing: usize;
  isDot: bool;

  /** For each subspace, 16 bytes: the query's product with each codeword, as `tableOffset + tableStep * byte`. */
  table: usize;
  tableStep: f32;
  tableOffset: f32;
  /** The f32 term that each cluster adds to its rows' estimates. */
  clusterTerms: usize;
  /** A heap of the clusters not yet visited, inverted so that the nearest is on top. */
  clusters: usize;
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

const HEADER_BYTES: usize = 128;

function align(bytes: usize): usize {
  return (bytes + 15) & ~15;
}

export function searchBytes(width: i32, subDimension: i32, clusterCount: i32, poolCapacity: i32): usize {
  const tableBytes = codeBytesOf(width, subDimension) * 32;
  // The table's float form is needed only at first, and the candidates only at the end.
  const shared = max(tableBytes * 4, <usize>poolCapacity * 20 + 4);
  return (
    HEADER_BYTES + BATCH_ROWS * 10 + tableBytes + align(clusterCount * 4) + align(clusterCount * 8) + align(shared)
  );
}

export function clusterTermsOf(search: Search): usize {
  return search.clusterTerms;
}

/** `query` is projected. `centroidNorms` are squared. */
export function beginSearch(
  search: Search,
  query: usize,
  width: i32,
  subDimension: i32,
  isDot: bool,
  codebook: usize,
  centroids: usize,
  centroidNorms: usize,
  clusterCount: i32,
  records: usize,
  passing: usize,
  poolCapacity: i32,
): void {
  search.records = records;
  search.codeBytes = codeBytesOf(width, subDimension);
  search.clusterCount = search.clustersLeft = clusterCount;
  search.passing = passing;
  search.isDot = isDot;
  search.batch = changetype<usize>(search) + HEADER_BYTES;
  search.batchSize = 0;
  search.estimates = search.batch + BATCH_ROWS * 4;
  search.sums = search.estimates + BATCH_ROWS * 4;
  search.table = search.sums + BATCH_ROWS * 2;
  search.clusterTerms = search.table + search.codeBytes * 32;
  search.clusters = search.clusterTerms + align(clusterCount * 4);
  search.pool = search.clusters + align(clusterCount * 8);
  search.poolSize = 0;
  search.poolCapacity = poolCapacity;
  search.threshold = Infinity;

  buildTable(search, query, width, subDimension, codebook);
  dotRows(query, centroids, clusterCount, width, search.clusterTerms);
  const queryNorm = dot(query, query, width);
  for (let cluster = 0; cluster < clusterCount; cluster++) {
    const at = <usize>cluster * 4;
    const norms: f32 = isDot ? 0 : queryNorm + load<f32>(centroidNorms + at);
    const term = norms - 2 * load<f32>(search.clusterTerms + at);
    store<f32>(search.clusterTerms + at, term);
    push(search.clusters, cluster, ~entryOf(term, cluster));
  }
}

function buildTable(search: Search, query: usize, width: i32, subDimension: i32, codebook: usize): void {
  const subspaces = <usize>(width / subDimension);
  const floats = search.pool;
  let widest = f32x4.splat(0);
  let offset = f32x4.splat(0);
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
    let least = f32x4.pmin(f32x4.pmin(p0, p1), f32x4.pmin(p2, p3));
    least = f32x4.pmin(least, v128.shuffle<f32>(least, least, 2, 3, 0, 1));
    least = f32x4.pmin(least, v128.shuffle<f32>(least, least, 1, 0, 3, 2));
    offset = f32x4.add(offset, least);
    widest = f32x4.pmax(widest, f32x4.sub(f32x4.pmax(f32x4.pmax(p0, p1), f32x4.pmax(p2, p3)), least));
    const to = floats + subspace * 64;
    v128.store(to, f32x4.sub(p0, least));
    v128.store(to, f32x4.sub(p1, least), 16);
    v128.store(to, f32x4.sub(p2, least), 32);
    v128.store(to, f32x4.sub(p3, least), 48);
  }
  widest = f32x4.pmax(widest, v128.shuffle<f32>(widest, widest, 2, 3, 0, 1));
  const range = max<f32>(max(f32x4.extract_lane(widest, 0), f32x4.extract_lane(widest, 1)), 1e-30);
  // Four entries must add up within a byte, and all of a row's within 16 bits.
  const top = <f32>min<usize>(63, 65535 / subspaces);
  search.tableStep = (2 * range) / top;
  search.tableOffset = 2 * f32x4.extract_lane(offset, 0);

  const factor = f32x4.splat(top / range);
  for (let subspace: usize = 0; subspace < subspaces; subspace++) {
    const at = floats + subspace * 64;
    const low = i16x8.narrow_i32x4_s(roundSmall(at, factor), roundSmall(at + 16, factor));
    const high = i16x8.narrow_i32x4_s(roundSmall(at + 32, factor), roundSmall(at + 48, factor));
    v128.store(search.table + subspace * 16, i8x16.narrow_i16x8_u(low, high));
  }
  memory.fill(search.table + subspaces * 16, 0, search.codeBytes * 32 - subspaces * 16);
}

/** Adding 2^23 leaves a small non-negative float's nearest integer in its low bits. */
function roundSmall(at: usize, factor: v128): v128 {
  const magic = f32x4.splat(8388608);
  return i32x4.sub(f32x4.add(f32x4.mul(v128.load(at), factor), magic), magic);
}

/** The nearest cluster not yet visited, as a heap entry. */
export function nextCluster(search: Search): u64 {
  return ~pop(search.clusters, search.clustersLeft--);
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
