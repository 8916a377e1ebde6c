// Product quantization of residuals (a row less its centroid), with 16 codewords a subspace.
//
// Codebook: for each of `width` dimensions, that component of the 16 codewords (64 bytes).
//
// Record, one a row:
//   codes    two 4-bit codes a byte, the even subspace low, padded with zeros to a multiple of 8 bytes
//   f32      bias: the part of the estimated distance that does not depend on the query
//   u16      cluster
//   u16      the norm of the quantization error, as the high half of an f32
//   f32      stretch: the factor by which the decoded residual is multiplied
import { squaredNorm } from "./distance";

export const RECORD_TAIL_BYTES: usize = 12;

export function codeBytesOf(width: i32, subDimension: i32): usize {
  return (<usize>(width / subDimension / 2) + 7) & ~7;
}

function addGap(sum: v128, value: v128, codewords: usize): v128 {
  const gap = f32x4.sub(value, v128.load(codewords));
  return f32x4.add(sum, f32x4.mul(gap, gap));
}

/** Non-negative floats order as integers, so the low four bits can carry the codeword's index through the minimum. */
function tagged(gaps: v128, indexes: v128): v128 {
  return v128.or(v128.and(gaps, i32x4.splat(~15)), indexes);
}

function nearestCodeword(values: usize, codewords: usize, subDimension: i32): usize {
  let g0 = f32x4.splat(0),
    g1 = g0,
    g2 = g0,
    g3 = g0;
  for (let d: usize = 0; d < <usize>subDimension; d++) {
    const value = v128.load32_splat(values + d * 4);
    const at = codewords + d * 64;
    g0 = inline.always(addGap(g0, value, at));
    g1 = inline.always(addGap(g1, value, at + 16));
    g2 = inline.always(addGap(g2, value, at + 32));
    g3 = inline.always(addGap(g3, value, at + 48));
  }
  let best = i32x4.min_s(
    i32x4.min_s(inline.always(tagged(g0, i32x4(0, 1, 2, 3))), inline.always(tagged(g1, i32x4(4, 5, 6, 7)))),
    i32x4.min_s(inline.always(tagged(g2, i32x4(8, 9, 10, 11))), inline.always(tagged(g3, i32x4(12, 13, 14, 15)))),
  );
  best = i32x4.min_s(best, v128.shuffle<i32>(best, best, 2, 3, 0, 1));
  return <usize>(min(i32x4.extract_lane(best, 0), i32x4.extract_lane(best, 1)) & 15);
}

/** Turns points into residuals, in place. */
export function subtractCentroids(points: usize, count: i32, width: i32, centroids: usize, nearest: usize): void {
  const bytes = <usize>width * 4;
  for (let i: usize = 0; i < <usize>count; i++) {
    const point = points + i * bytes;
    const centroid = centroids + <usize>load<u32>(nearest + i * 4) * bytes;
    for (let at: usize = 0; at < bytes; at += 16) {
      v128.store(point + at, f32x4.sub(v128.load(point + at), v128.load(centroid + at)));
    }
  }
}

/**
 * One round of Lloyd's algorithm in every subspace. A codeword that attracts nothing is moved beside the busiest one,
 * to split it in the next round. `scratch` is twice the size of the codebook.
 */
export function refineCodebook(
  residuals: usize,
  count: i32,
  width: i32,
  subDimension: i32,
  codebook: usize,
  scratch: usize,
): void {
  const step = <usize>subDimension;
  const sums = scratch;
  const sizes = scratch + <usize>width * 64;
  memory.fill(scratch, 0, <usize>width * 128);
  for (let i: usize = 0; i < <usize>count; i++) {
    const residual = residuals + i * width * 4;
    for (let first: usize = 0; first < <usize>width; first += step) {
      const cell = first * 64 + nearestCodeword(residual + first * 4, codebook + first * 64, subDimension) * 4;
      store<u32>(sizes + cell, load<u32>(sizes + cell) + 1);
      for (let d: usize = 0; d < step; d++) {
        store<f32>(sums + cell + d * 64, load<f32>(sums + cell + d * 64) + load<f32>(residual + (first + d) * 4));
      }
    }
  }
  for (let first: usize = 0; first < <usize>width; first += step) {
    moveCodewords(codebook + first * 64, sums + first * 64, sizes + first * 64, step);
  }
}

