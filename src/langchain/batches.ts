/** Well below Serac's limits, so that a request is soon done, even if the server embeds it, and cheap to repeat. */
const BATCH_ITEMS = 500;
const BATCH_BYTES = 8 * 2 ** 20;

export function* batchesOf<Item>(items: Iterable<Item>, bytesOf: (item: Item) => number = () => 0): Generator<Item[]> {
  let batch: Item[] = [];
  let total = 0;
  for (const item of items) {
    const bytes = bytesOf(item);
    if (batch.length === BATCH_ITEMS || (batch.length > 0 && total + bytes > BATCH_BYTES)) {
      yield batch;
      [batch, total] = [[], 0];
    }
    batch.push(item);
    total += bytes;
  }
  if (batch.length > 0) yield batch;
}
