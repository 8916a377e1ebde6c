// assembly/kmeans.ts. Its products are fused and summed in another order, so a near tie may fall the other way.
#pragma once
#include "distance.h"

#ifdef __AVX512F__
typedef __m512 Register;
#define REGISTER(operation) _mm512_##operation##_ps
#define TILE_POINTS 6
INLINE __m256 fold(Register a) { return _mm256_add_ps(low_half(a), high_half(a)); }
#else
typedef __m256 Register;
#define REGISTER(operation) _mm256_##operation##_ps
#define TILE_POINTS 3
INLINE __m256 fold(Register a) { return a; }
#endif
#define TILE_CENTROIDS 4

INLINE __m128 sum_four(const Register *sums) {
  __m256 all = _mm256_hadd_ps(_mm256_hadd_ps(fold(sums[0]), fold(sums[1])), _mm256_hadd_ps(fold(sums[2]), fold(sums[3])));
  return _mm_add_ps(_mm256_castps256_ps128(all), _mm256_extractf128_ps(all, 1));
}

/** The products of a few points with a few centroids, which fill the registers. */
INLINE void multiply_tile(const float **points, const float **centroids, size_t width, __m128 *products) {
  Register sums[TILE_POINTS][TILE_CENTROIDS];
  for (int p = 0; p < TILE_POINTS; p++)
    for (int c = 0; c < TILE_CENTROIDS; c++) sums[p][c] = REGISTER(setzero)();
  for (size_t d = 0; d < width; d += sizeof(Register) / sizeof(float)) {
    Register own[TILE_POINTS];
    for (int p = 0; p < TILE_POINTS; p++) own[p] = REGISTER(loadu)(points[p] + d);
    for (int c = 0; c < TILE_CENTROIDS; c++) {
      Register other = REGISTER(loadu)(centroids[c] + d);
      for (int p = 0; p < TILE_POINTS; p++) sums[p][c] = REGISTER(fmadd)(own[p], other, sums[p][c]);
    }
  }
#pragma GCC unroll 6
  for (int p = 0; p < TILE_POINTS; p++) products[p] = sum_four(sums[p]);
}

INLINE size_t least(size_t a, size_t b) { return a < b ? a : b; }

static void assign_nearest(const float *points, size_t count, const float *centroids, size_t centroid_count,
                           size_t width, uint32_t *nearest, float *gaps) {
  for (size_t i = 0; i < count; i++) gaps[i] = INFINITY, nearest[i] = 0;
  for (size_t first = 0; first < centroid_count; first += TILE_CENTROIDS) {
    // A short tile repeats its last member, which cannot beat itself.
    const float *tile[TILE_CENTROIDS], *members[TILE_POINTS];
    __m128 norms, products[TILE_POINTS];
    for (int c = 0; c < TILE_CENTROIDS; c++) {
      tile[c] = centroids + least(first + c, centroid_count - 1) * width;
      norms[c] = squared_norm(tile[c], width);
    }
    for (size_t start = 0; start < count; start += TILE_POINTS) {
      for (int p = 0; p < TILE_POINTS; p++) members[p] = points + least(start + p, count - 1) * width;
      multiply_tile(members, tile, width, products);
      for (size_t i = start; i < least(start + TILE_POINTS, count); i++) {
        __m128 four = norms - 2 * products[i - start];
        if (!_mm_movemask_ps(_mm_cmplt_ps(four, _mm_set1_ps(gaps[i])))) continue;
        for (int c = 0; c < TILE_CENTROIDS; c++)
          if (four[c] < gaps[i]) gaps[i] = four[c], nearest[i] = least(first + c, centroid_count - 1);
      }
    }
  }
  for (size_t i = 0; i < count; i++) gaps[i] = fmaxf(0, gaps[i] + (float)squared_norm(points + i * width, width));
}
