import pLimit from "p-limit";
import { asBuffer } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import { type Column, evolveColumns, parseMetadata } from "../columns.js";
import { FieldTally, type SeenFields } from "../fields/field-kinds.js";
import { logKey } from "../layout.js";
import { decodeEntry } from "../log/entry.js";
import type { Change } from "../row.js";
import { encodeKeys, type KeyColumn } from "../segment/key-table.js";
import type { StepContext } from "./job.js";
import type { InputRows, SegmentPlan } from "./segment-plan.js";
import { spillValue } from "./spill.js";

export interface FlushParams extends SegmentPlan {
  readonly firstSlot: number;
  readonly lastSlot: number;
  readonly seenFields: SeenFields;
}

export interface UnpackedLog {
  /** Undefined if the entries leave no row. */
  readonly input: InputRows | undefined;
  readonly columns: readonly Column[];
  readonly seenFields: SeenFields;
  /** Every key that the entries put or delete. */
  readonly changedKeys: KeyColumn;
  readonly entryIds: readonly string[];
}

const PARALLEL_READS = 32;

/** Spills the rows that a stretch of the log leaves. */
export async function unpackLog({ objects, spill }: StepContext, params: FlushParams): Promise<UnpackedLog> {
  const { indexUuid, firstSlot, lastSlot } = params;
  const { dimension } = params.definition;
  const keys = Array.from({ length: lastSlot - firstSlot + 1 }, (_, i) => logKey(indexUuid, firstSlot + i));
  const entries = await pLimit(PARALLEL_READS).map(keys, async (key) => {
    const entry = decodeEntry(key, await objects.read(key));
    // Only flushed entries are blanked, so the caller will find that this job was overtaken.
    if (entry.kind === "redacted") throw corrupt(key, "is blank");
    return entry;
  });
  const latest = new Map<string, Change>();
  for (const entry of entries) for (const change of entry.changes) latest.set(change.key, change);
  const puts = [...latest.values()].filter((change) => change.vector !== undefined);
  const metadataJson = puts.map((put) => put.metadataJson);
  const { columns, seenFields } = surveyFields(params, metadataJson);
  const result = {
    columns,
    seenFields,
    changedKeys: encodeKeys([...latest.keys()]),
    entryIds: entries.map((entry) => entry.id),
  };
  if (puts.length === 0) return { ...result, input: undefined };

  const offset = spill.reserve(puts.length * dimension * 4);
  spill.write(
    offset,
    puts.map((put) => asBuffer(put.vector)),
  );
  const scalars = [spillValue(spill, { keys: puts.map((put) => put.key), metadataJson })];
  return { ...result, input: { vectors: { offset, rowCount: puts.length, dimension }, scalars } };
}

function surveyFields(
  params: FlushParams,
  metadataJson: readonly string[],
): Pick<UnpackedLog, "columns" | "seenFields"> {
  const rows = metadataJson.map(parseMetadata);
  const tally = new FieldTally(params.seenFields);
  for (const metadata of rows) tally.add(metadata);
  return { columns: evolveColumns(params.columns, rows), seenFields: tally.toSeen() };
}
