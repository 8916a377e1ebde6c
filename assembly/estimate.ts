// Estimates the distance to 16 rows at once, with byte shuffles as table look-ups (André, Kermarrec and Le Scouarnec's
// "fast scan"). Codes are stored row by row and transposed in registers, so any 16 rows make a batch: a filtered scan
// pays only for the rows that pass, and the graph walk uses the same copy of the codes.
import { RECORD_TAIL_BYTES } from "./pq";
import { BATCH_ROWS, Search } from "./search";

function zipRows(a: usize, b: usize): v128 {
  return v128.shuffle<u8>(
    v128.load64_zero(a),
    v128.load64_zero(b),
    0,
    16,
    1,
    17,
    2,
    18,
    3,
    19,
    4,
    20,
    5,
    21,
    6,
    22,
    7,
    23,
  );
}

function zipLow16(a: v128, b: v128): v128 {
  return v128.shuffle<u16>(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
}

function zipHigh16(a: v128, b: v128): v128 {
  return v128.shuffle<u16>(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

function zipLow32(a: v128, b: v128): v128 {
  return v128.shuffle<u32>(a, b, 0, 4, 1, 5);
}

function zipHigh32(a: v128, b: v128): v128 {
  return v128.shuffle<u32>(a, b, 2, 6, 3, 7);
}

/** `column` holds one code byte of each row. */
function lookUp(table: usize, column: v128, nibble: v128): v128 {
  return i8x16.add(
    i8x16.swizzle(v128.load(table), v128.and(column, nibble)),
    i8x16.swizzle(v128.load(table, 64), v128.and(i16x8.shr_u(column, 4), nibble)),
  );
}

/** Two code bytes of the first eight rows, and of the last eight. */
function lookUpPair(table: usize, first: v128, last: v128, nibble: v128): v128 {
  return i8x16.add(
    inline.always(lookUp(table, v128.shuffle<u64>(first, last, 0, 2), nibble)),
    inline.always(lookUp(table + 16, v128.shuffle<u64>(first, last, 1, 3), nibble)),
  );
}

/** Fills `search.estimates` for the rows of `search.batch`, of which there is at least one. */
export function estimateBatch(search: Search): void {
  const codeBytes = search.codeBytes;
  const size = <usize>search.batchSize;
  // The records' addresses borrow the estimates' place, and a short batch repeats its last row.
  const slots = search.estimates;
  for (let i: usize = 0; i < <usize>BATCH_ROWS; i++) {
    const row = load<u32>(search.batch + min(i, size - 1) * 4);
    store<usize>(slots + i * 4, search.records + <usize>row * (codeBytes + RECORD_TAIL_BYTES));
  }

  const nibble = i8x16.splat(15);
  // A 16-bit lane of `both` sums an even row plus 256 times the odd row beside it.
  let both = i16x8.splat(0);
  let odd = both;
  for (let at: usize = 0, table = search.table; at < codeBytes; at += 8, table += 256) {
    const r0 = inline.always(zipRows(load<usize>(slots) + at, load<usize>(slots, 4) + at));
    const r1 = inline.always(zipRows(load<usize>(slots, 8) + at, load<usize>(slots, 12) + at));
    const r2 = inline.always(zipRows(load<usize>(slots, 16) + at, load<usize>(slots, 20) + at));
    const r3 = inline.always(zipRows(load<usize>(slots, 24) + at, load<usize>(slots, 28) + at));
    const r4 = inline.always(zipRows(load<usize>(slots, 32) + at, load<usize>(slots, 36) + at));
    const r5 = inline.always(zipRows(load<usize>(slots, 40) + at, load<usize>(slots, 44) + at));
    const r6 = inline.always(zipRows(load<usize>(slots, 48) + at, load<usize>(slots, 52) + at));
    const r7 = inline.always(zipRows(load<usize>(slots, 56) + at, load<usize>(slots, 60) + at));
    const low0 = zipLow16(r0, r1),
      low1 = zipLow16(r2, r3),
      low2 = zipLow16(r4, r5),
      low3 = zipLow16(r6, r7);
    const high0 = zipHigh16(r0, r1),
      high1 = zipHigh16(r2, r3),
      high2 = zipHigh16(r4, r5),
      high3 = zipHigh16(r6, r7);
    const s0 = inline.always(lookUpPair(table, zipLow32(low0, low1), zipLow32(low2, low3), nibble));
    const s1 = inline.always(lookUpPair(table + 32, zipHigh32(low0, low1), zipHigh32(low2, low3), nibble));
    const s2 = inline.always(lookUpPair(table + 128, zipLow32(high0, high1), zipLow32(high2, high3), nibble));
    const s3 = inline.always(lookUpPair(table + 160, zipHigh32(high0, high1), zipHigh32(high2, high3), nibble));
    both = i16x8.add(both, i16x8.add(i16x8.add(s0, s1), i16x8.add(s2, s3)));
    odd = i16x8.add(odd, i16x8.add(i16x8.shr_u(s0, 8), i16x8.shr_u(s1, 8)));
    odd = i16x8.add(odd, i16x8.add(i16x8.shr_u(s2, 8), i16x8.shr_u(s3, 8)));
  }
  const even = i16x8.sub(both, i16x8.shl(odd, 8));
  v128.store(search.sums, zipLow16(even, odd));
  v128.store(search.sums, zipHigh16(even, odd), 16);

  for (let i: usize = 0; i < size; i++) {
    const tail = load<usize>(slots + i * 4) + codeBytes;
    const fixed = load<f32>(tail) + load<f32>(search.clusterTerms + <usize>load<u16>(tail, 4) * 4);
    const product = search.tableOffset + search.tableStep * <f32>(<i32>load<u16>(search.sums + i * 2));
    store<f32>(slots + i * 4, fixed + load<f32>(tail, 8) * product);
  }
}
