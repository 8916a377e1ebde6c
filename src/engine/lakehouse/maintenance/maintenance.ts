import type { Catalog } from "../../../tables/catalog/catalog.js";
import { type EffectiveConfig, effectiveConfig } from "../../../tables/maintenance/config.js";
import { maintenanceRecordOf, type MaintenanceStatus, statusOf } from "../../../tables/maintenance/job-status.js";
import type { LakehouseContext } from "../context.js";

export class Maintenance {
  constructor(
    readonly context: LakehouseContext,
    readonly catalog: Catalog,
  ) {}

  async config(tableId: string): Promise<EffectiveConfig> {
    const record = await this.catalog.getTable({ id: tableId });
    const bucket = await this.catalog.getBucket(record.name.bucket);
    const table = record.metadataLocation === undefined ? undefined : await this.catalog.loadTable({ id: tableId });
    return effectiveConfig({
      table: record.attributes.maintenance,
      properties: table?.metadata.properties,
      bucket: bucket.attributes.maintenance,
      isRegistered: record.isRegistered,
    });
  }

  async status(tableId: string): Promise<MaintenanceStatus> {
    const config = await this.config(tableId);
    return statusOf(await this.catalog.ledger.read((records) => maintenanceRecordOf(records, tableId)), config);
  }

  async resume(): Promise<void> {}
  async close(): Promise<void> {}
}
