/** Returns a function that undoes the tie. AbortSignal.any cannot, and so leaks on a signal that lives long. */
export function abortWith(signal: AbortSignal | undefined, follower: AbortController): () => void {
  const follow = (): void => follower.abort(signal?.reason);
  if (signal?.aborted) follow();
  else signal?.addEventListener("abort", follow, { once: true });
  return () => signal?.removeEventListener("abort", follow);
}

/** Rejects with the signal's reason at once, whether or not the work heeds it. */
export function unlessAborted<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stop = (): void => reject(signal.reason);
    signal.addEventListener("abort", stop, { once: true });
    void work()
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", stop));
  });
}
