import type { Places } from "../../../tables/catalog/places.js";
import type { FileSystem } from "../../../tables/files/file-system.js";
import { storeFiles } from "../../../tables/files/store-files.js";
import type { LakehouseContext } from "../context.js";

/** Where tables may lie, and the way to their files. */
export class Locations implements Places {
  readonly files: FileSystem;

  constructor(readonly context: LakehouseContext) {
    this.files = storeFiles(context.vectors.store);
  }

  async newLocation(tableId: string): Promise<string> {
    return `${this.context.vectors.store.url}/tables/data/${tableId}`;
  }

  async release(_location: string): Promise<void> {}

  async check(_location: string): Promise<void> {}

  /** The properties with which an Iceberg client reaches the files at `location`. `serverUrl` is how it reached us. */
  clientConfig(_location: string, _serverUrl: string): Record<string, string> {
    return {};
  }

  async close(): Promise<void> {}
}
