import { readPositionDeletes } from "../../tables/position-deletes.js";
import { fullBitmap, listRows, removeRow } from "../bitmap.js";
import { deletedRows, type SegmentRef } from "../root.js";
import { type JobContext, readWholeFiles } from "./job.js";
import { copyVectors, readScalars } from "./read-data-file.js";
import { type SegmentPlan, writeSegment, type WrittenSegment } from "./write-segment.js";

export interface MergeParams extends SegmentPlan {
  readonly sources: readonly SegmentRef[];
}

export interface MergeResult {
  /** Undefined if every row of the sources is deleted. */
  readonly segment: WrittenSegment | undefined;
  /** For each place of the sources, taken in order, its place in the new segment, or -1 if it was left out. */
  readonly newPlaces: Int32Array;
}

/** Rewrites the live rows of some segments as one. It reads the table alone, so it also replaces a damaged segment. */
export async function mergeJob(context: JobContext, params: MergeParams): Promise<MergeResult> {
  const { objects, scratch } = context;
  const { sources } = params;
  const { dimension } = params.definition;
  const newPlaces = new Int32Array(sources.reduce((sum, source) => sum + source.rowCount, 0)).fill(-1);
  const rowCount = newPlaces.length - sources.reduce((sum, source) => sum + deletedRows(source), 0);
  if (rowCount === 0) return { segment: undefined, newPlaces };

  const vectors = { arena: scratch.arena, address: scratch.take(rowCount * dimension * 4), rowCount, dimension };
  const keys: string[] = [];
  const metadataJson: string[] = [];
  const origins: number[] = [];
  let rowsBefore = 0;
  const files = sources.flatMap((source) => source.files);
  const deleteFiles = readWholeFiles(
    objects,
    files.flatMap((file) => file.deletes ?? []),
  );
  for await (const [file, bytes] of readWholeFiles(objects, files)) {
    const live = fullBitmap(file.rowCount);
    if (file.deletes) {
      const [, deletes] = (await deleteFiles.next()).value!;
      for (const position of await readPositionDeletes(deletes)) removeRow(live, position);
    }
    const positions = listRows(live);
    copyVectors(bytes, positions, vectors, keys.length);
    for (const row of await readScalars(bytes, params.columns, positions)) {
      keys.push(row.key);
      metadataJson.push(row.metadataJson);
    }
    for (const position of positions) origins.push(rowsBefore + position);
    rowsBefore += file.rowCount;
  }

  const { segment, sources: order } = await writeSegment(context, params, { keys, metadataJson, vectors });
  order.forEach((source, place) => (newPlaces[origins[source]!] = place));
  return { segment, newPlaces };
}