function moveCodewords(codewords: usize, sums: usize, sizes: usize, subDimension: usize): void {
  let busiest: usize = 0;
  for (let lane: usize = 0; lane < 64; lane += 4) {
    const size = load<u32>(sizes + lane);
    if (size > load<u32>(sizes + busiest)) busiest = lane;
    if (size == 0) continue;
    for (let at = lane; at < subDimension * 64; at += 64) store<f32>(codewords + at, load<f32>(sums + at) / <f32>size);
  }
  for (let lane: usize = 0; lane < 64; lane += 4) {
    if (load<u32>(sizes + lane) != 0) continue;
    for (let d: usize = 0; d < subDimension; d++) {
      const nudge = <f32>(<i32>((lane * 5 + d * 28) & 63) - 30) / 1024;
      store<f32>(codewords + d * 64 + lane, load<f32>(codewords + d * 64 + busiest) * (1 + nudge));
    }
  }
}

// A code whose cosine with its residual is under 0.2 says too little, and stretching it would only add noise.
const LEAST_SQUARED_COSINE: f64 = 0.04;
// So would stretching one that is this short beside a typical code: it is lost in the rounding of a query's table.
const LEAST_SQUARED_LENGTH: f64 = 0.001;

/**
 * Writes the record of each residual. A row is c + r, with c its centroid, and its squared distance from a query q is
 * |q - c|² + |r|² - 2 (q - c)·r. The decoded residual d stands in for r in the last term only, stretched by s so that
 * r·sd = |r|², as in Gao and Long's RaBitQ. The error r - sd is then at right angles to r, so the estimate is best for
 * the nearest queries. With bias = |r|² + 2s c·d, it is |q - c|² + bias - 2s q·d: one table of q·d serves all clusters.
 * Dot products need no bias.
 */
export function encodeRecords(
  residuals: usize,
  count: i32,
  width: i32,
  subDimension: i32,
  codebook: usize,
  centroids: usize,
  nearest: usize,
  withBias: bool,
  records: usize,
): void {
  const codeBytes = codeBytesOf(width, subDimension);
  const step = <usize>subDimension;
  const shortest = (LEAST_SQUARED_LENGTH * squaredNorm(codebook, width * 16)) / 16;
  for (let i: usize = 0; i < <usize>count; i++) {
    const residual = residuals + i * width * 4;
    const cluster = load<u32>(nearest + i * 4);
    const centroid = centroids + <usize>cluster * width * 4;
    const record = records + i * (codeBytes + RECORD_TAIL_BYTES);
    memory.fill(record, 0, codeBytes);
    let rr: f64 = 0,
      rd: f64 = 0,
      dd: f64 = 0,
      cd: f64 = 0;
    for (let subspace: usize = 0, first: usize = 0; first < <usize>width; subspace++, first += step) {
      const code = nearestCodeword(residual + first * 4, codebook + first * 64, subDimension);
      const byte = record + (subspace >> 1);
      store<u8>(byte, (<usize>load<u8>(byte)) | (code << ((subspace & 1) * 4)));
      for (let at = first; at < first + step; at++) {
        const r = <f64>load<f32>(residual + at * 4);
        const d = <f64>load<f32>(codebook + at * 64 + code * 4);
        rr += r * r;
        rd += r * d;
        dd += d * d;
        cd += <f64>load<f32>(centroid + at * 4) * d;
      }
    }
    const stretch: f64 = rd > 0 && dd > shortest && rd * rd > LEAST_SQUARED_COSINE * rr * dd ? rr / rd : 0;
    const error = <f32>sqrt(max(0, rr - 2 * stretch * rd + stretch * stretch * dd));
    store<f32>(record + codeBytes, withBias ? <f32>(rr + 2 * stretch * cd) : 0);
    store<u16>(record + codeBytes, cluster, 4);
    store<u16>(record + codeBytes, (reinterpret<u32>(error) + 0xffff) >> 16, 6);
    store<f32>(record + codeBytes, <f32>stretch, 8);
  }
}
