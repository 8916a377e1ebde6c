import { checksum } from "../../base/bytes.js";
import { seededRandom } from "../../base/random.js";
import { type Matrix, permuteRows, rowAddress, rowOf } from "../../kernels/matrix.js";
import { codesBytes } from "../../pq/codes.js";
import { sampleQueries } from "../../pq/sample-queries.js";
import { trainCodes } from "../../pq/train-codes.js";
import { tuneScan } from "../../pq/tuning.js";
import type { AddedFile } from "../../tables/table.js";
import { type BuiltTextIndex, TextIndexBuilder } from "../../text/index-builder.js";
import { TEXT_FORMAT_VERSION } from "../../text/text-format.js";
import { type Column, parseMetadata } from "../columns.js";
import { type Partition, partitionRows } from "../fields/partitioning.js";
import { mergeStats } from "../fields/row-stats.js";
import { declaredTypes } from "../fields/schema.js";
import { dataFileKey, segmentKey } from "../layout.js";
import type { IndexDefinition, SegmentRef, TextField } from "../root.js";
import { weightOf } from "../row.js";
import { encodeKeys } from "../segment/key-table.js";
import { encodeSegment } from "../segment/segment-format.js";
import type { VectorSettings } from "../settings.js";
import { textOf } from "../text-postings.js";
import { type JobContext, type JobObjects, PARALLEL_FILE_BYTES, PARALLEL_FILES } from "./job.js";
import { type FilePlan, writeDataFile, type WrittenFile } from "./write-data-file.js";

/** What every job that makes a segment is told. */
export interface SegmentPlan extends Pick<VectorSettings, "maxFileBytes" | "maxPartitions" | "rowGroupRows"> {
  readonly indexUuid: string;
  readonly segmentId: string;
  readonly definition: IndexDefinition;
  readonly columns: readonly Column[];
  readonly textFields: readonly TextField[];
  readonly seed: number;
}

/** At least one row, with distinct keys. */
export interface SegmentRows {
  readonly keys: readonly string[];
  readonly metadataJson: readonly string[];
  readonly vectors: Matrix;
}

export interface WrittenSegment {
  readonly ref: SegmentRef;
  readonly dataFiles: readonly AddedFile[];
}

const MEASURED_COLUMNS = 32;

/** Writes rows as a segment and as its data files. The row at place `i` is the input's `sources[i]`. */
export async function writeSegment(
  { objects, scratch }: JobContext,
  plan: SegmentPlan,
  input: SegmentRows,
): Promise<{ segment: WrittenSegment; sources: Uint32Array }> {
  const { vectors } = input;
  const { arena, rowCount, dimension } = vectors;
  const { metric, schema } = plan.definition;
  const random = seededRandom(plan.seed);
  const { shape, codes, order } = trainCodes(vectors, metric, random, scratch);
  const tuning = tuneScan(codes, sampleQueries(vectors, metric, random));
  const keys = Array.from(order, (row) => input.keys[row]!);
  const metadataJson = Array.from(order, (row) => input.metadataJson[row]!);
  const vectorChecksums = Int32Array.from(keys, (_, row) =>
    arena.kernels.hashWords(rowAddress(vectors, row), dimension, 0),
  );

  const partitions = partitionRows(schema, rowCount, (row) => parseMetadata(metadataJson[row]!), plan.maxPartitions);
  const rowAt = Uint32Array.from(partitions.flatMap(({ rows }) => rows));
  const places = partitions.length > 1 ? new Uint32Array(rowCount) : undefined;
  if (places) {
    rowAt.forEach((row, place) => (places[row] = place));
    permuteRows(vectors, rowAt);
  }
  const { files, rawBytes } = await writeFiles(objects, plan, partitions, { keys, metadataJson, vectors });

  const keyColumn = encodeKeys(keys);
  const texts = plan.textFields.map((textField) => buildText(metadataJson, textField));
  const layouts = files.map((file) => file.layout);
  const { bytes, residentBytes, codesOffset, textOffsets } = encodeSegment(
    {
      header: { shape, tuning, keyBytes: keyColumn.bytes.length, hasPlaces: !!places, files: layouts },
      vectorChecksums,
      places,
      keys: keyColumn,
      codes: arena.bytes(codes.origin, codesBytes(shape)),
    },
    metadataJson,
    texts.map((text) => text.bytes),
  );
  const ref: SegmentRef = {
    id: plan.segmentId,
    key: segmentKey(plan.indexUuid, plan.segmentId),
    size: bytes.length,
    residentBytes,
    codesOffset,
    rowCount,
    rawBytes,
    files: files.map((file) => file.ref),
    stats: mergeStats(layouts.flatMap((layout) => layout.rowGroups.map((group) => group.stats))),
    texts: texts.map(({ bytes, headBytes }, i) => ({
      ...plan.textFields[i]!,
      formatVersion: TEXT_FORMAT_VERSION,
      head: { offset: textOffsets[i]!, length: headBytes, checksum: checksum(bytes.subarray(0, headBytes)) },
    })),
  };
  await objects.write(ref.key, bytes);
  return { segment: { ref, dataFiles: files.map((file) => file.added) }, sources: rowAt.map((row) => order[row]!) };
}

