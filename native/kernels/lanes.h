// Sixteen floats: one AVX-512 register, or two of AVX2.
#pragma once
#include <immintrin.h>

#define INLINE static inline __attribute__((always_inline))

#ifdef __AVX512F__
typedef __m512 Lanes;
#define LANEWISE(name, operation) \
  INLINE Lanes name(Lanes a, Lanes b) { return _mm512_##operation##_ps(a, b); }
INLINE Lanes splat(float value) { return _mm512_set1_ps(value); }
INLINE Lanes load_lanes(const float *at) { return _mm512_loadu_ps(at); }
INLINE void store_lanes(float *at, Lanes a) { _mm512_storeu_ps(at, a); }
INLINE __m256 low_half(Lanes a) { return _mm512_castps512_ps256(a); }
INLINE __m256 high_half(Lanes a) { return _mm512_extractf32x8_ps(a, 1); }
/** A bit for each lane in which a < b. */
INLINE unsigned below(Lanes a, Lanes b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
#else
typedef struct {
  __m256 low, high;
} Lanes;
#define LANEWISE(name, operation)                                                           \
  INLINE Lanes name(Lanes a, Lanes b) {                                                     \
    return (Lanes){_mm256_##operation##_ps(a.low, b.low), _mm256_##operation##_ps(a.high, b.high)}; \
  }
INLINE Lanes splat(float value) { return (Lanes){_mm256_set1_ps(value), _mm256_set1_ps(value)}; }
INLINE Lanes load_lanes(const float *at) { return (Lanes){_mm256_loadu_ps(at), _mm256_loadu_ps(at + 8)}; }
INLINE void store_lanes(float *at, Lanes a) { _mm256_storeu_ps(at, a.low), _mm256_storeu_ps(at + 8, a.high); }
INLINE __m256 low_half(Lanes a) { return a.low; }
INLINE __m256 high_half(Lanes a) { return a.high; }
INLINE unsigned below(Lanes a, Lanes b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a.low, b.low, _CMP_LT_OQ)) |
         _mm256_movemask_ps(_mm256_cmp_ps(a.high, b.high, _CMP_LT_OQ)) << 8;
}
#endif

LANEWISE(add, add)
LANEWISE(subtract, sub)
LANEWISE(multiply, mul)

/** Adds in the order of WebAssembly's four accumulators, and so rounds as they do. */
INLINE float sum_lanes(Lanes a) {
  __m256 low = low_half(a), high = high_half(a);
  __m128 four = _mm_add_ps(_mm_add_ps(_mm256_castps256_ps128(low), _mm256_extractf128_ps(low, 1)),
                           _mm_add_ps(_mm256_castps256_ps128(high), _mm256_extractf128_ps(high, 1)));
  __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
  return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}
