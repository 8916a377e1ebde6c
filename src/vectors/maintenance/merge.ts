import type { JobRunner } from "../build/jobs.js";
import { mergeBytes } from "../build/memory.js";
import { deletedRows, type LiveRoot, type SegmentRef } from "../root.js";
import { readDeletedPlaces } from "../segment/deleted-rows.js";
import type { VectorIndex } from "../vector-index.js";
import { loadTableOf, planSegment, TableChange } from "./commit.js";
import { liveSum } from "./merge-policy.js";
import { runBuild, segmentOutputs } from "./run-build.js";

/** Replaces some of the index's segments with one. Returns false if another merge or an erase came first. */
export async function merge(index: VectorIndex, runner: JobRunner, group: readonly SegmentRef[]): Promise<boolean> {
  const groupIn = (root: LiveRoot): SegmentRef[] =>
    group.flatMap((source) => root.segments.find(({ id }) => id === source.id) ?? []);
  // The group may have been chosen long ago, and an erase counts on a merge to leave out all that is deleted by now.
  const sources = groupIn(index.root);
  if (sources.length < group.length) return false;
  const plan = planSegment(index);
  const size = {
    rawBytes: liveSum(sources, (source) => source.rawBytes),
    memoryBytes: liveSum(sources, (source) => mergeBytes(source, plan.definition.dimension)),
  };
  return runBuild(index, {
    id: plan.segmentId,
    outputs: segmentOutputs(plan),
    inputsStand: (root) =>
      sources.every((source) =>
        root.segments.some((each) => each.id === source.id && deletedRows(each) === deletedRows(source)),
      ),
    run: () => runner.run("merge", { ...plan, sources }, size),
    async commit({ segment, newPlaces }, root, staged) {
      const present = groupIn(root);
      if (present.length < sources.length) return undefined;
      const change = new TableChange(index, runner, await loadTableOf(index, root));
      for (const source of present) change.remove(source);
      const segments = root.segments.filter((each) => !present.includes(each));
      if (segment) {
        change.add(segment.dataFiles);
        segments.push(await change.deleteRows(segment.ref, await deletedMeanwhile(index, present, newPlaces)));
      }
      return change.stage({ ...root, segments }, staged, "merge");
    },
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
