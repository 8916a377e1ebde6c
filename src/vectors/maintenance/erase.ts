// Removes from the store all that is left of the deleted and replaced rows under some key prefixes.
//
// 1. Fence. No build that began earlier is committed, so no segment that holds such rows joins the root from now on.
// 2. Rewrite the segments that hold such rows.
// 3. Remove the snapshots that may hold them, with their tags.
// 4. List the index's objects, fence again, and delete those that the root does not need. Each was written by work that
//    began before that fence, so no commit can come to name it, whatever the nodes' clocks say.
// 5. Blank the flushed log.
// 6. Count the erase as completed. Nodes wipe their caches only now, when no reader can fill them with the rows again.
//
// No step relies on a record of the earlier ones, so after a crash the whole is simply done again.
import pLimit from "p-limit";
import { hasCode, SeracError } from "../../base/errors.js";
import { listAll } from "../../storage/store.js";
import { currentSnapshot, namesLostPartition, type Snapshot, stageRemoval } from "../../tables/table.js";
import type { JobRunner } from "../build/jobs.js";
import { FLUSHED_THROUGH, STATE_ID, tagsOf } from "../history/snapshots.js";
import { readTableState } from "../history/table-state.js";
import { dataPrefix, logPrefix, stateKey } from "../layout.js";
import { redactLog } from "../log/redact.js";
import { deletedRows, type Erasure, type LiveRoot, type SegmentRef } from "../root.js";
import { readDeletedPlaces } from "../segment/deleted-rows.js";
import type { VectorIndex } from "../vector-index.js";
import { findNeeded } from "./clean-up.js";
import { changeRoot, loadTableOf, TableChange, tableContextOf } from "./commit.js";

export interface EraseResult {
  readonly removedTags: string[];
}

export interface Eraser {
  readonly runner: JobRunner;
  /** Merges one segment by itself. */
  rewrite(segment: SegmentRef): Promise<unknown>;
}

const NO_ERASURE: Erasure = { fences: 0, completed: 0, throughSlot: 0, removedTags: [] };
/** Each erase on another node can defeat a rewrite twice. */
const MAX_REWRITE_ATTEMPTS = 16;
const PARALLEL_DELETES = 16;

/** Covers the rows whose deletion or replacement is flushed. */
export async function erase(index: VectorIndex, eraser: Eraser, prefixes: readonly string[]): Promise<EraseResult> {
  const record = (change: (erasure: Erasure, root: LiveRoot) => Partial<Erasure>): Promise<boolean> =>
    changeRoot(index, (root) => withErasure(root, change));
  let throughSlot = 0;
  await record(({ fences }, { log }) => ({ fences: fences + 1, throughSlot: (throughSlot = log.flushedThrough) }));

  const { root } = index;
  for (const segment of root.segments)
    if (await holdsDeletedRow(index, root, segment, prefixes)) await rewrite(index, eraser, segment);
  const removedTags = await removeHistory(index, eraser.runner, prefixes);

  const { store } = index.context;
  const { uuid } = root;
  const listed: string[] = [];
  for await (const { key } of listAll(store, dataPrefix(uuid))) if (!key.startsWith(logPrefix(uuid))) listed.push(key);
  await record(({ fences }) => ({ fences: fences + 1 }));
  const { isNeeded } = await findNeeded(index);
  await pLimit(PARALLEL_DELETES).map(
    listed.filter((key) => !isNeeded(key)),
    (key) => store.delete(key),
  );
  await redactLog(index.context, uuid, throughSlot);

  await record((erasure) => ({
    completed: erasure.completed + 1,
    removedTags: erasure.removedTags.filter((tag) => !removedTags.includes(tag)),
  }));
  await index.wipeCaches();
  return { removedTags };
}

function withErasure(root: LiveRoot, change: (erasure: Erasure, root: LiveRoot) => Partial<Erasure>): LiveRoot {
  const { erasure = NO_ERASURE } = root;
  return { ...root, erasure: { ...erasure, ...change(erasure, root) } };
}

