/** The first position in [0, length) at which `isBefore` is false, for a test that is true and then false. */
export function bisect(length: number, isBefore: (position: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >>> 1;
    if (isBefore(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}
