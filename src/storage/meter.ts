import { AsyncLocalStorage } from "node:async_hooks";

/** What one piece of work read, beside whatever else was running. */
export interface Meter {
  diskBytes: number;
  storeBytes: number;
  storeRequests: number;
}

const meters = new AsyncLocalStorage<Meter | undefined>();
let running = 0;

export function currentMeter(): Meter | undefined {
  return running > 0 ? meters.getStore() : undefined;
}

export async function metered<T>(meter: Meter, work: () => Promise<T>): Promise<T> {
  running++;
  try {
    return await meters.run(meter, work);
  } finally {
    // While it is enabled, every promise in the process pays for it.
    if (--running === 0) meters.disable();
  }
}

/** For background work that a metered caller only sets off. */
export function unmetered<T>(work: () => T): T {
  return running > 0 ? meters.run(undefined, work) : work();
}
