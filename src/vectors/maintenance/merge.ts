import type { JobRunner } from "../build/jobs.js";
import { deletedRows, type LiveRoot, type SegmentRef } from "../root.js";
import { readDeletedPlaces } from "../segment/deleted-rows.js";
import type { VectorIndex } from "../vector-index.js";
import { changeRoot, loadTableOf, mayBeCleanedUp, planSegment, TableChange, unlessOvertaken } from "./commit.js";

/** Replaces some of the index's segments with one. Returns false if another merge took one of them first. */
export async function merge(index: VectorIndex, runner: JobRunner, sources: readonly SegmentRef[]): Promise<boolean> {
  const plan = planSegment(index);
  const inputsStand = (root: LiveRoot): boolean =>
    sources.every((source) =>
      root.segments.some((each) => each.id === source.id && deletedRows(each) === deletedRows(source)),
    );
  const built = await unlessOvertaken(index, inputsStand, runner.run("merge", { ...plan, sources }));
  if (!built) return false;
  const { segment, newPlaces } = built;

  return changeRoot(index, async (root) => {
    const present = sources.flatMap((source) => root.segments.find(({ id }) => id === source.id) ?? []);
    if (present.length < sources.length || mayBeCleanedUp(root, plan.segmentId)) return undefined;
    const change = new TableChange(index, runner, await loadTableOf(index, root));
    for (const source of present) change.remove(source);
    const segments = root.segments.filter((each) => !present.includes(each));
    if (segment) {
      change.add(segment.dataFiles);
      segments.push(await change.deleteRows(segment.ref, await deletedMeanwhile(index, present, newPlaces)));
    }
    return change.stage({ ...root, segments }, true);
  });
}

/** The new segment's places whose rows flushes deleted from the sources while it was being built. */
async function deletedMeanwhile(
  index: VectorIndex,
  sources: readonly SegmentRef[],
  newPlaces: Int32Array,
): Promise<number[]> {
  const places: number[] = [];
  let rowsBefore = 0;
  for (const source of sources) {
    for (const place of await readDeletedPlaces(index.context.segments.objects, source)) {
      if (newPlaces[rowsBefore + place]! >= 0) places.push(newPlaces[rowsBefore + place]!);
    }
    rowsBefore += source.rowCount;
  }
  return places;
}
