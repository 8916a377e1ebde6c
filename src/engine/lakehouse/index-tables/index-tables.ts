import type { OpenTable } from "../../../tables/open-table.js";
import type { IndexName } from "../../../vectors/root.js";
import type { LakehouseContext } from "../context.js";
import type { Locations } from "../locations/locations.js";

/** The one namespace of a vector bucket. */
export const INDEX_NAMESPACE = "vectors";

/** Indexes as read-only tables: the warehouse is the vector bucket, and the table `vectors.<index>`. */
export class IndexTables {
  constructor(
    readonly context: LakehouseContext,
    readonly locations: Locations,
  ) {}

  hasBucket(_bucket: string): Promise<boolean> {
    throw new Error("TODO");
  }

  /** Index names, in order. */
  list(_bucket: string, _page: { after?: string; limit: number }): Promise<{ items: string[]; next?: string }> {
    throw new Error("TODO");
  }

  /** As of the last flush, with paths that an engine on another machine can follow. */
  load(_name: IndexName): Promise<OpenTable> {
    throw new Error("TODO");
  }
}
