import { newId } from "../../base/ids.js";
import { randomBelow } from "../../base/random.js";
import type { JobRunner } from "../build/jobs.js";
import { graphKey } from "../layout.js";
import type { SegmentRef } from "../root.js";
import type { VectorIndex } from "../vector-index.js";
import { changeRoot, mayBeCleanedUp } from "./commit.js";

/** Gives a segment a graph, or a new one. Returns false if the segment is gone, or another node was first. */
export async function addGraph(index: VectorIndex, runner: JobRunner, segment: SegmentRef): Promise<boolean> {
  const { runtime } = index.context;
  const graphId = newId(runtime);
  const key = graphKey(index.root.uuid, segment.id, graphId);
  const graph = await runner.run("graph", { segment, key, seed: randomBelow(runtime.random, 2 ** 32) });

  return changeRoot(index, (root) => {
    const present = root.segments.find(({ id }) => id === segment.id);
    if (!present || present.graph?.key !== segment.graph?.key || mayBeCleanedUp(root, graphId)) return undefined;
    return { ...root, segments: root.segments.map((each) => (each === present ? { ...each, graph } : each)) };
  });
}
