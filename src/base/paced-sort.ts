import type { Pacer } from "./pacer.js";

const RUN_LENGTH = 4096;

/** A stable merge sort that lets the event loop turn. */
export async function pacedSort<T>(items: readonly T[], compare: (a: T, b: T) => number, pacer: Pacer): Promise<T[]> {
  if (items.length <= RUN_LENGTH) {
    if (pacer.spend(items.length)) await pacer.rest();
    return items.toSorted(compare);
  }
  const left = await pacedSort(items.slice(0, items.length >> 1), compare, pacer);
  const right = await pacedSort(items.slice(left.length), compare, pacer);
  const merged: T[] = [];
  for (let i = 0, j = 0; merged.length < items.length;) {
    const takesLeft = j === right.length || (i < left.length && compare(left[i]!, right[j]!) <= 0);
    merged.push(takesLeft ? left[i++]! : right[j++]!);
    if (pacer.spend(1 / 8)) await pacer.rest();
  }
  return merged;
}
