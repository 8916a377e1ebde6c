import { createHash } from "node:crypto";
import { messageOf } from "../../../base/errors.js";
import type { Catalog, CatalogTable } from "../../../tables/catalog/catalog.js";
import { allowsDeletion } from "../../../tables/catalog/own-files.js";
import type { BucketRecord, TableRecord } from "../../../tables/catalog/records.js";
import { type EffectiveConfig, effectiveConfig, type MaintenanceJob } from "../../../tables/maintenance/config.js";
import { obstacleToDeletion } from "../../../tables/maintenance/file-reaper.js";
import { FORMAT_VERSION, type TableMetadata } from "../../../tables/table-metadata.js";
import { checkWritable } from "../../../tables/write/target.js";

/** A table, as maintenance finds it. */
export interface Subject {
  readonly record: TableRecord;
  /** Undefined while it has no metadata. */
  readonly table: CatalogTable | undefined;
  readonly config: EffectiveConfig;
  /** Why a job cannot run, whatever the config says. */
  readonly obstacles: Partial<Record<MaintenanceJob, string>>;
  readonly stamp: string;
}

export async function loadSubject(catalog: Catalog, id: string): Promise<Subject> {
  const known = await catalog.getTable({ id });
  const table = known.metadataLocation === undefined ? undefined : await catalog.loadTable({ id });
  const record = table?.record ?? known;
  const bucket = await catalog.getBucket(record.name.bucket);
  const config = configOf(record, bucket, table?.metadata);
  const stamp = stampOf(record, bucket);
  if (!table) return { record, table, config, stamp, obstacles: {} };
  const [toWriting, toDeleting] = [obstacleToWriting(table.metadata), await obstacleToDeletion(catalog, table)];
  const obstacles = {
    compaction: toWriting,
    manifestRewrite: toWriting,
    // In a shared location snapshots still expire, and their files stay.
    snapshotExpiry: allowsDeletion(table.metadata) ? undefined : toDeleting,
    orphanCleanup: toDeleting,
  };
  return { record, table, config, stamp, obstacles };
}

export function configOf(record: TableRecord, bucket: BucketRecord, metadata?: TableMetadata): EffectiveConfig {
  return effectiveConfig({
    table: record.attributes.maintenance,
    properties: metadata?.properties,
    bucket: bucket.attributes.maintenance,
    isRegistered: record.isRegistered,
  });
}

/** It changes with the table's metadata and with its settings. */
export function stampOf(record: TableRecord, bucket: BucketRecord): string {
  const parts = [record.metadataLocation, record.attributes.maintenance, bucket.attributes.maintenance];
  return createHash("sha256").update(JSON.stringify(parts)).digest("base64url").slice(0, 22);
}

function obstacleToWriting(metadata: TableMetadata): string | undefined {
  const version = metadata["format-version"];
  if (version !== FORMAT_VERSION) {
    return `the table has Iceberg format version ${version}, and Serac rewrites the files of version ${FORMAT_VERSION} only`;
  }
  try {
    checkWritable(metadata);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
