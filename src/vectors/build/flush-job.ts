import pLimit from "p-limit";
import { corrupt } from "../../base/errors.js";
import { rowOf } from "../../kernels/matrix.js";
import { type Column, evolveColumns, parseMetadata } from "../columns.js";
import { FieldTally, type SeenFields } from "../fields/field-kinds.js";
import { logKey } from "../layout.js";
import { decodeEntry } from "../log/entry.js";
import type { Change } from "../row.js";
import type { JobContext } from "./job.js";
import { type SegmentPlan, writeSegment, type WrittenSegment } from "./write-segment.js";

export interface FlushParams extends SegmentPlan {
  readonly firstSlot: number;
  readonly lastSlot: number;
  readonly seenFields: SeenFields;
}

export interface FlushResult {
  /** Undefined if the entries leave no row. */
  readonly segment: WrittenSegment | undefined;
  readonly columns: readonly Column[];
  readonly seenFields: SeenFields;
  /** Every key that the entries put or delete. */
  readonly changedKeys: readonly string[];
  readonly entryIds: readonly string[];
}

const PARALLEL_READS = 32;

/** Turns a stretch of the log into a segment. */
export async function flushJob(context: JobContext, params: FlushParams): Promise<FlushResult> {
  const { indexUuid, firstSlot, lastSlot } = params;
  const { dimension } = params.definition;
  const keys = Array.from({ length: lastSlot - firstSlot + 1 }, (_, i) => logKey(indexUuid, firstSlot + i));
  const entries = await pLimit(PARALLEL_READS).map(keys, async (key) => {
    const entry = decodeEntry(key, await context.objects.read(key));
    // Only flushed entries are blanked, so the caller will find that this job was overtaken.
    if (entry.kind === "redacted") throw corrupt(key, "is blank");
    return entry;
  });
  const latest = new Map<string, Change>();
  for (const entry of entries) for (const change of entry.changes) latest.set(change.key, change);
  const puts = [...latest.values()].filter((change) => change.vector !== undefined);
  const metadataJson = puts.map((put) => put.metadataJson);
  const { columns, seenFields } = surveyFields(params, metadataJson);
  const result = { columns, seenFields, changedKeys: [...latest.keys()], entryIds: entries.map((entry) => entry.id) };
  if (puts.length === 0) return { ...result, segment: undefined };

  const { scratch } = context;
  const vectors = {
    arena: scratch.arena,
    address: scratch.take(puts.length * dimension * 4),
    rowCount: puts.length,
    dimension,
  };
  puts.forEach((put, row) => rowOf(vectors, row).set(put.vector));
  const { segment } = await writeSegment(
    context,
    { ...params, columns },
    { keys: puts.map((put) => put.key), metadataJson, vectors },
  );
  return { ...result, segment };
}

function surveyFields(
  params: FlushParams,
  metadataJson: readonly string[],
): Pick<FlushResult, "columns" | "seenFields"> {
  const rows = metadataJson.map(parseMetadata);
  const tally = new FieldTally(params.seenFields);
  for (const metadata of rows) tally.add(metadata);
  return { columns: evolveColumns(params.columns, rows), seenFields: tally.toSeen() };
}
