export const EUCLIDEAN: i32 = 0;
export const COSINE: i32 = 1;
export const DOT: i32 = 2;

// Outside this range a float32 sum has overflowed or lost its digits, and the distance is taken again in float64.
const SMALLEST_SAFE: f32 = 1e-30;
const LARGEST_SAFE: f32 = 1e37;

export function sumLanes(v: v128): f32 {
  const pairs = f32x4.add(v, v128.shuffle<f32>(v, v, 2, 3, 0, 1));
  return f32x4.extract_lane(pairs, 0) + f32x4.extract_lane(pairs, 1);
}

function addProduct(sum: v128, a: usize, b: usize): v128 {
  return f32x4.add(sum, f32x4.mul(v128.load(a), v128.load(b)));
}

function addSquaredGap(sum: v128, a: usize, b: usize): v128 {
  const gap = f32x4.sub(v128.load(a), v128.load(b));
  return f32x4.add(sum, f32x4.mul(gap, gap));
}

export function dot(a: usize, b: usize, dimension: i32): f32 {
  const bytes = <usize>dimension * 4;
  let s0 = f32x4.splat(0),
    s1 = s0,
    s2 = s0,
    s3 = s0;
  let at: usize = 0;
  for (; at + 64 <= bytes; at += 64) {
    s0 = inline.always(addProduct(s0, a + at, b + at));
    s1 = inline.always(addProduct(s1, a + at + 16, b + at + 16));
    s2 = inline.always(addProduct(s2, a + at + 32, b + at + 32));
    s3 = inline.always(addProduct(s3, a + at + 48, b + at + 48));
  }
  let sum = inline.always(sumLanes(f32x4.add(f32x4.add(s0, s1), f32x4.add(s2, s3))));
  for (; at < bytes; at += 4) sum += load<f32>(a + at) * load<f32>(b + at);
  return sum;
}

export function squaredL2(a: usize, b: usize, dimension: i32): f32 {
  const bytes = <usize>dimension * 4;
  let s0 = f32x4.splat(0),
    s1 = s0,
    s2 = s0,
    s3 = s0;
  let at: usize = 0;
  for (; at + 64 <= bytes; at += 64) {
    s0 = inline.always(addSquaredGap(s0, a + at, b + at));
    s1 = inline.always(addSquaredGap(s1, a + at + 16, b + at + 16));
    s2 = inline.always(addSquaredGap(s2, a + at + 32, b + at + 32));
    s3 = inline.always(addSquaredGap(s3, a + at + 48, b + at + 48));
  }
  let sum = inline.always(sumLanes(f32x4.add(f32x4.add(s0, s1), f32x4.add(s2, s3))));
  for (; at < bytes; at += 4) {
    const gap = load<f32>(a + at) - load<f32>(b + at);
    sum += gap * gap;
  }
  return sum;
}

function isSafe(value: f32): bool {
  return abs(value) > SMALLEST_SAFE && abs(value) < LARGEST_SAFE;
}

export function wideDot(a: usize, b: usize, dimension: i32): f64 {
  let sum: f64 = 0;
  for (let at: usize = 0; at < <usize>dimension * 4; at += 4) sum += <f64>load<f32>(a + at) * <f64>load<f32>(b + at);
  return sum;
}

function wideSquaredL2(a: usize, b: usize, dimension: i32): f64 {
  let sum: f64 = 0;
  for (let at: usize = 0; at < <usize>dimension * 4; at += 4) {
    const gap = <f64>load<f32>(a + at) - <f64>load<f32>(b + at);
    sum += gap * gap;
  }
  return sum;
}

export function squaredNorm(a: usize, dimension: i32): f64 {
  const narrow = dot(a, a, dimension);
  return isSafe(narrow) ? <f64>narrow : wideDot(a, a, dimension);
}

function measure(metric: i32, query: usize, queryNorm: f64, vector: usize, dimension: i32): f64 {
  if (metric == EUCLIDEAN) {
    const narrow = squaredL2(query, vector, dimension);
    return isSafe(narrow) ? <f64>narrow : wideSquaredL2(query, vector, dimension);
  }
  const narrow = dot(query, vector, dimension);
  const product = isSafe(narrow) ? <f64>narrow : wideDot(query, vector, dimension);
  if (metric == DOT) return 0 - product;
  return min(2, max(0, 1 - product / sqrt(queryNorm * squaredNorm(vector, dimension))));
}

/** Squared Euclidean distance, one less the cosine, or the negated dot product. Smaller is nearer in all three. */
export function distance(metric: i32, query: usize, vector: usize, dimension: i32): f64 {
  return measure(metric, query, metric == COSINE ? squaredNorm(query, dimension) : 0, vector, dimension);
}

/** Writes one float64 to `out` for each of `count` consecutive vectors. */
export function distances(metric: i32, query: usize, vectors: usize, count: i32, dimension: i32, out: usize): void {
  const queryNorm = metric == COSINE ? squaredNorm(query, dimension) : 0;
  for (let i = 0; i < count; i++) {
    store<f64>(out + <usize>i * 8, measure(metric, query, queryNorm, vectors + <usize>i * dimension * 4, dimension));
  }
}

const HASH_MULTIPLIER: u32 = 0x9e3779b1;

function stirLanes(state: v128, words: v128): v128 {
  const product = i32x4.mul(v128.xor(state, words), i32x4.splat(HASH_MULTIPLIER));
  return v128.xor(product, i32x4.shr_u(product, 15));
}

function stir(state: u32, word: u32): u32 {
  const product = (state ^ word) * HASH_MULTIPLIER;
  return product ^ (product >> 15);
}

/**
 * The checksum of a vector or a graph node. Each step is a bijection of both its inputs, so a change to any one word
 * always changes the result. It is part of the stored format.
 */
export function hashWords(start: usize, words: i32, seed: u32): u32 {
  const end = start + <usize>words * 4;
  let a = i32x4(1, 2, 3, 4),
    b = i32x4(5, 6, 7, 8),
    c = i32x4(9, 10, 11, 12),
    d = i32x4(13, 14, 15, 16);
  let at = start;
  for (; at + 64 <= end; at += 64) {
    a = inline.always(stirLanes(a, v128.load(at)));
    b = inline.always(stirLanes(b, v128.load(at, 16)));
    c = inline.always(stirLanes(c, v128.load(at, 32)));
    d = inline.always(stirLanes(d, v128.load(at, 48)));
  }
  a = stirLanes(stirLanes(stirLanes(stirLanes(i32x4.splat(0), a), b), c), d);
  let state = stir(seed, HASH_MULTIPLIER);
  state = stir(stir(state, i32x4.extract_lane(a, 0)), i32x4.extract_lane(a, 1));
  state = stir(stir(state, i32x4.extract_lane(a, 2)), i32x4.extract_lane(a, 3));
  for (; at < end; at += 4) state = stir(state, load<u32>(at));
  return state;
}
