// A sketch is a vector rounded to integers, with a sure bound on what the rounding lost. Rows are rounded to 8 bits and
// queries to 16, so that a product reads a quarter of the bytes, in integer arithmetic.
//
//   values   `width` integers, the dimension padded with zeros to a multiple of 16
//   f32      step: the vector is about `step * values`
//   f32      the norm of the difference; infinite if the vector is too large or too small to be rounded
//   f32      the vector's norm
//   f32      its square
import { COSINE, DOT, sumLanes } from "./distance";
import { entryOf, push, replaceTop, scoreOf } from "./heap";

const SKETCH_TAIL_BYTES: usize = 16;

const SMALLEST_PEAK: f32 = 1e-15;
const LARGEST_PEAK: f32 = 1e15;
/** Covers float32's own rounding, here and in the exact distance, as a share of the product of two norms. */
const SLACK: f32 = 1e-4;

function widthOf(dimension: i32): usize {
  return (<usize>dimension + 15) & ~15;
}

function loadFour(vector: usize, at: usize, dimension: usize): v128 {
  if (at + 4 <= dimension) return v128.load(vector + at * 4);
  let four = f32x4.splat(0);
  if (at < dimension) four = v128.load_lane<f32>(vector + at * 4, four, 0);
  if (at + 1 < dimension) four = v128.load_lane<f32>(vector + at * 4 + 4, four, 1);
  if (at + 2 < dimension) four = v128.load_lane<f32>(vector + at * 4 + 8, four, 2);
  return four;
}

function peakOf(vector: usize, dimension: usize): f32 {
  // The bits of magnitudes order as integers.
  let peaks = i32x4.splat(0);
  for (let at: usize = 0; at < dimension; at += 4)
    peaks = i32x4.max_s(peaks, f32x4.abs(inline.always(loadFour(vector, at, dimension))));
  peaks = i32x4.max_s(peaks, v128.shuffle<i32>(peaks, peaks, 2, 3, 0, 1));
  return max(f32x4.extract_lane(peaks, 0), f32x4.extract_lane(peaks, 1));
}

function sketch<T>(vector: usize, dimension: i32, top: f32, out: usize): void {
  const width = widthOf(dimension);
  const peak = peakOf(vector, dimension);
  const isSound = peak == 0 || (peak > SMALLEST_PEAK && peak < LARGEST_PEAK);
  const step: f32 = isSound ? peak / top : 0;
  const factor = f32x4.splat(step > 0 ? 1 / step : 0);
  // Adding 1.5 * 2^23 leaves a small float's nearest integer in its low bits.
  const magic = f32x4.splat(12582912);
  let lost = f32x4.splat(0);
  let whole = lost;
  for (let at: usize = 0; at < width; at += 4) {
    const scaled = f32x4.mul(inline.always(loadFour(vector, at, dimension)), factor);
    const shifted = f32x4.add(scaled, magic);
    const gap = f32x4.sub(scaled, f32x4.sub(shifted, magic));
    lost = f32x4.add(lost, f32x4.mul(gap, gap));
    whole = f32x4.add(whole, f32x4.mul(scaled, scaled));
    const integers = i32x4.sub(shifted, magic);
    const shorts = i16x8.narrow_i32x4_s(integers, integers);
    if (sizeof<T>() == 2) v128.store64_lane(out + at * 2, shorts, 0);
    else v128.store32_lane(out + at, i8x16.narrow_i16x8_s(shorts, shorts), 0);
  }
  const tail = out + width * sizeof<T>();
  const norm = step * sqrt(sumLanes(whole));
  store<f32>(tail, step);
  store<f32>(tail, isSound ? step * sqrt(sumLanes(lost)) : Infinity, 4);
  store<f32>(tail, norm, 8);
  store<f32>(tail, norm * norm, 12);
}

function sketchBytes(dimension: i32): usize {
  return widthOf(dimension) + SKETCH_TAIL_BYTES;
}

export function sketchRows(vectors: usize, count: i32, dimension: i32, out: usize): void {
  for (let i: usize = 0; i < <usize>count; i++)
    sketch<i8>(vectors + i * dimension * 4, dimension, 127, out + i * sketchBytes(dimension));
}

/** `out` holds twice `sketchBytes`. The values are as large as keeps every product within 32 bits. */
export function sketchQuery(query: usize, dimension: i32, out: usize): void {
  sketch<i16>(query, dimension, <f32>min<usize>(32000, 2_000_000_000 / 127 / widthOf(dimension)), out);
}

