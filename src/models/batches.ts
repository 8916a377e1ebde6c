/** A batch's longest text is at most this many times its shortest, because padding costs as much as text does. */
const MAX_SPREAD = 1.25;

/**
 * Groups the positions of `lengths`, shortest first, so that no group holds more than `budgetTokens` once it is
 * padded to its longest member. A member that alone exceeds the budget gets a group of its own.
 */
export function batchesByLength(lengths: readonly number[], budgetTokens: number, maxSpread = MAX_SPREAD): number[][] {
  const shortestFirst = lengths.map((_, position) => position).sort((a, b) => lengths[a]! - lengths[b]!);
  const batches: number[][] = [];
  for (const position of shortestFirst) {
    const length = lengths[position]!;
    const last = batches.at(-1);
    if (last && (last.length + 1) * length <= budgetTokens && length <= lengths[last[0]!]! * maxSpread) {
      last.push(position);
    } else {
      batches.push([position]);
    }
  }
  return batches;
}
