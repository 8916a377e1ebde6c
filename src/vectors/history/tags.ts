import { quote, SeracError } from "../../base/errors.js";
import { currentSnapshot, stageTag } from "../../tables/table.js";
import { LIMITS } from "../limits.js";
import { changeRoot, loadTableOf, tableContextOf } from "../maintenance/commit.js";
import type { VectorIndex } from "../vector-index.js";
import { type AsOf, checkTagName, describeSnapshot, findSnapshot, type SnapshotInfo, tagsOf } from "./snapshots.js";

export async function listSnapshots(index: VectorIndex): Promise<SnapshotInfo[]> {
  const metadata = await index.history.metadata();
  const tags = tagsOf(metadata);
  return metadata.snapshots.map((snapshot) => describeSnapshot(snapshot, tags));
}

/** A tag never moves, so that what was cited by it stays the same. Repeating the call is harmless. */
export async function createTag(index: VectorIndex, tag: string, asOf: AsOf | undefined): Promise<SnapshotInfo> {
  checkTagName(tag);
  let tagged: SnapshotInfo | undefined;
  await changeRoot(index, async (root) => {
    const base = await loadTableOf(index, root);
    const snapshot = asOf === undefined ? currentSnapshot(base.metadata) : findSnapshot(base.metadata, asOf);
    if (!snapshot) throw new SeracError("conflict", "the index has no snapshot to tag, since it never had a row");
    const tags = tagsOf(base.metadata);
    const [id, taken] = [snapshot["snapshot-id"], tags.get(tag)];
    if (taken !== undefined && taken !== id)
      throw new SeracError("conflict", `tag ${quote(tag)} names snapshot ${taken}; delete it first to move it`);
    if (tags.set(tag, id).size > LIMITS.tags)
      throw new SeracError("invalid", `the index has ${LIMITS.tags} tags, which is the limit`);
    tagged = describeSnapshot(snapshot, tags);
    return taken === id ? undefined : { ...root, metadataKey: await stageTag(tableContextOf(index), base, tag, id) };
  });
  return tagged!;
}

/** A tag that does not exist is no error. */
export async function deleteTag(index: VectorIndex, tag: string): Promise<void> {
  checkTagName(tag);
  await changeRoot(index, async (root) => {
    const base = await loadTableOf(index, root);
    if (!tagsOf(base.metadata).has(tag)) return undefined;
    return { ...root, metadataKey: await stageTag(tableContextOf(index), base, tag, undefined) };
  });
}
