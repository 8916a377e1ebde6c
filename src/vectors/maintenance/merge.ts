import type { JobRunner } from "../build/jobs.js";
import { deletedRows, type LiveRoot, type SegmentRef } from "../root.js";
import { readDeletedRows } from "../segment/deleted-rows.js";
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
  const { segment, newRows } = built;

  return changeRoot(index, async (root) => {
    const present = sources.flatMap((source) => root.segments.find(({ id }) => id === source.id) ?? []);
    if (present.length < sources.length || mayBeCleanedUp(root, plan.segmentId)) return undefined;
    const change = new TableChange(index, runner, await loadTableOf(index, root));
    for (const source of present) change.remove(source);
    const segments = root.segments.filter((each) => !present.includes(each));
    if (segment) {
      change.add(segment.dataFiles);
      segments.push(await change.deleteRows(segment.ref, await deletedMeanwhile(index, present, newRows)));
    }
    return change.stage({ ...root, segments }, true);
  });
}

/** The new segment's rows that flushes deleted from the sources while it was being built. */
async function deletedMeanwhile(
  index: VectorIndex,
  sources: readonly SegmentRef[],
  newRows: Int32Array,
): Promise<number[]> {
  const rows: number[] = [];
  let rowsBefore = 0;
  for (const source of sources) {
    for (const row of await readDeletedRows(index.context.segments.objects, source)) {
      if (newRows[rowsBefore + row]! >= 0) rows.push(newRows[rowsBefore + row]!);
    }
    rowsBefore += source.rowCount;
  }
  return rows;
}
