import type { TableContext } from "./location.js";
import { writeFiles } from "./table-files.js";
import type { TableMetadata } from "./table-metadata.js";
import { nextMetadataFile, nextTimestampMs, type TableVersion, unloggedMetadataFile } from "./table-version.js";

/**
 * Writes the version after `base`, without the snapshots and metadata files that were replaced before `olderThanMs`.
 * Returns its key, or undefined if there is nothing to expire. It deletes no file: see `reachableKeys`.
 */
export async function stageExpiry(
  context: TableContext,
  base: TableVersion,
  olderThanMs: number,
): Promise<string | undefined> {
  const { metadata } = base;
  const expired = expiredSnapshotIds(metadata, olderThanMs);
  const metadataLog = metadata["metadata-log"].filter(
    (_, i, log) => (log[i + 1]?.["timestamp-ms"] ?? metadata["last-updated-ms"]) >= olderThanMs,
  );
  // `base` joins the log, as readers may still hold it. Trading one entry for another would have an idle table
  // commit forever.
  if (expired.size === 0 && metadata["metadata-log"].length - metadataLog.length <= 1) return undefined;

  const next = nextMetadataFile(context, base, { ...without(context, metadata, expired), "metadata-log": metadataLog });
  await writeFiles(context, [next]);
  return next.key;
}

/**
 * Writes the version after `base`, without some snapshots, their tags, or any earlier metadata file, and returns its
 * key. The current snapshot is not among them.
 */
export async function stageRemoval(
  context: TableContext,
  base: TableVersion,
  removed: ReadonlySet<bigint>,
): Promise<string> {
  const refs = Object.entries(base.metadata.refs).filter(([, ref]) => !removed.has(ref["snapshot-id"]));
  const metadata = { ...without(context, base.metadata, removed), refs: Object.fromEntries(refs) };
  const next = unloggedMetadataFile(context, base, metadata);
  await writeFiles(context, [next]);
  return next.key;
}

function without(context: TableContext, metadata: TableMetadata, removed: ReadonlySet<bigint>): TableMetadata {
  // A gap in the snapshot log would send time travel to the wrong snapshot, so all that precedes one goes too.
  const lastGap = metadata["snapshot-log"].findLastIndex((entry) => removed.has(entry["snapshot-id"]));
  return {
    ...metadata,
    "last-updated-ms": nextTimestampMs(context, metadata),
    snapshots: metadata.snapshots.filter((snapshot) => !removed.has(snapshot["snapshot-id"])),
    "snapshot-log": metadata["snapshot-log"].slice(lastGap + 1),
  };
}

function expiredSnapshotIds(metadata: TableMetadata, olderThanMs: number): Set<bigint> {
  const named = new Set([
    metadata["current-snapshot-id"],
    ...Object.values(metadata.refs).map((ref) => ref["snapshot-id"]),
  ]);
  const replacedAtMs = new Map(
    metadata["snapshot-log"].map((entry, i, log) => [entry["snapshot-id"], log[i + 1]?.["timestamp-ms"] ?? Infinity]),
  );
  const expired = new Set<bigint>();
  for (const [i, { "snapshot-id": id, "timestamp-ms": createdAtMs }] of metadata.snapshots.entries()) {
    // One that a gap has cut from the log was replaced no later than the next that is left was made.
    const latestMs = replacedAtMs.get(id) ?? metadata.snapshots[i + 1]?.["timestamp-ms"] ?? createdAtMs;
    if (!named.has(id) && latestMs < olderThanMs) expired.add(id);
  }
  return expired;
}
