// assembly/scan.ts, with the same candidates.
#pragma once
#include <math.h>

#include "estimate.h"
#include "pool.h"

/** The first fields of the class in assembly/search.ts. */
typedef struct {
  uint32_t records, code_bytes, passing, is_dot, table;
  float table_step, table_offset;
  uint32_t cluster_terms, cluster_keys, group_keys, clusters_left, pool, pool_size, pool_capacity;
  float threshold;
} Search;

#define GROUP_SIZE 64
#define CLUSTER_MASK 4095
#define QUEUE_ROWS 256
#define LINE_BYTES 64
#define DENSE_SHARE 3

/** Rows wait in a queue, each as its record's offset and its cluster's term, until they make whole batches. */
typedef struct {
  _Alignas(64) uint32_t offsets[QUEUE_ROWS + 3 * BATCH_ROWS];
  _Alignas(64) float terms[QUEUE_ROWS + 3 * BATCH_ROWS];
  Pool pool;
  Search *search;
  const uint8_t *records, *table;
  /** What is left to prefetch of the next cluster, whose place the processor cannot guess. */
  const uint8_t *ahead, *ahead_end;
  const uint32_t *passing;
  uint32_t record_bytes, queued, scanned;
} Scan;

static void open_scan(Scan *scan, uint8_t *memory, Search *search) {
  scan->search = search;
  scan->records = memory + search->records;
  scan->table = memory + search->table;
  scan->passing = search->passing ? (const uint32_t *)(memory + search->passing) : NULL;
  scan->record_bytes = search->code_bytes + RECORD_TAIL_BYTES;
  scan->queued = scan->scanned = 0;
  scan->ahead = scan->ahead_end = NULL;
  memset(scan->offsets, 0, sizeof scan->offsets);
  memset(scan->terms, 0, sizeof scan->terms);
  open_pool(&scan->pool, (uint64_t *)(memory + search->pool), search->pool_capacity, search->threshold);
}

INLINE void prefetch_ahead(Scan *scan, size_t bytes) {
  const uint8_t *at = scan->ahead, *end = at + bytes < scan->ahead_end ? at + bytes : scan->ahead_end;
  for (; at < end; at += LINE_BYTES) __builtin_prefetch(at, 0, 2);
  scan->ahead = at;
}

/** Estimates the first `count` rows of the queue, and moves the next batch to its front. */
static void drain(Scan *scan, uint32_t count) {
  const uint8_t *records = scan->records;
  const Lanes step = splat(scan->search->table_step), offset = splat(scan->search->table_offset);
  const size_t code_bytes = scan->search->code_bytes;
  for (uint32_t first = 0; first < count; first += BATCH_ROWS) {
    const uint32_t *offsets = scan->offsets + first;
    prefetch_ahead(scan, BATCH_ROWS * scan->record_bytes);
    Lookup found = look_up(records, offsets, code_bytes, scan->table);
    Lanes product = add(offset, multiply(step, found.sum));
    Lanes lanes = add(add(found.bias, load_lanes(scan->terms + first)), multiply(found.stretch, product));
    unsigned better = below(lanes, splat(scan->pool.threshold));
    if (!better) continue;
    if (count - first < BATCH_ROWS) better &= (1u << (count - first)) - 1;
    float estimates[BATCH_ROWS];
    store_lanes(estimates, lanes);
    for (; better; better &= better - 1) {
      int i = __builtin_ctz(better);
      if (estimates[i] < scan->pool.threshold) admit(&scan->pool, estimates[i], offsets[i] / scan->record_bytes);
    }
  }
  memmove(scan->offsets, scan->offsets + count, BATCH_ROWS * sizeof(uint32_t));
  memmove(scan->terms, scan->terms + count, BATCH_ROWS * sizeof(float));
  scan->queued -= count;
  scan->scanned += count;
}

INLINE void drain_whole_batches(Scan *scan) {
  if (scan->queued >= BATCH_ROWS) drain(scan, scan->queued & -BATCH_ROWS);
}

static uint32_t close_scan(Scan *scan) {
  drain(scan, scan->queued);
  close_pool(&scan->pool);
  scan->search->pool_size = scan->pool.size;
  scan->search->threshold = scan->pool.threshold;
  return scan->scanned;
}

