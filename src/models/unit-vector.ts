/** `values` scaled to length 1, or nothing if they have no direction: all zero, or not all finite. */
export function unitVector(values: Float32Array | Float64Array): Float32Array | undefined {
  let squares = 0;
  for (const value of values) squares += value * value;
  if (!(squares > 0 && squares < Infinity)) return undefined;
  const norm = Math.sqrt(squares);
  const unit = new Float32Array(values.length);
  for (let i = 0; i < unit.length; i++) unit[i] = values[i]! / norm;
  return unit;
}
