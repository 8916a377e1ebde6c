// The best rows of a scan. It ends as assembly/heap.ts would leave it: the same entries, in the order of a max-heap.
#pragma once
#include <stdint.h>
#include <string.h>

#include "lanes.h"

/** Up to this size AVX-512 keeps the pool sorted, since shifting all of it costs less than a heap's wrong guesses. */
#ifdef __AVX512F__
#define MAX_SORTED 256
#else
#define MAX_SORTED 0
#endif

typedef struct {
  _Alignas(64) uint64_t sorted[MAX_SORTED + 8];
  uint64_t *heap;
  uint32_t size, capacity;
  float threshold;
} Pool;

INLINE uint64_t entry_of(float score, uint32_t id) {
  int32_t bits;
  memcpy(&bits, &score, 4);
  return (uint64_t)(uint32_t)(bits ^ ((bits >> 31) | INT32_MIN)) << 32 | id;
}

INLINE float score_of(uint64_t entry) {
  int32_t bits = entry >> 32;
  float score;
  bits ^= (~bits >> 31) | INT32_MIN;
  memcpy(&score, &bits, 4);
  return score;
}

INLINE void open_pool(Pool *pool, uint64_t *heap, uint32_t capacity, float threshold) {
  pool->heap = heap, pool->size = 0, pool->capacity = capacity, pool->threshold = threshold;
  if (capacity <= MAX_SORTED) memset(pool->sorted, 0xff, (capacity + 7) / 8 * 64);
}

/** Returns the worst entry that it keeps. */
INLINE uint64_t insert_sorted(Pool *pool, uint64_t entry) {
#ifdef __AVX512F__
  __m512i added = _mm512_set1_epi64(entry), before = _mm512_setzero_si512();
  for (uint32_t i = 0; i < pool->capacity; i += 8) {
    __m512i own = _mm512_load_si512(pool->sorted + i), shifted = _mm512_alignr_epi64(own, before, 7);
    _mm512_store_si512(pool->sorted + i, _mm512_min_epu64(own, _mm512_max_epu64(shifted, added)));
    before = own;
  }
#endif
  return pool->sorted[pool->capacity - 1];
}

INLINE uint64_t insert_in_heap(Pool *pool, uint64_t entry) {
  uint64_t *heap = pool->heap;
  uint32_t at = 0, size = pool->size;
  if (size < pool->capacity) {
    for (at = size; at > 0 && heap[(at - 1) / 2] < entry; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  } else {
    for (uint32_t child = 1; child < size; at = child, child = 2 * at + 1) {
      if (child + 1 < size) child += heap[child + 1] > heap[child];
      if (heap[child] <= entry) break;
      heap[at] = heap[child];
    }
  }
  heap[at] = entry;
  return heap[0];
}

INLINE void admit(Pool *pool, float estimate, uint32_t row) {
  uint64_t entry = entry_of(estimate, row);
  uint64_t worst = MAX_SORTED && pool->capacity <= MAX_SORTED ? insert_sorted(pool, entry) : insert_in_heap(pool, entry);
  pool->size += pool->size < pool->capacity;
  if (pool->size == pool->capacity) pool->threshold = score_of(worst);
}

INLINE void close_pool(Pool *pool) {
  if (pool->capacity > MAX_SORTED) return;
  for (uint32_t i = 0; i < pool->size; i++) pool->heap[i] = pool->sorted[pool->size - 1 - i];
}
