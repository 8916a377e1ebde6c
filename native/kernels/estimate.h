// assembly/estimate.ts, with the same bits. It reads up to 28 bytes past a record, for which the codes' layout has room.
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "lanes.h"

#define BATCH_ROWS 16
#define RECORD_TAIL_BYTES 12

/** For each row of a batch, the sum of its table entries, and two fields of its record. */
typedef struct {
  Lanes sum, bias, stretch;
} Lookup;

#ifdef __AVX512F__

/** Turns 32 bytes of each of 16 records into 8 registers, each with one 32-bit word of every record. */
INLINE void transpose_words(const uint8_t *at, const uint32_t *offsets, __m512i *words) {
  __m512i rows[8], pairs[8];
  // Two records to a register, paired so that the last step leaves all 16 in order.
  for (int i = 0; i < 8; i++) {
    const uint32_t *first = offsets + (i & 3) + (i & 4) * 2;
    rows[i] = _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const void *)(at + first[0]))),
                                 _mm256_loadu_si256((const void *)(at + first[4])), 1);
  }
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = _mm512_unpacklo_epi32(rows[i], rows[i + 1]);
    pairs[i + 1] = _mm512_unpackhi_epi32(rows[i], rows[i + 1]);
  }
  for (int i = 0; i < 4; i++) {
    __m512i a = pairs[i / 2], b = pairs[i / 2 + 2], c = pairs[i / 2 + 4], d = pairs[i / 2 + 6];
    __m512i early = i & 1 ? _mm512_unpackhi_epi64(a, b) : _mm512_unpacklo_epi64(a, b);
    __m512i late = i & 1 ? _mm512_unpackhi_epi64(c, d) : _mm512_unpacklo_epi64(c, d);
    words[i] = _mm512_shuffle_i32x4(early, late, 0x88);
    words[i + 4] = _mm512_shuffle_i32x4(early, late, 0xdd);
  }
}

/** A word holds eight codes. One 64-entry look-up serves its low nibbles, and one its high ones. */
INLINE __m512i look_up_word(const uint8_t *table, __m512i word) {
  const __m512i nibble = _mm512_set1_epi8(15), place = _mm512_set1_epi32(0x30201000);
  const int a_and_b_or_c = 0xea;
  __m512i low = _mm512_ternarylogic_epi32(word, nibble, place, a_and_b_or_c);
  __m512i high = _mm512_ternarylogic_epi32(_mm512_srli_epi32(word, 4), nibble, place, a_and_b_or_c);
  return _mm512_add_epi8(_mm512_permutexvar_epi8(low, _mm512_loadu_si512(table)),
                         _mm512_permutexvar_epi8(high, _mm512_loadu_si512(table + 64)));
}

INLINE __m512i add_words(__m512i sum, const uint8_t *table, const __m512i *words) {
  __m512i entries = _mm512_add_epi8(look_up_word(table, words[0]), look_up_word(table + 128, words[1]));
  return _mm512_dpbusd_epi32(sum, entries, _mm512_set1_epi8(1));
}

/** `last_words` is the number of code words after the last whole 32 bytes: 0, 2, 4 or 6, and a constant. */
INLINE Lookup look_up_with(int last_words, const uint8_t *at, const uint32_t *offsets, size_t code_bytes,
                           const uint8_t *table) {
  __m512i sum = _mm512_setzero_si512(), words[8], after[8];
  for (const uint8_t *end = at + (code_bytes & ~(size_t)31); at < end; at += 32, table += 1024) {
    transpose_words(at, offsets, words);
    for (int i = 0; i < 8; i += 2) sum = add_words(sum, table + i * 128, words + i);
  }
  transpose_words(at, offsets, words);
  for (int i = 0; i < last_words; i += 2) sum = add_words(sum, table + i * 128, words + i);
  if (last_words == 6) transpose_words(at + 32, offsets, after);
  __m512i stretch = last_words == 6 ? after[0] : words[last_words + 2];
  return (Lookup){_mm512_cvtepi32_ps(sum), _mm512_castsi512_ps(words[last_words]), _mm512_castsi512_ps(stretch)};
}

