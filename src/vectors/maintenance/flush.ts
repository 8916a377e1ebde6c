import { Pacer } from "../../base/pacer.js";
import { advanceWatermark } from "../../storage/log/log-state.js";
import type { JobRunner } from "../build/jobs.js";
import type { LiveRoot, SegmentRef } from "../root.js";
import type { VectorIndex } from "../vector-index.js";
import { loadTableOf, planSegment, TableChange } from "./commit.js";
import { runBuild, segmentOutputs } from "./run-build.js";

/**
 * Moves the memtable's oldest entries, as many as fit one segment, into the table. Returns false if there were none,
 * or if another flush or an erase got there first.
 */
export async function flush(index: VectorIndex, runner: JobRunner): Promise<boolean> {
  const firstSlot = index.root.log.flushedThrough + 1;
  const lastSlot = lastSlotToFlush(index);
  if (lastSlot < firstSlot) return false;
  const plan = planSegment(index);
  const applies = (root: LiveRoot): boolean => root.log.flushedThrough === firstSlot - 1;
  return runBuild(index, {
    id: plan.segmentId,
    outputs: segmentOutputs(plan),
    inputsStand: applies,
    run: () => runner.run("flush", { ...plan, firstSlot, lastSlot, seenFields: index.root.seenFields }),
    async commit({ segment, columns, seenFields, changedKeys, entryIds }, root, staged) {
      if (!applies(root)) return undefined;
      const change = new TableChange(index, runner, await loadTableOf(index, root));
      // A merge may have moved the old rows since the last attempt, so they are looked up in this root's segments.
      const segments: SegmentRef[] = [];
      for (const old of root.segments)
        segments.push(await change.deleteRows(old, await findPlaces(index, root, old, changedKeys)));
      if (segment) {
        segments.push(segment.ref);
        change.add(segment.dataFiles);
      }
      const log = advanceWatermark(root.log, lastSlot, entryIds);
      return change.stage({ ...root, segments, columns, seenFields, log }, staged, "flush");
    },
  });
}

function lastSlotToFlush({ follower, context: { settings } }: VectorIndex): number {
  let [last, bytes, rows] = [0, 0, 0];
  for (const entry of follower.memtable.entries) {
    bytes += entry.bytes;
    rows += entry.rows.length;
    if (last > 0 && (bytes > settings.maxSegmentBytes || rows > settings.maxSegmentRows)) break;
    last = entry.slot;
  }
  return last;
}

async function findPlaces(
  index: VectorIndex,
  root: LiveRoot,
  ref: SegmentRef,
  keys: readonly string[],
): Promise<number[]> {
  const { segments } = index.context;
  index.follower.checkLive();
  const lease = segments.lease(ref, root.log.flushedThrough);
  try {
    const segment = await lease.loaded;
    const pacer = new Pacer();
    const places: number[] = [];
    for (const key of keys) {
      const row = segment.keys.find(key);
      if (row >= 0) places.push(segment.places.placeOf(row));
      if (pacer.spend()) await pacer.rest();
    }
    return places;
  } finally {
    segments.release(lease);
  }
}
