import { quote, SeracError } from "../base/errors.js";
import type { TableContext } from "./location.js";
import { writeFiles } from "./table-files.js";
import { nextMetadataFile, nextTimestampMs, type TableVersion } from "./table-version.js";

/**
 * Writes the version after `base`, in which the tag names a snapshot, or is gone if `snapshotId` is undefined.
 * Returns its key. A tag that exists is moved. A tagged snapshot does not expire.
 */
export async function stageTag(
  context: TableContext,
  base: TableVersion,
  name: string,
  snapshotId: bigint | undefined,
): Promise<string> {
  const { metadata } = base;
  const refs = new Map(Object.entries(metadata.refs));
  if (name === "main" || refs.get(name)?.type === "branch") {
    throw new SeracError("invalid", `${quote(name)} is a branch of the table; give the tag another name`);
  }
  // Readers written in JavaScript, ours among them, drop a "__proto__" key.
  if (name === "" || name === "__proto__" || !name.isWellFormed()) {
    throw new SeracError("invalid", `a tag cannot be named ${quote(name)}; give it another name`);
  }
  if (snapshotId === undefined) {
    if (!refs.delete(name)) throw new SeracError("not_found", `there is no tag ${quote(name)}`);
  } else if (metadata.snapshots.some((snapshot) => snapshot["snapshot-id"] === snapshotId)) {
    refs.set(name, { ...refs.get(name), "snapshot-id": snapshotId, type: "tag" });
  } else {
    throw new SeracError("not_found", `there is no snapshot ${snapshotId} to tag; it may have expired`);
  }
  const next = nextMetadataFile(context, base, {
    ...metadata,
    "last-updated-ms": nextTimestampMs(context, metadata),
    refs: Object.fromEntries(refs),
  });
  await writeFiles(context, [next]);
  return next.key;
}
