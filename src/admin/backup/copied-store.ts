import { invariant } from "../../base/errors.js";
import type { Runtime } from "../../base/runtime.js";
import { Ledger } from "../../storage/ledger/ledger.js";
import type { LedgerKeys } from "../../storage/ledger/ledger-follower.js";
import type { Store } from "../../storage/store.js";
import { DEFAULT_SETTINGS } from "../../vectors/settings.js";
import { copyKey, type Entry, sha256Of } from "./manifest.js";
import { damagedCopy } from "./pieces.js";

/** The copies as the store that they were taken from, to be read by key. Unlike that store, it loses nothing meanwhile. */
export function copiedStore(place: Store, url: string, entryOf: (key: string) => Entry | undefined): Store {
  const never = (): never => {
    invariant(false, "a backup is only read");
  };
  return {
    url,
    async get(key, range) {
      const entry = entryOf(key);
      if (!entry) return undefined;
      const stored = await place.get(copyKey(entry), range);
      if (!stored) throw damagedCopy(entry, "is missing");
      if (!range && sha256Of(stored.bytes) !== entry.sha256) throw damagedCopy(entry, "fails its SHA-256");
      return stored;
    },
    async head(key) {
      const entry = entryOf(key);
      return entry && { key, size: entry.size };
    },
    put: never,
    putIf: never,
    // Only the search for gaps in a log asks, and a log with a gap is not copied.
    list: async () => ({ objects: [], truncated: false }),
    delete: never,
    close: async () => {},
  };
}

export function ledgerIn(store: Store, runtime: Runtime, keys: LedgerKeys): Ledger {
  return new Ledger({ store, runtime, settings: DEFAULT_SETTINGS }, keys);
}
