// For the steps of a warm query, which seldom have anything to wait for. A step may throw as well as reject.
export type MaybePromise<T> = T | Promise<T>;

/** Like `then`, but at once if there is nothing to wait for. */
export function after<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** Like `Promise.all` over `map`, but at once if no result is a promise. */
export function mapAll<T, U>(items: readonly T[], map: (item: T, at: number) => MaybePromise<U>): MaybePromise<U[]> {
  const results: MaybePromise<U>[] = [];
  let mustWait = false;
  try {
    for (const item of items) {
      const result = map(item, results.length);
      mustWait ||= result instanceof Promise;
      results.push(result);
    }
  } catch (error) {
    // Those under way may fail too, and must not go unhandled.
    void Promise.allSettled(results);
    throw error;
  }
  // None of them is a promise.
  return mustWait ? Promise.all(results) : (results as U[]);
}
