import { allEnded } from "../../base/all-ended.js";
import { checksum } from "../../base/bytes.js";
import { withScratch } from "../../kernels/scratch.js";
import type { ByteRange } from "../../storage/store.js";
import { describeLayout, locateVectorPages } from "../../tables/parquet/layout.js";
import { writeParquet } from "../../tables/parquet/write-parquet.js";
import type { AddedFile } from "../../tables/table.js";
import { fieldOf, KEY_FIELD, OVERFLOW_FIELD, parseMetadata, splitMetadata, VECTOR_FIELD } from "../columns.js";
import type { ColumnType } from "../fields/column-types.js";
import { measureRows } from "../fields/row-stats.js";
import { declaredTypes } from "../fields/schema.js";
import type { DataFileRef } from "../root.js";
import { type Metadata, weightOf } from "../row.js";
import type { CheckedRange, FileLayout } from "../segment/segment-format.js";
import { type JobObjects, readWholeFile, type StepContext, writeWholeFile } from "./job.js";
import { scalarsAt } from "./read-data-file.js";
import type { Scalars, SegmentPlan } from "./segment-plan.js";
import { gatherRows, readValue, type Spilled, type SpilledMatrix } from "./spill.js";

export interface PlannedFile {
  readonly key: string;
  readonly partition: DataFileRef["partition"];
  readonly rawBytes: number;
  /** `sources` has each row's number in the input. */
  readonly rows: Spilled<Scalars & { readonly sources: Uint32Array }>;
}

interface FileRows {
  readonly keys: readonly string[];
  readonly metadata: readonly (Metadata | undefined)[];
  readonly floats: Float32Array;
}

export interface WrittenFile {
  readonly ref: DataFileRef;
  readonly added: AddedFile;
  readonly layout: FileLayout;
  readonly rawBytes: number;
}

const MAX_LISTED_OVERFLOW_FIELDS = 64;
const MEASURED_COLUMNS = 32;

export function writeDataFiles(
  { objects, scratch, spill }: StepContext,
  { plan, vectors, files }: { plan: SegmentPlan; vectors: SpilledMatrix; files: readonly PlannedFile[] },
): Promise<WrittenFile[]> {
  const { arena } = scratch;
  const write = async (file: PlannedFile): Promise<WrittenFile> => {
    const { keys, metadataJson, sources } = readValue(spill, file.rows);
    return withScratch(arena, (inner) => {
      const floats = arena.floats(gatherRows(spill, inner, vectors, sources).address, keys.length * vectors.dimension);
      return writeDataFile(objects, plan, file, { keys, metadata: metadataJson.map(parseMetadata), floats });
    });
  };
  return allEnded(files.map(write));
}

/** The floats are read before this returns its promise. */
async function writeDataFile(
  objects: JobObjects,
  plan: SegmentPlan,
  { key, partition, rawBytes }: PlannedFile,
  rows: FileRows,
): Promise<WrittenFile> {
  const { columns, rowGroupRows } = plan;
  const { dimension } = plan.definition;
  const rowCount = rows.keys.length;
  const { cells, overflow, overflowFields } = splitMetadata(columns, rows.metadata);
  const filled = columns.filter((column) => cells.has(column.id));
  const { bytes, metrics } = await writeParquet(
    rowCount,
    [
      { field: KEY_FIELD, values: rows.keys },
      { field: VECTOR_FIELD, values: { dimension, floats: rows.floats } },
      { field: OVERFLOW_FIELD, values: overflow },
      ...filled.map((column) => ({ field: fieldOf(column), values: cells.get(column.id)! })),
    ],
    { rowGroupRows, path: key },
  );

  const layout: FileLayout = {
    ...layoutOf(plan, key, bytes, rows.metadata),
    overflowFields: overflowFields.size <= MAX_LISTED_OVERFLOW_FIELDS ? [...overflowFields] : undefined,
  };
  const ref = { ...(await writeWholeFile(objects, key, bytes, rowCount)), partition };
  return { ref, added: { key, content: "data", metrics, partition }, layout, rawBytes };
}

/** What `writeDataFiles` told of a file, found again from its bytes, but for its columns' metrics. */
export async function describeDataFile(
  { objects }: StepContext,
  { plan, file }: { plan: SegmentPlan; file: DataFileRef },
): Promise<WrittenFile> {
  const bytes = await readWholeFile(objects, file);
  const rows = await scalarsAt(bytes, plan.columns, [...new Array(file.rowCount).keys()]);
  const vector = new Float32Array(plan.definition.dimension);
  return {
    ref: file,
    added: addedDataFile(file),
    layout: layoutOf(
      plan,
      file.key,
      bytes,
      rows.map((row) => parseMetadata(row.metadataJson)),
    ),
    rawBytes: rows.reduce((sum, row) => sum + weightOf({ ...row, vector }), 0),
  };
}

/** A manifest's entry that has no bounds, and so prunes nothing. */
export function addedDataFile({ key, size, rowCount, partition }: DataFileRef): AddedFile {
  return { key, content: "data", metrics: { recordCount: rowCount, fileSizeBytes: size, columns: [] }, partition };
}

function layoutOf(plan: SegmentPlan, key: string, bytes: Uint8Array, metadata: FileRows["metadata"]): FileLayout {
  const { footer, chunks, groupRows } = describeLayout(bytes, key);
  const checked = ({ offset, length }: ByteRange): CheckedRange => ({
    offset,
    length,
    checksum: checksum(bytes.subarray(offset, offset + length)),
  });
  const ids = [OVERFLOW_FIELD, ...plan.columns].map(({ id }) => id).filter((id) => chunks.has(id));
  const pages = locateVectorPages(bytes, VECTOR_FIELD.id, plan.definition.dimension);
  let end = 0;
  return {
    vectorPages: pages.map((page) => [page.firstRow, page.offset]),
    footer: checked(footer),
    rowGroups: groupRows.map((rowCount, group) => ({
      rowCount,
      chunks: Object.fromEntries(ids.map((id) => [id, checked(chunks.get(id)![group]!)])),
      stats: measureRows(metadata.slice(end, (end += rowCount)), measuredFields(plan)),
    })),
  };
}

/**
 * The fields that get statistics, with their declared types: the partitions' sources and the first columns. Texts are
 * left out, since their bounds would prune nothing.
 */
function measuredFields({ definition, columns, textFields }: SegmentPlan): Map<string, ColumnType | undefined> {
  const skipped = new Set([...definition.nonFilterableFields, ...textFields.map(({ field }) => field)]);
  const first = columns.map(({ field }) => field).filter((field) => !skipped.has(field));
  const sources = definition.schema?.partitionBy.map(({ column }) => column) ?? [];
  const types = declaredTypes(definition.schema);
  return new Map([...sources, ...first.slice(0, MEASURED_COLUMNS)].map((field) => [field, types.get(field)]));
}
