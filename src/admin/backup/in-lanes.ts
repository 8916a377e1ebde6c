/** Works on up to `width` items at once, taking each as a lane falls free. It fails only once every lane has ended. */
export async function inLanes<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  width: number,
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  const queue = (async function* () {
    yield* items;
  })();
  const failures: unknown[] = [];
  const lane = async (): Promise<void> => {
    try {
      for (let next; failures.length === 0 && !(next = await queue.next()).done;) await work(next.value);
    } catch (error) {
      failures.push(error);
    }
  };
  await Promise.all(Array.from({ length: width }, lane));
  if (failures.length > 0) throw failures[0];
}
