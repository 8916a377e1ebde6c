import { hasCode, quote, refuse, SeracError } from "../../../base/errors.js";
import type { FileSystem } from "../../../tables/files/file-system.js";
import { canonicalPath, isWithin, splitS3Path } from "../../../tables/files/paths.js";
import { routedFiles } from "../../../tables/files/routed-files.js";
import { storeFiles } from "../../../tables/files/store-files.js";
import { type OpenTable, openTable } from "../../../tables/open-table.js";
import { tablePrefix } from "../../../vectors/layout.js";
import type { IndexName, LiveRoot } from "../../../vectors/root.js";
import type { LakehouseContext } from "../context.js";
import type { Locations } from "../locations/locations.js";
import { IndexFiles, indexLocationOf, refuseChange } from "./index-files.js";

/** The one namespace of a vector bucket. */
export const INDEX_NAMESPACE = "vectors";

/** Indexes as read-only tables: the warehouse is the vector bucket, and the table `vectors.<index>`. */
export class IndexTables {
  /** What the S3 API serves. */
  readonly files: FileSystem;

  constructor(
    private readonly context: LakehouseContext,
    readonly locations: Locations,
  ) {
    this.files = new IndexFiles(context.vectors.store);
  }

  async hasBucket(bucket: string): Promise<boolean> {
    try {
      await this.context.access.buckets.get(bucket);
      return true;
    } catch (error) {
      if (hasCode(error, "not_found") || hasCode(error, "invalid")) return false;
      throw error;
    }
  }

  /** Index names, in order. */
  async list(bucket: string, page: { after?: string; limit: number }): Promise<{ items: string[]; next?: string }> {
    const { items, next } = await this.context.access.indexes.list(bucket, page);
    return { items: items.map(({ index }) => index), next };
  }

  /** As of the last flush, with paths that an engine on another machine can follow. */
  async load(name: IndexName): Promise<OpenTable> {
    for (let root = await this.rootOf(name); ;) {
      try {
        return await this.open(root);
      } catch (error) {
        if (!hasCode(error, "corrupt")) throw error;
        // A purge deletes the replaced metadata at once.
        const { metadataKey } = root;
        root = await this.rootOf(name);
        if (root.metadataKey === metadataKey) throw error;
      }
    }
  }

  private async rootOf(name: IndexName): Promise<LiveRoot> {
    try {
      return (await this.context.access.indexes.open(name)).root;
    } catch (cause) {
      if (!hasCode(cause, "invalid")) throw cause;
      throw new SeracError("not_found", `there is no such index: the ${cause.message}`, { cause });
    }
  }

  private async open({ uuid, metadataKey }: LiveRoot): Promise<OpenTable> {
    const { store } = this.context.vectors;
    const name = metadataKey.slice(tablePrefix(uuid).length);
    if (splitS3Path(store.url)) {
      const location = `${store.url}/${tablePrefix(uuid)}`;
      const table = await openTable(readOnlyWithin(storeFiles(store), location), location + name);
      // Otherwise the store was moved, and the table records the old place.
      if (table.metadata.location === location) return table;
    }
    return openTable(this.files, indexLocationOf(uuid) + name);
  }
}

function readOnlyWithin(files: FileSystem, location: string): FileSystem {
  const confined = routedFiles((path) =>
    isWithin(canonicalPath(path), location) ? files : refuse(`${quote(path)} is not in the index's table`),
  );
  const change = async (path: string): Promise<void> => refuseChange(path);
  return { ...confined, write: change, delete: change };
}
