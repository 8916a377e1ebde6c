import { dot, sumLanes } from "./distance";

/**
 * The dot products of one vector with `count` consecutive rows, four rows at a time so that each load of the vector
 * serves four products. `width` is a multiple of 16.
 */
function dotRows(vector: usize, rows: usize, count: i32, width: i32, out: usize): void {
  const bytes = <usize>width * 4;
  let row = 0;
  for (; row + 4 <= count; row += 4) {
    let s0 = f32x4.splat(0),
      s1 = s0,
      s2 = s0,
      s3 = s0;
    const r0 = rows + <usize>row * bytes,
      r1 = r0 + bytes,
      r2 = r1 + bytes,
      r3 = r2 + bytes;
    for (let at: usize = 0; at < bytes; at += 32) {
      const x = v128.load(vector + at);
      const y = v128.load(vector + at, 16);
      s0 = f32x4.add(s0, inline.always(twoProducts(x, y, r0 + at)));
      s1 = f32x4.add(s1, inline.always(twoProducts(x, y, r1 + at)));
      s2 = f32x4.add(s2, inline.always(twoProducts(x, y, r2 + at)));
      s3 = f32x4.add(s3, inline.always(twoProducts(x, y, r3 + at)));
    }
    const to = out + <usize>row * 4;
    store<f32>(to, inline.always(sumLanes(s0)));
    store<f32>(to, inline.always(sumLanes(s1)), 4);
    store<f32>(to, inline.always(sumLanes(s2)), 8);
    store<f32>(to, inline.always(sumLanes(s3)), 12);
  }
  for (; row < count; row++) store<f32>(out + <usize>row * 4, dot(vector, rows + <usize>row * bytes, width));
}

function twoProducts(x: v128, y: v128, at: usize): v128 {
  return f32x4.add(f32x4.mul(x, v128.load(at)), f32x4.mul(y, v128.load(at, 16)));
}

// This many centroids stay in the first-level cache while every point is compared with them.
const CENTROID_TILE = 8;

/**
 * For each point, writes the index of its nearest centroid to `nearest` (u32) and the squared distance to `gaps` (f32).
 * `scratch` holds 64 bytes.
 */
export function assignNearest(
  points: usize,
  count: i32,
  centroids: usize,
  centroidCount: i32,
  width: i32,
  nearest: usize,
  gaps: usize,
  scratch: usize,
): void {
  const bytes = <usize>width * 4;
  for (let i = 0; i < count; i++) store<f32>(gaps + <usize>i * 4, Infinity);
  for (let first = 0; first < centroidCount; first += CENTROID_TILE) {
    const tile = centroids + <usize>first * bytes;
    const size = min(CENTROID_TILE, centroidCount - first);
    for (let c: usize = 0; c < <usize>size; c++) {
      store<f32>(scratch + c * 4, dot(tile + c * bytes, tile + c * bytes, width), 32);
    }
    for (let i: usize = 0; i < <usize>count; i++) {
      dotRows(points + i * bytes, tile, size, width, scratch);
      for (let c: usize = 0; c < <usize>size; c++) {
        const gap = load<f32>(scratch + c * 4, 32) - 2 * load<f32>(scratch + c * 4);
        if (gap < load<f32>(gaps + i * 4)) {
          store<f32>(gaps + i * 4, gap);
          store<u32>(nearest + i * 4, first + <u32>c);
        }
      }
    }
  }
  for (let i: usize = 0; i < <usize>count; i++) {
    const point = points + i * bytes;
    store<f32>(gaps + i * 4, max<f32>(0, load<f32>(gaps + i * 4) + dot(point, point, width)));
  }
}

/** Moves each centroid to the mean of its points, and writes their number to `sizes`. An empty one stays. */
export function accumulateMeans(
  points: usize,
  count: i32,
  centroids: usize,
  centroidCount: i32,
  width: i32,
  nearest: usize,
  sizes: usize,
): void {
  const bytes = <usize>width * 4;
  memory.fill(sizes, 0, <usize>centroidCount * 4);
  for (let i: usize = 0; i < <usize>count; i++) {
    const cluster = <usize>load<u32>(nearest + i * 4);
    const size = load<u32>(sizes + cluster * 4) + 1;
    store<u32>(sizes + cluster * 4, size);
    const point = points + i * bytes;
    const centroid = centroids + cluster * bytes;
    if (size == 1) {
      memory.copy(centroid, point, bytes);
      continue;
    }
    const weight = f32x4.splat(<f32>1 / <f32>size);
    for (let at: usize = 0; at < bytes; at += 16) {
      const mean = v128.load(centroid + at);
      v128.store(centroid + at, f32x4.add(mean, f32x4.mul(f32x4.sub(v128.load(point + at), mean), weight)));
    }
  }
}
