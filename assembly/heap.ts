// Binary max-heaps of u64 entries. An entry is a score in the high half, which orders it, and an id in the low half.

/** The bits of a float, changed so that they order as unsigned integers in the way the floats do. */
export function entryOf(score: f32, id: u32): u64 {
  const bits = reinterpret<i32>(score);
  return ((<u64>(<u32>(bits ^ ((bits >> 31) | i32.MIN_VALUE)))) << 32) | id;
}

export function scoreOf(entry: u64): f32 {
  const bits = <i32>(entry >> 32);
  return reinterpret<f32>(bits ^ ((~bits >> 31) | i32.MIN_VALUE));
}

/** Adds to a heap of `size` entries. */
export function push(heap: usize, size: i32, entry: u64): void {
  let at = <usize>size;
  while (at > 0) {
    const parent = (at - 1) >> 1;
    const above = load<u64>(heap + parent * 8);
    if (above >= entry) break;
    store<u64>(heap + at * 8, above);
    at = parent;
  }
  store<u64>(heap + at * 8, entry);
}

export function replaceTop(heap: usize, size: i32, entry: u64): void {
  let at: usize = 0;
  for (let child: usize = 1; child < <usize>size; child = at * 2 + 1) {
    if (child + 1 < <usize>size) child += <usize>(load<u64>(heap + child * 8, 8) > load<u64>(heap + child * 8));
    const below = load<u64>(heap + child * 8);
    if (below <= entry) break;
    store<u64>(heap + at * 8, below);
    at = child;
  }
  store<u64>(heap + at * 8, entry);
}

/** Takes the largest entry out of a heap of `size` entries. */
export function pop(heap: usize, size: i32): u64 {
  const top = load<u64>(heap);
  replaceTop(heap, size - 1, load<u64>(heap + <usize>(size - 1) * 8));
  return top;
}

/** Leaves the entries in ascending order. */
export function sortHeap(heap: usize, size: i32): void {
  let sorted = 1;
  while (sorted < size && load<u64>(heap + <usize>sorted * 8 - 8) > load<u64>(heap + <usize>sorted * 8)) sorted++;
  // The native scan leaves its heap in descending order.
  if (sorted == size) return reverse(heap, heap + <usize>(size - 1) * 8);
  for (; size > 1; size--) store<u64>(heap + <usize>(size - 1) * 8, pop(heap, size));
}

function reverse(first: usize, last: usize): void {
  for (; first < last; first += 8, last -= 8) {
    const entry = load<u64>(first);
    store<u64>(first, load<u64>(last));
    store<u64>(last, entry);
  }
}
