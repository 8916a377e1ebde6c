import pLimit from "p-limit";
import { creationTimeOf, idsIn } from "../../base/ids.js";
import { listAll, type Store } from "../../storage/store.js";
import { reachableKeys, stageExpiry } from "../../tables/table.js";
import { dataPrefix, logPrefix, segmentsPrefix, slotOf } from "../layout.js";
import type { LiveRoot, LogState } from "../root.js";
import type { VectorIndex } from "../vector-index.js";
import { changeRoot, loadTableOf, tableContextOf } from "./commit.js";

const PARALLEL_DELETES = 16;

/**
 * Trims the log, expires old snapshots, and deletes what nothing needs any more. What may be deleted is published in
 * the root first, so that no commit can name it afterwards. Returns whether a later round will find more to do.
 */
export async function cleanUp(index: VectorIndex): Promise<boolean> {
  const { store, runtime, settings } = index.context;
  const table = tableContextOf(index);
  await changeRoot(index, async (root) => {
    const nowMs = runtime.clock.now();
    const cleanupCutoffMs = Math.max(root.cleanupCutoffMs, nowMs - settings.retentionMs);
    const metadataKey = (await stageExpiry(table, await loadTableOf(index, root), cleanupCutoffMs)) ?? root.metadataKey;
    return { ...root, log: advanceTrim(root.log, nowMs, settings.logGraceMs), cleanupCutoffMs, metadataKey };
  });

  const { root } = index;
  const version = await loadTableOf(index, root);
  const isNeeded = neededBy(root, await reachableKeys(table, version));
  let spared = false;
  await deleteUnder(store, dataPrefix(root.uuid), (key) => {
    if (key.startsWith(logPrefix(root.uuid))) return slotOf(key) <= root.log.trimmedThrough;
    const id = idsIn(key.slice(dataPrefix(root.uuid).length)).at(-1);
    if (id === undefined || isNeeded(key)) return false;
    const isOld = creationTimeOf(id) < root.cleanupCutoffMs;
    spared ||= !isOld;
    return isOld;
  });
  return spared || root.log.trimmedThrough < root.log.flushedThrough || version.metadata.snapshots.length > 1;
}

/**
 * The grace period runs from when cleanup saw a watermark, not from a time that the flush wrote down: a flush can stall
 * between reading its clock and committing.
 */
function advanceTrim(log: LogState, nowMs: number, graceMs: number): LogState {
  const { trimMark, flushedThrough, recentEntries } = log;
  if (trimMark && nowMs - trimMark.seenAtMs < graceMs) return log;
  const trimmedThrough = trimMark?.slot ?? log.trimmedThrough;
  const nextMark = flushedThrough > trimmedThrough ? { slot: flushedThrough, seenAtMs: nowMs } : undefined;
  return { flushedThrough, recentEntries, trimmedThrough, trimMark: nextMark };
}

/** A replaced segment stays for as long as a snapshot has its data files, whose names begin with its id. */
function neededBy(root: LiveRoot, tableKeys: ReadonlySet<string>): (key: string) => boolean {
  const current = new Set(root.segments.flatMap((segment) => [segment.key, segment.graph?.key]));
  const replacedIds = new Set(Array.from(tableKeys, (key) => idsIn(key).at(-1)));
  for (const { id } of root.segments) replacedIds.delete(id);
  const prefix = segmentsPrefix(root.uuid);
  return (key) =>
    key.startsWith(prefix)
      ? current.has(key) || replacedIds.has(idsIn(key.slice(prefix.length))[0])
      : tableKeys.has(key);
}

export async function deleteUnder(store: Store, prefix: string, shouldDelete: (key: string) => boolean): Promise<void> {
  const keys: string[] = [];
  for await (const { key } of listAll(store, prefix)) if (shouldDelete(key)) keys.push(key);
  await pLimit(PARALLEL_DELETES).map(keys, (key) => store.delete(key));
}