/** The keys and metadata are in the order of rows, and the vectors in that of places. */
async function writeFiles(
  objects: JobObjects,
  plan: SegmentPlan,
  partitions: readonly Partition[],
  { keys, metadataJson, vectors }: SegmentRows,
): Promise<{ files: WrittenFile[]; rawBytes: number }> {
  const { arena, dimension } = vectors;
  const filePlan = { ...plan, dimension, measured: measuredFields(plan) };
  const files: WrittenFile[] = [];
  let pending: Promise<WrittenFile>[] = [];
  let [place, rawBytes, settledBytes] = [0, 0, 0];
  for (const { values, rows } of partitions) {
    for (let start = 0, end = 0; start < rows.length; start = end) {
      const fileLimit = rawBytes + plan.maxFileBytes;
      for (; end < rows.length && rawBytes < fileLimit; end++) {
        const row = rows[end]!;
        rawBytes += weightOf({ key: keys[row]!, vector: rowOf(vectors, 0), metadataJson: metadataJson[row]! });
      }
      const own = rows.slice(start, end);
      const key = dataFileKey(plan.indexUuid, plan.segmentId, files.length + pending.length);
      pending.push(
        writeDataFile(
          objects,
          { ...filePlan, key, partition: values },
          {
            keys: own.map((row) => keys[row]!),
            metadata: own.map((row) => parseMetadata(metadataJson[row]!)),
            floats: arena.floats(rowAddress(vectors, place), own.length * dimension),
          },
        ),
      );
      place += own.length;
      const isFull = pending.length === PARALLEL_FILES || rawBytes - settledBytes >= PARALLEL_FILE_BYTES;
      if (!isFull && place < vectors.rowCount) continue;
      files.push(...(await Promise.all(pending)));
      [pending, settledBytes] = [[], rawBytes];
    }
  }
  return { files, rawBytes };
}

/** The partitions' sources and the first columns. Texts are left out: their bounds would prune nothing. */
function measuredFields({ definition, columns, textFields }: SegmentPlan): FilePlan["measured"] {
  const skipped = new Set([...definition.nonFilterableFields, ...textFields.map(({ field }) => field)]);
  const first = columns.map(({ field }) => field).filter((field) => !skipped.has(field));
  const sources = definition.schema?.partitionBy.map(({ column }) => column) ?? [];
  const types = declaredTypes(definition.schema);
  return new Map([...sources, ...first.slice(0, MEASURED_COLUMNS)].map((field) => [field, types.get(field)]));
}

function buildText(metadataJson: readonly string[], { field, language }: TextField): BuiltTextIndex {
  const builder = new TextIndexBuilder(metadataJson.length, language);
  metadataJson.forEach((json, row) => {
    const text = textOf(parseMetadata(json), field);
    if (text !== undefined) builder.add(row, text);
  });
  return builder.finish();
}