INLINE Lookup look_up(const uint8_t *records, const uint32_t *offsets, size_t code_bytes, const uint8_t *table) {
  switch (code_bytes % 32) {
    case 0: return look_up_with(0, records, offsets, code_bytes, table);
    case 8: return look_up_with(2, records, offsets, code_bytes, table);
    case 16: return look_up_with(4, records, offsets, code_bytes, table);
    default: return look_up_with(6, records, offsets, code_bytes, table);
  }
}

#else

INLINE __m256i load_two(const uint8_t *low, const uint8_t *high) {
  return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)low)),
                                 _mm_loadu_si128((const void *)high), 1);
}

/** Each half of `columns` has two code bytes of eight rows. */
INLINE __m256i look_up_pair(const uint8_t *table, __m256i columns) {
  const __m256i nibble = _mm256_set1_epi8(15);
  columns = _mm256_permute4x64_epi64(columns, 0xd8);
  __m256i low = _mm256_and_si256(columns, nibble), high = _mm256_and_si256(_mm256_srli_epi16(columns, 4), nibble);
  return _mm256_add_epi8(_mm256_shuffle_epi8(_mm256_loadu_si256((const void *)table), low),
                         _mm256_shuffle_epi8(_mm256_loadu_si256((const void *)(table + 64)), high));
}

/** Adds the entries of eight code bytes, given as four pairs of rows in each half. */
INLINE void add_eight(const uint8_t *table, const __m256i *pairs, __m256i *both, __m256i *odd) {
  for (int word = 0; word < 2; word++, table += 128) {
    __m256i a = word ? _mm256_unpackhi_epi16(pairs[0], pairs[1]) : _mm256_unpacklo_epi16(pairs[0], pairs[1]);
    __m256i b = word ? _mm256_unpackhi_epi16(pairs[2], pairs[3]) : _mm256_unpacklo_epi16(pairs[2], pairs[3]);
    __m256i entries = _mm256_add_epi8(look_up_pair(table, _mm256_unpacklo_epi32(a, b)),
                                      look_up_pair(table + 32, _mm256_unpackhi_epi32(a, b)));
    *both = _mm256_add_epi16(*both, entries);
    *odd = _mm256_add_epi16(*odd, _mm256_srli_epi16(entries, 8));
  }
}

INLINE __m128i add_halves(__m256i a) { return _mm_add_epi16(_mm256_castsi256_si128(a), _mm256_extracti128_si256(a, 1)); }

INLINE void load_tails(const uint8_t *tails, const uint32_t *offsets, __m256 *bias, __m256 *stretch) {
  __m256 rows[4];
  for (int i = 0; i < 4; i++) rows[i] = _mm256_castsi256_ps(load_two(tails + offsets[i], tails + offsets[i + 4]));
  __m256 early = _mm256_shuffle_ps(rows[0], rows[1], 0x88), late = _mm256_shuffle_ps(rows[2], rows[3], 0x88);
  *bias = _mm256_shuffle_ps(early, late, 0x88);
  *stretch = _mm256_shuffle_ps(early, late, 0xdd);
}

INLINE Lookup look_up(const uint8_t *records, const uint32_t *offsets, size_t code_bytes, const uint8_t *table) {
  __m256i both = _mm256_setzero_si256(), odd = both, early[4], late[4];
  for (size_t at = 0; at < code_bytes; at += 16, table += 512) {
    for (int i = 0; i < 4; i++) {
      __m256i a = load_two(records + at + offsets[2 * i], records + at + offsets[2 * i + 8]);
      __m256i b = load_two(records + at + offsets[2 * i + 1], records + at + offsets[2 * i + 9]);
      early[i] = _mm256_unpacklo_epi8(a, b), late[i] = _mm256_unpackhi_epi8(a, b);
    }
    add_eight(table, early, &both, &odd);
    if (at + 8 < code_bytes) add_eight(table + 256, late, &both, &odd);
  }
  __m128i odd_rows = add_halves(odd), even_rows = _mm_sub_epi16(add_halves(both), _mm_slli_epi16(odd_rows, 8));
  Lookup found;
  found.sum.low = _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_unpacklo_epi16(even_rows, odd_rows)));
  found.sum.high = _mm256_cvtepi32_ps(_mm256_cvtepu16_epi32(_mm_unpackhi_epi16(even_rows, odd_rows)));
  load_tails(records + code_bytes, offsets, &found.bias.low, &found.stretch.low);
  load_tails(records + code_bytes, offsets + 8, &found.bias.high, &found.stretch.high);
  return found;
}

#endif