/** Queues those of the 16 rows from `base` on whose bits are set. */
INLINE void queue_rows(Scan *scan, uint32_t base, uint32_t bits, float term) {
  uint32_t *offsets = scan->offsets + scan->queued;
#ifdef __AVX512F__
  __m512i rows = _mm512_add_epi32(_mm512_set1_epi32(base), _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
  _mm512_storeu_si512(offsets, _mm512_maskz_compress_epi32(bits, _mm512_mullo_epi32(rows, _mm512_set1_epi32(scan->record_bytes))));
#else
  uint32_t record_bytes = scan->record_bytes;
  if (bits == 0xffff) for (int i = 0; i < BATCH_ROWS; i++) offsets[i] = (base + i) * record_bytes;
  else for (uint32_t left = bits; left; left &= left - 1) *offsets++ = (base + __builtin_ctz(left)) * record_bytes;
#endif
  store_lanes(scan->terms + scan->queued, splat(term));
  scan->queued += __builtin_popcount(bits);
}

INLINE void scan_rows(Scan *scan, uint32_t start, uint32_t end, float term) {
  for (uint32_t base = start & -16; base < end; base += 16) {
    uint32_t bits = scan->passing ? ((const uint16_t *)scan->passing)[base / 16] : 0xffff;
    if (base < start) bits &= ~0u << (start - base);
    if (end - base < 16) bits &= (1u << (end - base)) - 1;
    queue_rows(scan, base, bits, term);
    if (scan->queued >= QUEUE_ROWS) drain_whole_batches(scan);
  }
  drain_whole_batches(scan);
}

INLINE int32_t least_of_group(const int32_t *keys) {
  int32_t least = INT32_MAX;
  for (int i = 0; i < GROUP_SIZE; i++) least = keys[i] < least ? keys[i] : least;
  return least;
}

INLINE uint32_t next_cluster(int32_t *cluster_keys, int32_t *group_keys) {
  uint32_t cluster = least_of_group(group_keys) & CLUSTER_MASK;
  cluster_keys[cluster] = INT32_MAX;
  group_keys[cluster / GROUP_SIZE] = least_of_group(cluster_keys + (cluster & -GROUP_SIZE));
  return cluster;
}

static uint32_t scan_clusters(uint8_t *memory, Search *search, const uint32_t *starts, uint32_t min_rows, float anchor,
                              float reach) {
  Scan scan;
  open_scan(&scan, memory, search);
  int32_t *cluster_keys = (int32_t *)(memory + search->cluster_keys), *group_keys = (int32_t *)(memory + search->group_keys);
  const float *terms = (const float *)(memory + search->cluster_terms);
  uint32_t coming = next_cluster(cluster_keys, group_keys), passed_over = 0;
  float filled_at = terms[coming];
  while (search->clusters_left-- > 0) {
    uint32_t cluster = coming;
    float worst = scan.pool.threshold;
    if (worst == INFINITY) filled_at = terms[cluster];
    else if (scan.scanned + scan.queued >= min_rows) {
      float limit = search->is_dot ? worst + reach : fmaxf(filled_at, anchor * worst) + reach * fmaxf(0, worst);
      if (terms[cluster] > limit) break;
    }
    const uint8_t *unfetched = scan.ahead, *unfetched_end = scan.ahead_end;
    for (; unfetched < unfetched_end; unfetched += LINE_BYTES) __builtin_prefetch(unfetched, 0, 2);
    if (search->clusters_left > 0) coming = next_cluster(cluster_keys, group_keys);
    // Under a strict filter most of a cluster is never read.
    if ((scan.scanned + scan.queued) * DENSE_SHARE >= passed_over) {
      scan.ahead = scan.records + (size_t)starts[coming] * scan.record_bytes;
      scan.ahead_end = scan.records + (size_t)starts[coming + 1] * scan.record_bytes;
    } else scan.ahead = scan.ahead_end;
    passed_over += starts[cluster + 1] - starts[cluster];
    scan_rows(&scan, starts[cluster], starts[cluster + 1], terms[cluster]);
  }
  return close_scan(&scan);
}

static uint32_t scan_passing(uint8_t *memory, Search *search, uint32_t row_count) {
  Scan scan;
  open_scan(&scan, memory, search);
  const float *terms = (const float *)(memory + search->cluster_terms);
  for (uint32_t base = 0; base < row_count; base += 32) {
    uint32_t bits = scan.passing ? scan.passing[base / 32] : ~0u;
    if (!bits) continue;
    if (row_count - base < 32) bits &= (1u << (row_count - base)) - 1;
    for (; bits; bits &= bits - 1) {
      uint32_t offset = (base + __builtin_ctz(bits)) * scan.record_bytes;
      __builtin_prefetch(scan.records + offset);
      scan.offsets[scan.queued] = offset;
      scan.terms[scan.queued++] = terms[*(const uint16_t *)(scan.records + offset + search->code_bytes + 4)];
    }
    if (scan.queued >= QUEUE_ROWS) drain_whole_batches(&scan);
  }
  return close_scan(&scan);
}
