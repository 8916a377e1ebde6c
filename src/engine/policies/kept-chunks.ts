// A lock covers what was derived from a version too. An index can be changed or dropped, so a copy of the version's
// chunks is stored with it, in the format of a log entry, and lives as long as it does.
import { stringifyJson } from "../../base/json.js";
import { type ChunkRow, fieldOf } from "../../ingest/chunks/chunk-rows.js";
import { isLocked } from "../../objects/locks.js";
import type { ObjectVersion } from "../../objects/records.js";
import { findVersionById } from "../../objects/versions.js";
import { parseMetadata } from "../../vectors/columns.js";
import { decodeEntry, encodeEntry } from "../../vectors/log/entry.js";
import { AS_KNOWN, type BucketContext } from "./context.js";

export async function keepIfLocked(context: BucketContext, key: string, rows: readonly ChunkRow[]): Promise<void> {
  const { ledger, objects, bucket, runtime } = context;
  const id = fieldOf(rows[0], "version");
  if (typeof id !== "string") return;
  const version = await ledger.read((records) => findVersionById(records, key, id), AS_KNOWN);
  if (!version || version.kept || !isLocked(version, runtime.clock.now())) return;
  const changes = rows.map(({ key, vector, metadata }) => ({ key, vector, metadataJson: stringifyJson(metadata) }));
  await objects.keep(bucket, key, id, encodeEntry({ id, kind: "changes", changes }));
}

export async function readKeptChunks({ objects, bucket }: BucketContext, version: ObjectVersion): Promise<ChunkRow[]> {
  const bytes = await objects.readKept(bucket, version);
  const changes = bytes ? decodeEntry(`kept chunks of version ${version.id}`, bytes).changes : [];
  return changes.flatMap((change) =>
    change.vector ? [{ key: change.key, vector: change.vector, metadata: parseMetadata(change.metadataJson)! }] : [],
  );
}
