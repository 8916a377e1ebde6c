/** A byte offset into an arena's memory. */
export type Address = number;

/** The functions of assembly/index.ts, where each is documented. */
export interface Kernels {
  distance(metric: number, query: Address, vector: Address, dimension: number): number;
  distances(metric: number, query: Address, vectors: Address, count: number, dimension: number, out: Address): void;
  squaredNorm(vector: Address, dimension: number): number;
  /** The result is signed. */
  hashWords(start: Address, words: number, seed: number): number;

  project(vector: Address, dimension: number, scale: number, origin: Address, width: number, out: Address): void;
  roundToBytes(floats: Address, count: number, scale: number, out: Address): void;

  sketchRows(vectors: Address, count: number, dimension: number, out: Address): void;
  sketchQuery(query: Address, dimension: number, out: Address): void;
  expandSketches(sketches: Address, count: number, width: number, out: Address): void;
  dotSketches(query: Address, sketches: Address, rows: Address, count: number, width: number, out: Address): void;
  listBits(bitmap: Address, count: number, out: Address): number;
  pickSketches(
    metric: number,
    query: Address,
    sketches: Address,
    rows: Address,
    count: number,
    width: number,
    products: Address,
    topK: number,
    bound: number,
    heap: Address,
  ): number;

  assignNearest(
    points: Address,
    count: number,
    centroids: Address,
    centroidCount: number,
    width: number,
    nearest: Address,
    gaps: Address,
    scratch: Address,
  ): void;
  accumulateMeans(
    points: Address,
    count: number,
    centroids: Address,
    centroidCount: number,
    width: number,
    nearest: Address,
    sizes: Address,
  ): void;

  subtractCentroids(points: Address, count: number, width: number, centroids: Address, nearest: Address): void;
  refineCodebook(
    residuals: Address,
    count: number,
    width: number,
    subDimension: number,
    codebook: Address,
    scratch: Address,
  ): void;
  encodeRecords(
    residuals: Address,
    count: number,
    width: number,
    subDimension: number,
    codebook: Address,
    centroids: Address,
    nearest: Address,
    withBias: boolean,
    records: Address,
  ): void;

  searchBytes(width: number, subDimension: number, clusterCount: number, poolCapacity: number): number;
  beginSearch(
    search: Address,
    query: Address,
    width: number,
    subDimension: number,
    isDot: boolean,
    codebook: Address,
    centroidNorms: Address,
    clusterCount: number,
    records: Address,
    passing: Address,
    poolCapacity: number,
    threshold: number,
  ): void;
  clusterTermsOf(search: Address): Address;
  scanClusters(search: Address, clusterStarts: Address, minRows: number, anchor: number, reach: number): number;
  scanPassing(search: Address, rowCount: number): number;
  finishSearch(search: Address, errorScale: number, roundingScale: number): Address;

  walkBytes(rowCount: number): number;
  beginWalk(search: Address, walk: Address, rowCount: number, clusterStarts: Address): number;
  rowsEstimatedBy(walk: Address): number;
  stepWalk(search: Address, walk: Address): number;

  graphBytes(rowCount: number, listSize: number): number;
  beginGraph(graph: Address, rows: Address, rowCount: number, width: number, listSize: number, alpha: number): void;
  insertNodes(graph: Address, order: Address, count: number, start: number): void;
  finishNode(graph: Address, row: number, out: Address): number;
}
