import { corrupt } from "../../base/errors.js";
import { seededRandom } from "../../base/random.js";
import { buildGraph } from "../../diskann/build-graph.js";
import { GRAPH_FORMAT_VERSION, NODE_BYTES } from "../../diskann/graph-format.js";
import { tuneWalk } from "../../diskann/tuning.js";
import { permuteRows } from "../../kernels/matrix.js";
import { type Codes, codesAt } from "../../pq/codes.js";
import { sampleQueries } from "../../pq/sample-queries.js";
import { type GraphRef, type SegmentRef } from "../root.js";
import { checkSegmentVersion, decodeResidentPart, isSoundResidentPart } from "../segment/segment-format.js";
import { type JobContext, readWholeFiles } from "./job.js";
import { copyVectors } from "./read-data-file.js";

export interface GraphParams {
  readonly segment: SegmentRef;
  readonly key: string;
  readonly seed: number;
}

/** Builds a segment's graph. Deleted rows are nodes like the others: a walk passes through them. */
export async function graphJob(context: JobContext, { segment, key, seed }: GraphParams): Promise<GraphRef> {
  const { objects, scratch } = context;
  const { codes, places } = await readCodes(context, segment);
  const { arena, rowCount, dimension } = codes;
  const vectors = { arena, address: scratch.take(rowCount * dimension * 4), rowCount, dimension };
  let place = 0;
  for await (const [file, bytes] of readWholeFiles(objects, segment.files)) {
    copyVectors(bytes, new Array(file.rowCount).keys(), vectors, place);
    place += file.rowCount;
  }
  if (places) permuteRows(vectors, places);

  const random = seededRandom(seed);
  const nodes = buildGraph(codes, vectors, random, scratch);
  const tuning = tuneWalk(codes, nodes, sampleQueries(vectors, codes.metric, random));
  await objects.write(key, arena.bytes(nodes, rowCount * NODE_BYTES).slice());
  return { key, formatVersion: GRAPH_FORMAT_VERSION, tuning };
}

async function readCodes(
  { objects, scratch }: JobContext,
  segment: SegmentRef,
): Promise<{ codes: Codes; places: Uint32Array | undefined }> {
  const stored = (await objects.read(segment.key)).subarray(0, segment.residentBytes);
  checkSegmentVersion(segment.key, stored);
  if (!isSoundResidentPart(stored)) throw corrupt(segment.key, "fails its checksum");
  const { header, codes, places } = decodeResidentPart(stored);
  const address = scratch.take(codes.length);
  scratch.arena.u8.set(codes, address);
  return { codes: codesAt(scratch.arena, address, header.shape), places };
}
