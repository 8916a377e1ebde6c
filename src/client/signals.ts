const listenersOf = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` when the signal is aborted, or at once if it has been. Returns a function that takes it off. All
 * share one event listener, since Node warns of a leak at the eleventh, and one signal may serve many calls.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  if (signal.aborted) return (listener(), () => {});
  const listeners = listenersOf.get(signal) ?? new Set();
  if (!listenersOf.has(signal)) {
    listenersOf.set(signal, listeners);
    signal.addEventListener("abort", () => listeners.forEach((each) => each()), { once: true });
  }
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

/** Returns a function that undoes the tie. AbortSignal.any cannot, and so leaks on a signal that lives long. */
export function abortWith(signal: AbortSignal | undefined, follower: AbortController): () => void {
  return signal ? onAbort(signal, () => follower.abort(signal.reason)) : () => {};
}

/** Rejects with the signal's reason at once, whether or not the work heeds it. */
export function unlessAborted<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stopListening = onAbort(signal, () => reject(signal.reason));
    void work().then(resolve, reject).finally(stopListening);
  });
}
