import { creationTimeOf } from "../base/ids.js";
import { fitsGraph } from "../vectors/build/memory.js";
import { type Caps, chooseMerge, chooseSettling, WHILE_LOADING } from "../vectors/maintenance/merge-policy.js";
import type { DataFileRef, SegmentRef } from "../vectors/root.js";
import { findTextRef } from "../vectors/text-postings.js";
import type { VectorIndex } from "../vectors/vector-index.js";
import type { WritePace } from "./write-pace.js";

export type NextBuild = { readonly dueAtMs: number } & (
  { readonly merge: readonly SegmentRef[] } | { readonly graph: SegmentRef }
);

export function capsOf({ root, context }: VectorIndex): Caps {
  return { ...context.settings, dimension: root.definition.dimension };
}

/** What the background should build next. Of those that are due, the one that makes the others needless comes first. */
export function nextBuild(index: VectorIndex, { restsAtMs, loadEndsAtMs }: WritePace): NextBuild | undefined {
  const { root, damaged, context } = index;
  // A segment whose data cannot be read is left alone, or it would hold up all the others for ever.
  const isReadable = ({ key, deletes }: DataFileRef): boolean =>
    !damaged.has(key) && !(deletes && damaged.has(deletes.key));
  const segments = root.segments.filter((segment) => segment.files.every(isReadable));
  const broken = segments.find((segment) => damaged.has(segment.key));
  if (broken) return { dueAtMs: -Infinity, merge: [broken] };

  const caps = capsOf(index);
  const merges = [
    { dueAtMs: restsAtMs, merge: chooseSettling(segments, caps) },
    { dueAtMs: loadEndsAtMs, merge: nextMerge(index, segments) },
    { dueAtMs: -Infinity, merge: chooseMerge(segments, caps, WHILE_LOADING) },
  ];
  const builds = merges.flatMap(({ dueAtMs, merge }): NextBuild[] => (merge ? [{ dueAtMs, merge }] : []));
  const graph = segments.find((segment) => needsGraph(index, segment));
  if (graph)
    builds.push({ dueAtMs: Math.max(loadEndsAtMs, creationTimeOf(graph.id) + context.settings.graphDelayMs), graph });
  const byMs = Math.max(context.runtime.clock.now(), Math.min(...builds.map(({ dueAtMs }) => dueAtMs)));
  return builds.find(({ dueAtMs }) => dueAtMs <= byMs && dueAtMs < Infinity);
}

/** A segment is also built again if it lacks the postings of a text field. */
export function nextMerge(index: VectorIndex, segments = index.root.segments): SegmentRef[] | undefined {
  const { textFields } = index.root.attributes;
  const outdated = segments.find((segment) => textFields.some((each) => !findTextRef(segment, each)));
  return chooseMerge(segments, capsOf(index)) ?? (outdated && [outdated]);
}

export function needsGraph({ root, damaged, context: { settings } }: VectorIndex, segment: SegmentRef): boolean {
  const { graph, isWorthGraph, rowCount } = segment;
  const isWanted = graph ? damaged.has(graph.key) : isWorthGraph || rowCount >= settings.graphMinRows;
  return isWanted && fitsGraph(segment, root.definition.dimension, settings);
}