/** Writes the vectors that some sketches stand for, as `width` floats each. */
export function expandSketches(sketches: usize, count: i32, width: i32, out: usize): void {
  for (let i: usize = 0; i < <usize>count; i++) {
    const values = sketches + i * sketchBytes(width);
    const step = load<f32>(values + width);
    for (let d: usize = 0; d < <usize>width; d++)
      store<f32>(out + (i * width + d) * 4, step * <f32>load<i8>(values + d));
  }
}

/**
 * Writes the product of a query's sketch with each of `count` rows' sketches (f32). They are those listed at `rows`
 * (u32), or the first ones if that is 0.
 */
export function dotSketches(query: usize, sketches: usize, rows: usize, count: i32, width: i32, out: usize): void {
  const queryStep = load<f32>(query + <usize>width * 2);
  for (let i: usize = 0; i < <usize>count; i++) {
    const values = sketches + (rows == 0 ? i : <usize>load<u32>(rows + i * 4)) * (<usize>width + SKETCH_TAIL_BYTES);
    let low = i32x4.splat(0);
    let high = low;
    for (let at: usize = 0; at < <usize>width; at += 16) {
      low = i32x4.add(low, i32x4.dot_i16x8_s(v128.load(query + at * 2), v128.load8x8_s(values + at)));
      high = i32x4.add(high, i32x4.dot_i16x8_s(v128.load(query + at * 2, 16), v128.load8x8_s(values + at, 8)));
    }
    low = i32x4.add(low, high);
    low = i32x4.add(low, v128.shuffle<i32>(low, low, 2, 3, 0, 1));
    const sum = i32x4.extract_lane(low, 0) + i32x4.extract_lane(low, 1);
    store<f32>(out + i * 4, <f32>sum * load<f32>(values + width) * queryStep);
  }
}

/** Writes the places of the set bits among the first `count` to `out` (u32), and returns their number. */
export function listBits(bitmap: usize, count: i32, out: usize): i32 {
  let listed: usize = 0;
  for (let base: u32 = 0; base < <u32>count; base += 32) {
    let bits = bitmap == 0 ? ~(<u32>0) : load<u32>(bitmap + (base >> 3));
    if (count - base < 32) bits &= ((<u32>1) << (count - base)) - 1;
    for (; bits != 0; bits &= bits - 1) store<u32>(out + listed++ * 4, base + ctz(bits));
  }
  return <i32>listed;
}

/**
 * Keeps, at the start of `rows`, those that may be among the `topK` nearest and within `bound`, and returns their
 * number. `products` come from `dotSketches`, and are overwritten. `heap` holds 8 bytes a row.
 */
export function pickSketches(
  metric: i32,
  query: usize,
  sketches: usize,
  rows: usize,
  count: i32,
  width: i32,
  products: usize,
  topK: i32,
  bound: f64,
  heap: usize,
): i32 {
  const queryError = load<f32>(query + <usize>width * 2, 4);
  const queryNorm = load<f32>(query + <usize>width * 2, 8);
  const rowErrorWeight = queryNorm + queryError;
  const rowNormWeight = queryError + SLACK * queryNorm;
  let limit = <f32>bound;
  let ranked = 0;
  let kept: usize = 0;
  for (let i: usize = 0; i < <usize>count; i++) {
    const row = load<u32>(rows + i * 4);
    const tail = sketches + <usize>row * (<usize>width + SKETCH_TAIL_BYTES) + width;
    const norm = load<f32>(tail, 8);
    let distance = -load<f32>(products + i * 4);
    let margin = rowErrorWeight * load<f32>(tail, 4) + rowNormWeight * norm;
    if (metric == COSINE) {
      const inverse = <f32>1 / (norm * queryNorm);
      distance = 1 + distance * inverse;
      margin *= inverse;
    } else if (metric != DOT) {
      const squares = queryNorm * queryNorm + load<f32>(tail, 12);
      distance = squares + 2 * distance;
      margin = 2 * margin + SLACK * squares;
    }
    // A NaN fails every comparison, and so its row is kept.
    if (distance - margin > limit) continue;
    store<u32>(rows + kept * 4, row);
    store<f32>(products + kept++ * 4, distance - margin);
    if (!(distance + margin < limit)) continue;
    if (ranked < topK) push(heap, ranked++, entryOf(distance + margin, row));
    else replaceTop(heap, ranked, entryOf(distance + margin, row));
    if (ranked == topK) limit = scoreOf(load<u64>(heap));
  }
  let left: usize = 0;
  for (let i: usize = 0; i < kept; i++)
    if (!(load<f32>(products + i * 4) > limit)) store<u32>(rows + left++ * 4, load<u32>(rows + i * 4));
  return <i32>left;
}
