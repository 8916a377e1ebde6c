// A lock covers what was derived from a version too. An index can be changed or dropped, so a copy of the version's
// chunks is stored with it, in the format of a log entry, and lives as long as it does.
import { stringifyJson } from "../../base/json.js";
import { type ChunkRow, fieldOf } from "../../ingest/chunks/chunk-rows.js";
import { isLocked } from "../../objects/locks.js";
import type { ObjectVersion } from "../../objects/records.js";
import { findVersionById } from "../../objects/versions.js";
import { parseMetadata } from "../../vectors/columns.js";
import { decodeEntry, encodeEntry } from "../../vectors/log/entry.js";
import type { Row } from "../../vectors/row.js";
import { AS_KNOWN, type BucketContext } from "./context.js";

const nameOf = (versionId: string): string => `kept chunks of version ${versionId}`;

/** Whether a chunk is of a locked version that has no copy yet. */
export async function mustKeep(
  { ledger, runtime }: BucketContext,
  key: string,
  chunk: Row | undefined,
): Promise<boolean> {
  const id = fieldOf(chunk, "version");
  if (typeof id !== "string") return false;
  const version = await ledger.read((records) => findVersionById(records, key, id), AS_KNOWN);
  return version !== undefined && !version.kept && isLocked(version, runtime.clock.now());
}

export async function keepIfLocked(context: BucketContext, key: string, rows: readonly ChunkRow[]): Promise<void> {
  if (!(await mustKeep(context, key, rows[0]))) return;
  const id = String(fieldOf(rows[0], "version"));
  const changes = rows.map(({ key, vector, metadata }) => ({ key, vector, metadataJson: stringifyJson(metadata) }));
  await context.objects.keep(context.bucket, key, id, encodeEntry(nameOf(id), { id, kind: "changes", changes }));
}

export async function readKeptChunks({ objects, bucket }: BucketContext, version: ObjectVersion): Promise<ChunkRow[]> {
  const bytes = await objects.readKept(bucket, version);
  const changes = bytes ? decodeEntry(nameOf(version.id), bytes).changes : [];
  return changes.flatMap((change) =>
    change.vector ? [{ key: change.key, vector: change.vector, metadata: parseMetadata(change.metadataJson)! }] : [],
  );
}