/** Any merge that takes the segment will do, since it began after the fence. */
async function rewrite(index: VectorIndex, eraser: Eraser, segment: SegmentRef): Promise<void> {
  for (let attempt = 0; index.root.segments.some(({ id }) => id === segment.id); attempt++) {
    if (attempt === MAX_REWRITE_ATTEMPTS)
      throw new SeracError("unavailable", "other purges or cleanups keep overtaking this purge; try again");
    await eraser.rewrite(segment);
  }
}

/** Leaves the present snapshot, and the tagged ones that surely hold none of the rows. Returns the tags that went. */
async function removeHistory(index: VectorIndex, runner: JobRunner, prefixes: readonly string[]): Promise<string[]> {
  const verdicts = new Map<bigint, boolean>();
  let removedTags: string[] = [];
  await changeRoot(index, async (root, staged) => {
    const table = tableContextOf(index, staged);
    let base = await loadTableOf(index, root);
    const present = currentSnapshot(base.metadata);
    if (present && (await namesLostPartition(table, base.metadata, present)))
      base = await loadTableOf(index, await new TableChange(index, runner, base).stage(root, staged, "erase"));

    const { metadata } = base;
    const tags = tagsOf(metadata);
    const removed = new Set<bigint>();
    for (const snapshot of metadata.snapshots) {
      const id = snapshot["snapshot-id"];
      if (id === metadata["current-snapshot-id"]) continue;
      if (!verdicts.has(id) && [...tags.values()].includes(id)) {
        const isSuspect =
          (await namesLostPartition(table, metadata, snapshot)) || (await mayHoldRow(index, root, snapshot, prefixes));
        verdicts.set(id, isSuspect);
      }
      if (verdicts.get(id) ?? true) removed.add(id);
    }
    const lost = [...tags.keys()].filter((tag) => removed.has(tags.get(tag)!));
    removedTags = [...new Set([...(root.erasure?.removedTags ?? []), ...lost])].sort();
    return withErasure({ ...root, metadataKey: await stageRemoval(table, base, removed) }, () => ({ removedTags }));
  });
  return removedTags;
}

/** The segments of `root` have been rewritten where they had to be. Any other is suspect if it has a key with a prefix. */
function mayHoldRow(
  index: VectorIndex,
  root: LiveRoot,
  snapshot: Snapshot,
  prefixes: readonly string[],
): Promise<boolean> {
  return orUnreadable(async () => {
    const { segments } = await readTableState(index.context.store, stateKey(root.uuid, snapshot.summary[STATE_ID]!));
    const watermark = Number(snapshot.summary[FLUSHED_THROUGH]);
    for (const segment of segments) {
      const isReplaced = !root.segments.some(({ id }) => id === segment.id);
      if (isReplaced && (await placesUnder(index, segment, watermark, prefixes)).length > 0) return true;
    }
    return false;
  });
}

function holdsDeletedRow(
  index: VectorIndex,
  root: LiveRoot,
  segment: SegmentRef,
  prefixes: readonly string[],
): Promise<boolean> {
  return orUnreadable(async () => {
    if (deletedRows(segment) === 0) return false;
    const places = await placesUnder(index, segment, root.log.flushedThrough, prefixes);
    const deleted = new Set(places.length > 0 ? await readDeletedPlaces(index.context.segments.objects, segment) : []);
    return places.some((place) => deleted.has(place));
  });
}

/** What is damaged or gone may hold anything. */
async function orUnreadable(holds: () => Promise<boolean>): Promise<boolean> {
  try {
    return await holds();
  } catch (error) {
    if (hasCode(error, "corrupt")) return true;
    throw error;
  }
}

/** The places of a segment's rows, live or not, whose keys have one of the prefixes. `watermark` is that of `ref`. */
async function placesUnder(
  index: VectorIndex,
  ref: SegmentRef,
  watermark: number,
  prefixes: readonly string[],
): Promise<number[]> {
  const { segments } = index.context;
  index.follower.checkLive();
  const lease = segments.lease(ref, watermark);
  try {
    const { keys, places } = await lease.loaded;
    return prefixes.flatMap((prefix) => Array.from(keys.rowsUnder(prefix), (row) => places.placeOf(row)));
  } finally {
    segments.release(lease);
  }
}
