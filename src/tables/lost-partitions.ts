import { stringifyJson } from "../base/json.js";
import type { TableContext } from "./location.js";
import { isLive, type ManifestEntry } from "./manifest.js";
import { inParallel, readManifest, readManifestList } from "./table-files.js";
import type { Snapshot, TableMetadata } from "./table-metadata.js";

/**
 * Whether a snapshot's manifests name a partition that none of its files is in. That is all that the entry of a removed
 * file can tell of its rows.
 */
export async function namesLostPartition(
  context: TableContext,
  metadata: TableMetadata,
  snapshot: Snapshot,
): Promise<boolean> {
  const specs = metadata["partition-specs"].filter(({ fields }) => fields.length > 0).map((spec) => spec["spec-id"]);
  if (specs.length === 0) return false;
  const listed = await readManifestList(context, metadata, snapshot);
  const manifests = listed.filter((manifest) => specs.includes(manifest.partition_spec_id));
  if (manifests.every((manifest) => manifest.deleted_files_count === 0)) return false;
  const entries = (await inParallel(manifests, (manifest) => readManifest(context, metadata, manifest))).flat();
  const partitionOf = (entry: ManifestEntry): string => stringifyJson(entry.data_file.partition);
  const inUse = new Set(entries.filter(isLive).map(partitionOf));
  return entries.some((entry) => !inUse.has(partitionOf(entry)));
}
