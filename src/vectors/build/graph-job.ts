import { checksum } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import { sampleBelow, seededRandom } from "../../base/random.js";
import { buildGraph, byteScaleOf, roundRows } from "../../diskann/build-graph.js";
import { GRAPH_FORMAT_VERSION, NODE_BYTES, saltNodes } from "../../diskann/graph-format.js";
import { tuneWalk } from "../../diskann/tuning.js";
import { type Matrix, rowAddress, rowOf } from "../../kernels/matrix.js";
import { sampleQueryCountFor } from "../../pq/code-shape.js";
import { type Codes, codesAt } from "../../pq/codes.js";
import { meetRows, queriesOf } from "../../pq/sample-queries.js";
import { keySeed } from "../../storage/key-seed.js";
import { type GraphRef, type SegmentRef } from "../root.js";
import { Places } from "../segment/places.js";
import { checkSegmentVersion, decodeResidentPart, isSoundResidentPart } from "../segment/segment-format.js";
import { batchFiles, readWholeFile, type StepContext } from "./job.js";
import { vectorsAt } from "./read-data-file.js";

export interface GraphParams {
  readonly segment: SegmentRef;
  readonly key: string;
  readonly seed: number;
}

const SCALE_SAMPLE_ROWS = 1024;
const BATCH_ROWS = 1024;

/**
 * Builds a segment's graph. Deleted rows are nodes like the others: a walk passes through them. The files are read
 * twice, first for a sample, so that only 8-bit copies of the rows are ever held.
 */
export async function graphJob(context: StepContext, { segment, key, seed }: GraphParams): Promise<GraphRef> {
  const { objects, scratch } = context;
  const { codes, places } = await readCodes(context, segment);
  const { arena, rowCount, dimension } = codes;
  const random = seededRandom(seed);
  const queryCount = sampleQueryCountFor(rowCount);
  const drawn = sampleBelow(random, rowCount, Math.max(SCALE_SAMPLE_ROWS, queryCount));
  const ranks = new Map(Array.from(drawn, (row, rank) => [row, rank]));
  const sample = { arena, address: scratch.take(drawn.length * dimension * 4), rowCount: drawn.length, dimension };
  await forEachBatch(context, segment, codes, places, (vectors, rows) =>
    rows.forEach((row, i) => ranks.has(row) && rowOf(sample, ranks.get(row)!).set(rowOf(vectors, i))),
  );

  const scale = byteScaleOf(codes, sample);
  const queries = queriesOf(sample, drawn.subarray(0, queryCount));
  const rounded = scratch.take(rowCount * codes.width);
  await forEachBatch(context, segment, codes, places, (vectors, rows) => {
    roundRows(codes, vectors, rows, scale, rounded);
    meetRows(queries, vectors, rows, codes.metric);
  });
  const nodes = buildGraph(codes, rounded, random, scratch);
  const tuning = tuneWalk(codes, nodes, queries);
  saltNodes(arena, nodes, rowCount, keySeed(key));
  const bytes = arena.bytes(nodes, rowCount * NODE_BYTES).slice();
  const graph = { key, checksum: checksum(bytes), formatVersion: GRAPH_FORMAT_VERSION, tuning };
  await objects.write(key, bytes);
  return graph;
}

async function readCodes(
  { objects, scratch }: StepContext,
  segment: SegmentRef,
): Promise<{ codes: Codes; places: Places }> {
  const stored = await objects.read(segment.key, { offset: 0, length: segment.residentBytes });
  checkSegmentVersion(segment.key, stored);
  if (!isSoundResidentPart(segment.key, stored)) throw corrupt(segment.key, "fails its checksum");
  const { header, codes, places } = decodeResidentPart(stored);
  const address = scratch.take(codes.length);
  scratch.arena.u8.set(codes, address);
  return { codes: codesAt(scratch.arena, address, header.shape), places: new Places(places) };
}

async function forEachBatch(
  { objects, scratch }: StepContext,
  segment: SegmentRef,
  { arena, dimension }: Codes,
  places: Places,
  use: (vectors: Matrix, rows: Uint32Array) => void,
): Promise<void> {
  const address = scratch.take(Math.min(BATCH_ROWS, segment.rowCount) * dimension * 4);
  let firstPlace = 0;
  for (const files of batchFiles(segment.files, (file) => file.size)) {
    const contents = await Promise.all(files.map((file) => readWholeFile(objects, file)));
    for (const [at, file] of files.entries()) {
      const all = vectorsAt(contents[at]!, [...new Array(file.rowCount).keys()], dimension);
      for (let first = 0; first < all.length; first += BATCH_ROWS) {
        const batch = all.slice(first, first + BATCH_ROWS);
        const vectors = { arena, address, rowCount: batch.length, dimension };
        batch.forEach((bytes, i) => arena.u8.set(bytes, rowAddress(vectors, i)));
        use(
          vectors,
          Uint32Array.from(batch.keys(), (i) => places.rowAt(firstPlace + first + i)),
        );
      }
      firstPlace += file.rowCount;
      objects.release?.(contents[at]!);
    }
  }
}
