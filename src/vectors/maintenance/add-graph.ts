import { newId } from "../../base/ids.js";
import { randomBelow } from "../../base/random.js";
import type { JobRunner } from "../build/jobs.js";
import { graphBytes } from "../build/memory.js";
import { graphKey } from "../layout.js";
import type { LiveRoot, SegmentRef } from "../root.js";
import type { VectorIndex } from "../vector-index.js";
import { runBuild } from "./run-build.js";

/** Gives a segment a graph, or a new one. Returns false if the segment is gone, or another node was first. */
export async function addGraph(index: VectorIndex, runner: JobRunner, segment: SegmentRef): Promise<boolean> {
  const { runtime } = index.context;
  const graphId = newId(runtime);
  const key = graphKey(index.root.uuid, segment.id, graphId);
  const isBare = (each: SegmentRef): boolean => each.id === segment.id && each.graph?.key === segment.graph?.key;
  const applies = (root: LiveRoot): boolean => root.segments.some(isBare);
  const memoryBytes = graphBytes(segment, index.root.definition.dimension);
  return runBuild(index, {
    id: graphId,
    outputs: [key],
    inputsStand: applies,
    run: () => runner.run("graph", { segment, key, seed: randomBelow(runtime.random, 2 ** 32) }, { memoryBytes }),
    commit: (graph, root) =>
      applies(root)
        ? { ...root, segments: root.segments.map((each) => (isBare(each) ? { ...each, graph } : each)) }
        : undefined,
  });
}
