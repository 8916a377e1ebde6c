/** The powers of ten that a double holds exactly. */
const POWERS = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/**
 * The short decimal that a 32-bit float stands for: 0.1, not 0.10000000149011612. `Math.fround` gives the float back, so
 * the order of floats is kept.
 */
export function shortestFloat(value: number): number {
  if (value === 0 || !Number.isFinite(value)) return value;
  const magnitude = Math.floor(Math.log10(Math.abs(value)));
  for (let digits = 6; digits <= 9; digits++) {
    const shift = digits - 1 - magnitude;
    const power = POWERS[Math.abs(shift)];
    let rounded: number;
    // Arithmetic is ten times as fast as `toPrecision`, which tells on a column of vectors.
    if (power === undefined) rounded = Number(value.toPrecision(digits));
    else rounded = shift >= 0 ? Math.round(value * power) / power : Math.round(value / power) * power;
    if (Math.fround(rounded) === value) return rounded;
  }
  return value;
}
