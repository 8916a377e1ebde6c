import { hasCode } from "../../base/errors.js";
import { backOff, type Runtime } from "../../base/runtime.js";
import type { Store } from "../../storage/store.js";

const MAX_ATTEMPTS = 7;

export interface Patience {
  readonly runtime: Runtime;
  readonly signal?: AbortSignal;
}

/** Work that may be repeated is tried again after a failure that may pass: a copy of hours meets some. */
export async function patiently<T>({ runtime, signal }: Patience, work: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    signal?.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      const mayPass = hasCode(error, "unavailable") || hasCode(error, "unknown_outcome");
      if (!mayPass || attempt === MAX_ATTEMPTS) throw error;
    }
    await backOff(runtime, attempt);
  }
}

/** Each request heeds the signal, and is made patiently. Only the owner of a stream can send it again. */
export function patientStore(store: Store, patience: Patience): Store {
  return {
    url: store.url,
    get: (key, range) => patiently(patience, () => store.get(key, range)),
    head: (key) => patiently(patience, () => store.head(key)),
    put: (key, body) =>
      body instanceof Uint8Array ? patiently(patience, () => store.put(key, body)) : store.put(key, body),
    putIf: (key, bytes, condition) => patiently(patience, () => store.putIf(key, bytes, condition)),
    list: (prefix, options) => patiently(patience, () => store.list(prefix, options)),
    delete: (key) => patiently(patience, () => store.delete(key)),
    close: async () => {},
  };
}
