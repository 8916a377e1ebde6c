import type { Catalog } from "../../../tables/catalog/catalog.js";
import { parseTableName } from "../../../tables/catalog/names.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { pinIceberg } from "../../../tables/scan/pin-iceberg.js";
import type { LakehouseContext } from "../context.js";
import type { IndexTables } from "../index-tables/index-tables.js";
import type { Locations } from "../locations/locations.js";
import type { TableSource } from "./table-source.js";

export interface PinOptions {
  /** By default the newest snapshot of the source's `ref`, or of its main branch. */
  readonly snapshotId?: string;
  /** The snapshot that was current at this time. */
  readonly asOfMs?: number;
}

/** Opens any table for reading. */
export class Sources {
  constructor(
    readonly context: LakehouseContext,
    readonly catalog: Catalog,
    readonly locations: Locations,
    readonly indexTables: IndexTables,
  ) {}

  /** Until `use` settles, Serac's own maintenance spares the snapshot. */
  async read<T>(source: TableSource, use: (table: PinnedTable) => Promise<T>, options: PinOptions = {}): Promise<T> {
    if (!("bucket" in source)) throw new Error("TODO");
    const table = await this.catalog.loadTable(parseTableName(source.bucket, source.table));
    const pinned = pinIceberg(table, { ref: options.snapshotId === undefined ? source.ref : undefined, ...options });
    return this.catalog.whileReading(table.record.id, pinned.snapshotId, () => use(pinned));
  }

  async close(): Promise<void> {}
}
