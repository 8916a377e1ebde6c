import { createRequire } from "node:module";

const load = createRequire(import.meta.url);

/** Makes a value when it is first asked for. */
export function lazy<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

/**
 * A library that a process which only answers vector queries never pays for. It is required rather than imported,
 * because import() waits on the event loop, and the simulator runs on promises alone.
 */
export function lazyLibrary<Exports>(name: string): () => Exports {
  return lazy(() => load(name) as Exports);
}
