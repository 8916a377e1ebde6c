import { type Random, sampleBelow } from "../../src/base/random.js";
import { type Matrix, rowOf } from "../../src/kernels/matrix.js";
import type { Metric } from "../../src/kernels/metric.js";
import type { Scratch } from "../../src/kernels/scratch.js";
import { storeCentroids } from "../../src/pq/codes.js";
import { KMeans, measureMeans } from "../../src/pq/kmeans.js";
import {
  beginQuantizer,
  encodeRows,
  orderByCluster,
  placeQuantizer,
  projectRows,
  trainCodebook,
} from "../../src/pq/train-codes.js";
import { rowsOf } from "../kernels/test-matrix.js";

/** Runs k-means over the points in two parts, as a build would on two threads. */
export function trainCentroids(scratch: Scratch, points: Matrix, count: number, random: Random): Matrix {
  const { arena, address, rowCount, dimension } = points;
  const start = Array.from(sampleBelow(random, rowCount, count), (row) => [...rowOf(points, row)]);
  const kMeans = new KMeans(Float32Array.from(start.flat()), dimension, random);
  const centroids = () => ({ arena, address: scratch.copyOf(kMeans.centroids), rowCount: count, dimension });
  const third = Math.floor(rowCount / 3);
  const parts = [
    { ...points, rowCount: third },
    { ...points, address: address + third * dimension * 4, rowCount: rowCount - third },
  ];
  for (; !kMeans.isDone; kMeans.endRound()) for (const part of parts) kMeans.add(measureMeans(part, centroids()));
  return centroids();
}

/** Trains on all the vectors, encodes them, and leaves them in cluster order. */
export function trainCodes(vectors: Matrix, metric: Metric, random: Random, scratch: Scratch) {
  const { quantizer, maxLength } = beginQuantizer(vectors, metric, vectors.rowCount);
  const codes = placeQuantizer(scratch, quantizer, vectors.rowCount);
  const points = projectRows(scratch, codes, vectors, maxLength);
  storeCentroids(codes, trainCentroids(scratch, points, codes.clusterCount, random));
  trainCodebook(codes, points, random);
  const order = orderByCluster(codes, encodeRows(codes, vectors));
  const rows = rowsOf(vectors);
  order.forEach((source, row) => rowOf(vectors, row).set(rows[source]));
  encodeRows(codes, vectors);
  return { codes, order };
}
