import type { Store } from "../../storage/store.js";
import type { TableContext } from "../../tables/table.js";

type TableStore = TableContext["store"];

/** The store for one attempt at a commit. It remembers what was written, so that an attempt that loses leaves nothing. */
export class StagedFiles implements TableStore {
  readonly url: string;
  private readonly store: Store;
  private readonly writes = new Map<string, Promise<void>>();
  private isDiscarded = false;

  constructor(store: Store) {
    this.url = store.url;
    this.store = store;
  }

  get: TableStore["get"] = (key, range) => this.store.get(key, range);

  put: TableStore["put"] = async (key, body) => {
    // An attempt that has failed may still have parallel work under way.
    if (this.isDiscarded) return;
    this.writes.set(key, this.store.put(key, body));
    await this.writes.get(key);
  };

  /** Never fails: cleanup takes what is left. */
  async discard(): Promise<void> {
    this.isDiscarded = true;
    await Promise.allSettled(this.writes.values());
    await Promise.allSettled(Array.from(this.writes.keys(), (key) => this.store.delete(key)));
  }
}
