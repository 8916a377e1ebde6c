// The kernels allocate nothing: every pointer is an address that the caller owns. src/kernels/exports.ts types them.
export { distance, distances, hashWords, squaredNorm } from "./distance";
export { project, roundToBytes } from "./projection";
export { accumulateMeans, assignNearest } from "./kmeans";
export { encodeRecords, refineCodebook, subtractCentroids } from "./pq";
export { beginSearch, finishSearch, searchBytes, clusterTermsOf } from "./search";
export { scanClusters, scanPassing } from "./scan";
export { dotSketches, expandSketches, listBits, pickSketches, sketchQuery, sketchRows } from "./sketch";
export { beginWalk, rowsEstimatedBy, stepWalk, walkBytes } from "./walk";
export { beginGraph, finishNode, graphBytes, insertNodes } from "./vamana";
