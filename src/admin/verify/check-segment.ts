// Checksums show that bytes are as they were written. This shows that what was written agrees with the table.
import { checksum } from "../../base/bytes.js";
import { corrupt, quote } from "../../base/errors.js";
import { uncachedObjects } from "../../storage/object-cache.js";
import { describeLayout } from "../../tables/parquet/layout.js";
import { decodeColumn } from "../../tables/parquet/read-column.js";
import { vectorsAt } from "../../vectors/build/read-data-file.js";
import { KEY_FIELD } from "../../vectors/columns.js";
import type { VectorContext } from "../../vectors/context.js";
import { type DataFileRef, type LiveRoot, placeFiles, type SegmentRef } from "../../vectors/root.js";
import { readDeletedPlaces } from "../../vectors/segment/deleted-rows.js";
import { KeyTable } from "../../vectors/segment/key-table.js";
import { Places } from "../../vectors/segment/places.js";
import { readResidentPart } from "../../vectors/segment/resident-part.js";
import type { SegmentHead } from "../../vectors/segment/segment-format.js";
import type { Pass } from "./inspection.js";

/** Holds the segment's RAM tier and one data file at a time. It checks those files too. */
export async function checkAgainstFiles(
  pass: Pass,
  { arenas }: VectorContext,
  root: LiveRoot,
  segment: SegmentRef,
): Promise<void> {
  const objects = uncachedObjects(pass.inspection.store);
  const { dimension } = root.definition;
  let rows: Rows | undefined;
  const load = async (): Promise<Rows> => {
    const { head, codes } = await readResidentPart(objects.reader(segment.key, segment.size), segment, arenas);
    arenas.free(codes);
    return { ...head, keys: new KeyTable(head.keys), places: new Places(head.places) };
  };
  const room = arenas.allocate(dimension * 4);
  const hashOf = (vector: Uint8Array): number => {
    room.arena.u8.set(vector, room.address);
    return room.arena.kernels.hashWords(room.address, dimension, 0);
  };
  try {
    for (const { file, firstPlace } of placeFiles(segment)) {
      await pass.check(file.key, "data file", async () => {
        const stored = await readRows(pass, file, dimension);
        await pass.attempt(segment.key, "segment", async () => {
          const { keys, places, vectorChecksums } = (rows ??= await load());
          for (const [position, key] of stored.keys.entries()) {
            const row = places.rowAt(firstPlace + position);
            if (keys.keyOf(row) !== key || vectorChecksums[row] !== hashOf(stored.vectors[position]!))
              throw corrupt(segment.key, `disagrees with the row of key ${quote(String(key))} in "${file.key}"`);
          }
        });
      });
    }
  } finally {
    arenas.free(room);
  }
  // So that the next walk compares them again.
  if (pass.failed.has(segment.key)) for (const { key } of segment.files) pass.doubt(key);

  const { deleteSummary, files } = segment;
  if (!deleteSummary || files.some(({ deletes }) => deletes && pass.failed.has(deletes.key))) return;
  await pass.attempt(deleteSummary.key, "copy of deletes", async () => {
    const copied = new Set(await readDeletedPlaces(objects, segment));
    const places = await readDeletedPlaces(objects, { ...segment, deleteSummary: undefined });
    if (places.length !== copied.size || !places.every((place) => copied.has(place)))
      throw corrupt(deleteSummary.key, "disagrees with the table's delete files");
  });
}

type Rows = Pick<SegmentHead, "vectorChecksums"> & { readonly keys: KeyTable; readonly places: Places };

async function readRows(
  { inspection }: Pass,
  file: DataFileRef,
  dimension: number,
): Promise<{ keys: unknown[]; vectors: Uint8Array[] }> {
  const bytes = await inspection.read(file.key);
  if (bytes.length !== file.size) throw corrupt(file.key, `has ${bytes.length} bytes, not ${file.size}`);
  if (checksum(bytes) !== file.checksum) throw corrupt(file.key, "fails its checksum");
  const chunks = describeLayout(bytes, file.key).chunks.get(KEY_FIELD.id)!;
  const keys = await decodeColumn(
    bytes,
    KEY_FIELD.id,
    chunks.map(({ offset, length }) => bytes.subarray(offset, offset + length)),
    file.key,
  );
  return { keys, vectors: vectorsAt(bytes, [...keys.keys()], dimension) };
}
