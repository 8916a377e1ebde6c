import { newId } from "../base/ids.js";
import { pathOf, type TableContext } from "./location.js";
import type { NewFile } from "./table-files.js";
import { encodeTableMetadata, type TableMetadata } from "./table-metadata.js";

/** A metadata file, and what it holds. */
export interface TableVersion {
  readonly key: string;
  readonly metadata: TableMetadata;
}

export const MAX_METADATA_LOG_ENTRIES = 100;

/** The time of the version after `metadata`. It never goes back, even if this node's clock is behind the last one's. */
export function nextTimestampMs({ runtime }: TableContext, metadata: TableMetadata): number {
  return Math.max(Math.floor(runtime.clock.now()), metadata["last-updated-ms"]);
}

export function firstMetadataFile(context: TableContext, metadata: TableMetadata): NewFile {
  return metadataFile(context, 0, metadata);
}

/** The file of the version after `base`, which joins its metadata log. */
export function nextMetadataFile(context: TableContext, base: TableVersion, metadata: TableMetadata): NewFile {
  const replaced = {
    "metadata-file": pathOf(base.metadata, context, base.key),
    "timestamp-ms": base.metadata["last-updated-ms"],
  };
  const log = [...metadata["metadata-log"], replaced].slice(-MAX_METADATA_LOG_ENTRIES);
  return metadataFile(context, numberOf(base) + 1, { ...metadata, "metadata-log": log });
}

/** The file of the version after `base`, with an empty metadata log. */
export function unloggedMetadataFile(context: TableContext, base: TableVersion, metadata: TableMetadata): NewFile {
  return metadataFile(context, numberOf(base) + 1, { ...metadata, "metadata-log": [] });
}

export function numberOf({ key }: Pick<TableVersion, "key">): number {
  return Number(/\/(\d+)-[^/]*$/.exec(key)?.[1] ?? 0);
}

/** Other engines and their catalogs expect the name to begin with a version number. */
function metadataFile({ prefix, runtime }: TableContext, number: number, metadata: TableMetadata): NewFile {
  const key = `${prefix}/metadata/${String(number).padStart(5, "0")}-${newId(runtime)}.metadata.json`;
  return { key, bytes: encodeTableMetadata(metadata, key) };
}
