import type { Catalog } from "../../../tables/catalog/catalog.js";
import type { LakehouseContext } from "../context.js";

export class Maintenance {
  constructor(
    readonly context: LakehouseContext,
    readonly catalog: Catalog,
  ) {}
  async resume(): Promise<void> {}
  async close(): Promise<void> {}
}
