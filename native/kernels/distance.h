// assembly/distance.ts, with the same bits.
#pragma once
#include <math.h>
#include <stddef.h>

#include "lanes.h"

enum { EUCLIDEAN, COSINE, DOT };

/** Rows are measured several at a time, since each one's sum is a single chain of additions. */
#define ROWS_AT_ONCE 4

INLINE int is_safe(float value) { return fabsf(value) > 1e-30f && fabsf(value) < 1e37f; }

static double wide_sum(int of_gaps, const float *a, const float *b, size_t dimension) {
  double sum = 0;
  for (size_t d = 0; d < dimension; d++) {
    double gap = (double)a[d] - b[d];
    sum += of_gaps ? gap * gap : (double)a[d] * b[d];
  }
  return sum;
}

/** Ends a sum of products or of squared gaps, of which `lanes` holds all but the last few. */
INLINE double finish_sum(int of_gaps, Lanes lanes, const float *a, const float *b, size_t dimension) {
  float sum = sum_lanes(lanes);
  for (size_t d = dimension & ~(size_t)15; d < dimension; d++) sum += of_gaps ? (a[d] - b[d]) * (a[d] - b[d]) : a[d] * b[d];
  return is_safe(sum) ? sum : wide_sum(of_gaps, a, b, dimension);
}

static double squared_norm(const float *vector, size_t dimension) {
  Lanes sum = splat(0);
  for (size_t d = 0; d + 16 <= dimension; d += 16) sum = add(sum, multiply(load_lanes(vector + d), load_lanes(vector + d)));
  return finish_sum(0, sum, vector, vector, dimension);
}

INLINE void measure_rows(int metric, const float *query, double query_norm, const float *rows, int count,
                         size_t dimension, double *out) {
  Lanes sums[ROWS_AT_ONCE], norms[ROWS_AT_ONCE];
  for (int i = 0; i < count; i++) sums[i] = norms[i] = splat(0);
  for (size_t d = 0; d + 16 <= dimension; d += 16) {
    Lanes own = load_lanes(query + d);
    for (int i = 0; i < count; i++) {
      Lanes other = load_lanes(rows + i * dimension + d), gap = subtract(own, other);
      sums[i] = add(sums[i], metric == EUCLIDEAN ? multiply(gap, gap) : multiply(own, other));
      if (metric == COSINE) norms[i] = add(norms[i], multiply(other, other));
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < count; i++) {
    const float *row = rows + i * dimension;
    double sum = finish_sum(metric == EUCLIDEAN, sums[i], query, row, dimension);
    if (metric == COSINE) {
      double distance = 1 - sum / sqrt(query_norm * finish_sum(0, norms[i], row, row, dimension));
      out[i] = distance < 0 ? 0 : distance > 2 ? 2 : distance;
    } else {
      out[i] = metric == DOT ? 0 - sum : sum;
    }
  }
}

INLINE void measure_all(int metric, const float *query, const float *rows, size_t count, size_t dimension, double *out) {
  double query_norm = metric == COSINE ? squared_norm(query, dimension) : 0;
  size_t i = 0;
  for (; i + ROWS_AT_ONCE <= count; i += ROWS_AT_ONCE)
    measure_rows(metric, query, query_norm, rows + i * dimension, ROWS_AT_ONCE, dimension, out + i);
  for (; i < count; i++) measure_rows(metric, query, query_norm, rows + i * dimension, 1, dimension, out + i);
}

static void distances(int metric, const float *query, const float *rows, size_t count, size_t dimension, double *out) {
  if (metric == EUCLIDEAN) measure_all(EUCLIDEAN, query, rows, count, dimension, out);
  else if (metric == COSINE) measure_all(COSINE, query, rows, count, dimension, out);
  else measure_all(DOT, query, rows, count, dimension, out);
}
