import { squaredNorm } from "./distance";

// Typical rows have a norm near 1 after projection. The clamp keeps every later float32 sum finite.
const LARGEST_COMPONENT: f64 = 1e6;

/**
 * Maps a user's vector into the space in which clusters, codes and the graph live: `out = vector * scale - origin`,
 * padded with zeros to `width`. A scale of 0 means "to unit length".
 */
export function project(vector: usize, dimension: i32, scale: f64, origin: usize, width: i32, out: usize): void {
  if (scale == 0) {
    const norm = sqrt(squaredNorm(vector, dimension));
    scale = norm > 0 ? 1 / norm : 1;
  }
  const bytes = <usize>dimension * 4;
  let at: usize = 0;
  if (scale > 1e-30 && scale < 1e30) {
    const factor = f32x4.splat(<f32>scale);
    const high = f32x4.splat(<f32>LARGEST_COMPONENT);
    const low = f32x4.neg(high);
    for (; at + 16 <= bytes; at += 16) {
      const scaled = f32x4.pmax(low, f32x4.pmin(high, f32x4.mul(v128.load(vector + at), factor)));
      v128.store(out + at, f32x4.sub(scaled, v128.load(origin + at)));
    }
  }
  for (; at < bytes; at += 4) {
    const scaled = max(-LARGEST_COMPONENT, min(LARGEST_COMPONENT, <f64>load<f32>(vector + at) * scale));
    store<f32>(out + at, <f32>scaled - load<f32>(origin + at));
  }
  for (; at < <usize>width * 4; at += 4) store<f32>(out + at, 0);
}

function roundFour(at: usize, factor: v128): v128 {
  return i32x4.trunc_sat_f32x4_s(f32x4.nearest(f32x4.mul(v128.load(at), factor)));
}

/** Rounds `count` floats, a multiple of 16, to signed bytes that saturate. */
export function roundToBytes(floats: usize, count: i32, scale: f32, out: usize): void {
  const factor = f32x4.splat(scale);
  for (let i: usize = 0; i < <usize>count; i += 16) {
    const at = floats + i * 4;
    const low = i16x8.narrow_i32x4_s(roundFour(at, factor), roundFour(at + 16, factor));
    const high = i16x8.narrow_i32x4_s(roundFour(at + 32, factor), roundFour(at + 48, factor));
    v128.store(out + i, i8x16.narrow_i16x8_s(low, high));
  }
}
