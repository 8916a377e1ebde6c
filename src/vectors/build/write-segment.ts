import { checksum } from "../../base/bytes.js";
import { seededRandom } from "../../base/random.js";
import { type Matrix, rowAddress, rowOf } from "../../kernels/matrix.js";
import type { Metric } from "../../kernels/metric.js";
import { codesBytes } from "../../pq/codes.js";
import { sampleQueries } from "../../pq/sample-queries.js";
import { trainCodes } from "../../pq/train-codes.js";
import { tuneScan } from "../../pq/tuning.js";
import type { ByteRange } from "../../storage/store.js";
import { describeLayout, locateVectorPages } from "../../tables/parquet/layout.js";
import { writeParquet } from "../../tables/parquet/write-parquet.js";
import type { AddedFile } from "../../tables/table.js";
import {
  type Column,
  fieldOf,
  KEY_FIELD,
  OVERFLOW_FIELD,
  parseMetadata,
  splitMetadata,
  VECTOR_FIELD,
} from "../columns.js";
import { dataFileKey, segmentKey } from "../layout.js";
import type { DataFileRef, SegmentRef } from "../root.js";
import { weightOf } from "../row.js";
import { encodeKeys } from "../segment/key-table.js";
import { type CheckedRange, encodeSegment, type FileLayout } from "../segment/segment-format.js";
import { type JobContext, type JobObjects, writeWholeFile } from "./job.js";

/** What every job that makes a segment is told. */
export interface SegmentPlan {
  readonly indexUuid: string;
  readonly segmentId: string;
  readonly dimension: number;
  readonly metric: Metric;
  readonly columns: readonly Column[];
  readonly maxFileBytes: number;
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

const MAX_LISTED_OVERFLOW_FIELDS = 64;

/** Writes rows as data files, ordered by cluster, and as a segment. The segment's row `i` is the input's `order[i]`. */
export async function writeSegment(
  { objects, scratch }: JobContext,
  plan: SegmentPlan,
  input: SegmentRows,
): Promise<{ segment: WrittenSegment; order: Uint32Array }> {
  const { vectors } = input;
  const { arena, rowCount, dimension } = vectors;
  const random = seededRandom(plan.seed);
  const { shape, codes, order } = trainCodes(vectors, plan.metric, random, scratch);
  const tuning = tuneScan(codes, vectors, sampleQueries(vectors, plan.metric, random));
  const keys = Array.from(order, (row) => input.keys[row]!);
  const metadataJson = Array.from(order, (row) => input.metadataJson[row]!);

  const written = [];
  let rawBytes = 0;
  for (let start = 0, end = 0; start < rowCount; start = end) {
    const fileLimit = rawBytes + plan.maxFileBytes;
    for (; end < rowCount && rawBytes < fileLimit; end++) {
      rawBytes += weightOf({ key: keys[end]!, vector: rowOf(vectors, end), metadataJson: metadataJson[end]! });
    }
    const key = dataFileKey(plan.indexUuid, plan.segmentId, written.length);
    const slice = { ...vectors, address: rowAddress(vectors, start), rowCount: end - start };
    written.push(
      await writeDataFile(objects, key, plan.columns, {
        keys: keys.slice(start, end),
        metadataJson: metadataJson.slice(start, end),
        vectors: slice,
      }),
    );
  }

  const keyColumn = encodeKeys(keys);
  const { bytes, residentBytes } = encodeSegment(
    {
      header: { shape, tuning, keyBytes: keyColumn.bytes.length, files: written.map((file) => file.layout) },
      vectorChecksums: Int32Array.from(keys, (_, row) =>
        arena.kernels.hashWords(rowAddress(vectors, row), dimension, 0),
      ),
      keys: keyColumn,
      codes: arena.bytes(codes.origin, codesBytes(shape)),
    },
    metadataJson,
  );
  const key = segmentKey(plan.indexUuid, plan.segmentId);
  const ref = {
    id: plan.segmentId,
    key,
    size: bytes.length,
    residentBytes,
    rowCount,
    rawBytes,
    files: written.map((file) => file.ref),
  };
  await objects.write(key, bytes);
  return { segment: { ref, dataFiles: written.map((file) => file.added) }, order };
}

async function writeDataFile(
  objects: JobObjects,
  key: string,
  columns: readonly Column[],
  rows: SegmentRows,
): Promise<{ ref: DataFileRef; added: AddedFile; layout: FileLayout }> {
  const { arena, address, rowCount, dimension } = rows.vectors;
  const { cells, overflow, overflowFields } = splitMetadata(columns, rows.metadataJson.map(parseMetadata));
  const filled = columns.filter((column) => cells.has(column.id));
  const { bytes, metrics } = await writeParquet(rowCount, [
    { field: KEY_FIELD, values: rows.keys },
    { field: VECTOR_FIELD, values: { dimension, floats: arena.floats(address, rowCount * dimension) } },
    { field: OVERFLOW_FIELD, values: overflow },
    ...filled.map((column) => ({ field: fieldOf(column), values: cells.get(column.id)! })),
  ]);

  const { footer, chunks } = describeLayout(bytes, key);
  const checked = ({ offset, length }: ByteRange): CheckedRange => ({
    offset,
    length,
    checksum: checksum(bytes.subarray(offset, offset + length)),
  });
  const layout: FileLayout = {
    vectorPages: locateVectorPages(bytes, VECTOR_FIELD.id, dimension).map((page) => [page.firstRow, page.offset]),
    footer: checked(footer),
    chunks: Object.fromEntries([OVERFLOW_FIELD, ...filled].map(({ id }) => [id, chunks.get(id)!.map(checked)])),
    overflowFields: overflowFields.size <= MAX_LISTED_OVERFLOW_FIELDS ? [...overflowFields] : undefined,
  };
  return { ref: await writeWholeFile(objects, key, bytes, rowCount), added: { key, content: "data", metrics }, layout };
}
