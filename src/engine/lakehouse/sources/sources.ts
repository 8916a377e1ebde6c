import { LRUCache } from "lru-cache";
import { hasCode, quote, refuse, SeracError } from "../../../base/errors.js";
import { suggestName } from "../../../base/nearest-name.js";
import type { Catalog } from "../../../tables/catalog/catalog.js";
import { parseTableName, type TableName } from "../../../tables/catalog/names.js";
import { canonicalFolder } from "../../../tables/files/paths.js";
import type { OpenTable } from "../../../tables/open-table.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { RemoteCatalog } from "../../../tables/remote/remote-catalog.js";
import { pinIceberg, type SnapshotChoice } from "../../../tables/scan/pin-iceberg.js";
import type { LakehouseContext } from "../context.js";
import { INDEX_NAMESPACE, type IndexTables } from "../index-tables/index-tables.js";
import type { Locations } from "../locations/locations.js";
import { type LocatedTable, tableAt } from "./table-at.js";
import type { TableSource } from "./table-source.js";

/** By default the newest snapshot of the source's `ref`, or of its main branch. A `snapshotId` wins over the ref. */
export type PinOptions = Omit<SnapshotChoice, "ref">;

const MAX_LOCATED_TABLES = 64;

/** Opens any table for reading. */
export class Sources {
  private readonly remotes: ReadonlyMap<string, RemoteCatalog>;
  private readonly located = new LRUCache<string, LocatedTable>({ max: MAX_LOCATED_TABLES });

  constructor(
    { catalogs = [], vectors }: LakehouseContext,
    private readonly catalog: Catalog,
    private readonly locations: Locations,
    readonly indexTables: IndexTables,
  ) {
    this.remotes = new Map(
      catalogs.map((remote) => [remote.name, new RemoteCatalog(remote, locations.outsideFiles, vectors.runtime)]),
    );
  }

  /** Until `use` settles, Serac's own maintenance spares the snapshot. */
  async read<T>(source: TableSource, use: (table: PinnedTable) => Promise<T>, options: PinOptions = {}): Promise<T> {
    const choice = { ...options, ref: options.snapshotId === undefined ? source.ref : undefined };
    if ("location" in source) return use(await this.pinAt(source.location, choice));
    if ("catalog" in source) {
      const { namespace, name } = parseTableName(source.catalog, source.table);
      return use(pinIceberg(await this.remote(source.catalog).open({ namespace, name }), choice));
    }
    const name = parseTableName(source.bucket, source.table);
    const table = await this.catalog.loadTable(name).catch((error: unknown) => this.indexTableOr(error, name));
    const pinned = pinIceberg(table, choice);
    return "record" in table
      ? this.catalog.whileReading(table.record.id, pinned.snapshotId, () => use(pinned))
      : use(pinned);
  }

  async close(): Promise<void> {
    await Promise.all([...this.remotes.values()].map((remote) => remote.close()));
  }

  private async indexTableOr(error: unknown, { bucket, namespace, name }: TableName): Promise<OpenTable> {
    const mayBeIndex = hasCode(error, "not_found") && namespace.length === 1 && namespace[0] === INDEX_NAMESPACE;
    if (!mayBeIndex || !(await this.indexTables.hasBucket(bucket))) throw error;
    return this.indexTables.load({ bucket, index: name });
  }

  private remote(name: string): RemoteCatalog {
    const remote = this.remotes.get(name);
    if (remote) return remote;
    const advice = suggestName(name, this.remotes.keys()) || "; the operator defines catalogs with --catalogs <file>";
    throw new SeracError("not_found", `there is no catalog named ${quote(name)}${advice}`);
  }

  private async pinAt(location: string, choice: SnapshotChoice): Promise<PinnedTable> {
    const path = canonicalFolder(location);
    if (!/^(?:file|s3):\/\//.test(path)) {
      refuse(`the location ${quote(location)} is neither an absolute path nor s3://bucket/prefix`);
    }
    const known = this.located.get(path);
    try {
      if (known) return await known.pin(choice);
    } catch (error) {
      // A table of the other format may have taken its place.
      if (!hasCode(error, "not_found")) throw error;
    }
    await this.locations.check(path);
    const table = await tableAt(this.locations.files, path);
    const pinned = await table.pin(choice);
    this.located.set(path, table);
    return pinned;
  }
}
