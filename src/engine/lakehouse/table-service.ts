import type { Catalog } from "../../tables/catalog/catalog.js";
import type { LakehouseContext } from "./context.js";
import type { Sources } from "./sources/sources.js";

export class TableService {
  constructor(
    readonly context: LakehouseContext,
    readonly catalog: Catalog,
    readonly sources: Sources,
  ) {}
}
