import { codesBytes } from "../../pq/codes.js";
import { keepIfNear, type SampleQuery } from "../../pq/sample-queries.js";
import { orderByCluster, placeQuantizer, type Quantizer } from "../../pq/train-codes.js";
import { parseMetadata } from "../columns.js";
import { type Partition, partitionRows } from "../fields/partitioning.js";
import { dataFileKey } from "../layout.js";
import { weightOf } from "../row.js";
import type { EncodedSlice, SpilledCodes } from "./code-steps.js";
import type { StepContext } from "./job.js";
import { type InputRows, readScalars, type Scalars, type SegmentPlan } from "./segment-plan.js";
import { readValue, type Spill, type Spilled, spillValue } from "./spill.js";
import type { PlannedFile } from "./write-data-file.js";

interface ArrangeParams {
  readonly plan: SegmentPlan;
  readonly input: InputRows;
  readonly quantizer: Spilled<Quantizer>;
  readonly queries: Spilled<SampleQuery[]>;
  readonly encoded: readonly EncodedSlice[];
  /** The input's rows lie in data files already, in its order. */
  readonly hasFiles?: boolean;
}

/** Each has one entry for each row of the segment. */
interface RowColumns {
  /** The row's number in the input. */
  readonly order: Uint32Array;
  readonly vectorChecksums: Int32Array;
  readonly places: Uint32Array | undefined;
}

export interface Arranged {
  readonly codes: SpilledCodes;
  /** Answered, and with the segment's numbers for rows. */
  readonly queries: Spilled<SampleQuery[]>;
  readonly rows: Spilled<RowColumns>;
  readonly files: readonly PlannedFile[];
}

/** Puts the rows in cluster order, and shares them out among data files. It reads no vector. */
export function arrangeRows({ scratch, spill }: StepContext, params: ArrangeParams): Arranged {
  const { plan, input, encoded } = params;
  const { rowCount } = input.vectors;
  const assignment = { clusters: new Uint32Array(rowCount), gaps: new Float32Array(rowCount) };
  const checksums = new Int32Array(rowCount);
  const queries = readValue(spill, params.queries);
  for (const { firstRow, rows } of encoded) {
    const slice = readValue(spill, rows);
    assignment.clusters.set(slice.clusters, firstRow);
    assignment.gaps.set(slice.gaps, firstRow);
    checksums.set(slice.checksums, firstRow);
    queries.forEach((query, i) => slice.neighbours[i]!.forEach((found) => keepIfNear(query, found)));
  }

  const quantizer = readValue(spill, params.quantizer);
  const { shape } = quantizer;
  const codes = placeQuantizer(scratch, quantizer, rowCount);
  const order = orderByCluster(codes, assignment);
  const rowOf = inverseOf(order);
  const { arena, recordBytes } = codes;
  for (const slice of encoded) {
    const records = readValue(spill, slice.records);
    for (let at = 0, source = slice.firstRow; at < records.length; at += recordBytes, source++)
      arena.u8.set(records.subarray(at, at + recordBytes), codes.records + rowOf[source]! * recordBytes);
  }
  const offset = spill.reserve(codesBytes(shape));
  spill.write(offset, [arena.bytes(codes.origin, codesBytes(shape))]);

  const scalars = readScalars(spill, input, order);
  const metadataOf = (row: number): ReturnType<typeof parseMetadata> => parseMetadata(scalars.metadataJson[row]!);
  const partitions = params.hasFiles
    ? []
    : partitionRows(plan.definition.schema, rowCount, metadataOf, plan.maxPartitions);
  const newPlaces =
    partitions.length > 1 ? inverseOf(Uint32Array.from(partitions.flatMap(({ rows }) => rows))) : undefined;
  const places = params.hasFiles ? order : newPlaces;
  const renumbered = queries.map(({ row, vector, neighbours }) => ({
    row: rowOf[row]!,
    vector,
    neighbours: neighbours.map((found) => ({ ...found, row: rowOf[found.row]! })),
  }));
  return {
    codes: { shape, offset },
    queries: spillValue(spill, renumbered),
    rows: spillValue(spill, { order, vectorChecksums: checksums.map((_, row) => checksums[order[row]!]!), places }),
    files: planFiles(spill, plan, partitions, scalars, order),
  };
}

function inverseOf(permutation: Uint32Array): Uint32Array {
  const inverse = new Uint32Array(permutation.length);
  permutation.forEach((to, from) => (inverse[to] = from));
  return inverse;
}

function planFiles(
  spill: Spill,
  plan: SegmentPlan,
  partitions: readonly Partition[],
  { keys, metadataJson }: Scalars,
  order: Uint32Array,
): PlannedFile[] {
  const vector = new Float32Array(plan.definition.dimension);
  const files: PlannedFile[] = [];
  for (const { values, rows } of partitions) {
    for (let start = 0, end = 0; start < rows.length; start = end) {
      let rawBytes = 0;
      for (; end < rows.length && rawBytes < plan.maxFileBytes; end++)
        rawBytes += weightOf({ key: keys[rows[end]!]!, vector, metadataJson: metadataJson[rows[end]!]! });
      const own = rows.slice(start, end);
      files.push({
        key: dataFileKey(plan.indexUuid, plan.segmentId, files.length),
        partition: values,
        rawBytes,
        rows: spillValue(spill, {
          keys: own.map((row) => keys[row]!),
          metadataJson: own.map((row) => metadataJson[row]!),
          sources: Uint32Array.from(own, (row) => order[row]!),
        }),
      });
    }
  }
  return files;
}
