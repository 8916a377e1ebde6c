// assembly/sketch.ts, with the same bits.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "lanes.h"

#define SKETCH_TAIL_BYTES 16

/** The integer products of a query with four sketches. */
INLINE __m128i dot_four(const int16_t *query, const int8_t **values, size_t width) {
  __m256i sums[4];
  size_t d = 0;
#ifdef __AVX512F__
  __m512i wide[4] = {0};
  for (; d + 32 <= width; d += 32) {
    __m512i own = _mm512_loadu_si512(query + d);
    for (int i = 0; i < 4; i++) {
      __m512i other = _mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)(values[i] + d)));
      wide[i] = _mm512_add_epi32(wide[i], _mm512_madd_epi16(own, other));
    }
  }
  for (int i = 0; i < 4; i++) sums[i] = _mm256_add_epi32(_mm512_castsi512_si256(wide[i]), _mm512_extracti64x4_epi64(wide[i], 1));
#else
  for (int i = 0; i < 4; i++) sums[i] = _mm256_setzero_si256();
#endif
  for (; d < width; d += 16) {
    __m256i own = _mm256_loadu_si256((const void *)(query + d));
    for (int i = 0; i < 4; i++) {
      __m256i other = _mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)(values[i] + d)));
      sums[i] = _mm256_add_epi32(sums[i], _mm256_madd_epi16(own, other));
    }
  }
  __m256i all = _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3]));
  return _mm_add_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
}

static void dot_sketches(const int16_t *query, const int8_t *sketches, const uint32_t *rows, size_t count, size_t width,
                         float *out) {
  float query_step = *(const float *)(query + width);
  for (size_t first = 0; first < count; first += 4) {
    const int8_t *values[4];
    __m128 steps;
    for (int i = 0; i < 4; i++) {
      size_t at = first + i < count ? first + i : count - 1;
      values[i] = sketches + (rows ? rows[at] : at) * (width + SKETCH_TAIL_BYTES);
      steps[i] = *(const float *)(values[i] + width);
    }
    __m128 products = _mm_cvtepi32_ps(dot_four(query, values, width)) * steps * query_step;
    if (first + 4 <= count) _mm_storeu_ps(out + first, products);
    else for (size_t i = first; i < count; i++) out[i] = products[i - first];
  }
}
