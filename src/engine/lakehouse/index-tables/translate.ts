// Rewrites the files of an index's table for another location. The same file always gives the same bytes, on any node:
// engines read one file in several requests, and hold it to the size that another file records.
import { z } from "zod";
import { asBuffer } from "../../../base/bytes.js";
import { seededRandom } from "../../../base/random.js";
import { decodeAvroFile, encodeAvroFile } from "../../../tables/avro/container.js";
import { EntryStatus, FileContent } from "../../../tables/manifest.js";
import { damagedParquet } from "../../../tables/parquet/footer.js";
import { describeLayout } from "../../../tables/parquet/layout.js";
import { decodeColumn } from "../../../tables/parquet/read-column.js";
import { readPositionDeletes, writePositionDeletes } from "../../../tables/position-deletes.js";
import { checkParquetFile, sourceOfBytes } from "../../../tables/scan/parquet/check-file.js";
import { parseShape } from "../../../tables/shape.js";
import { inParallel } from "../../../tables/table-files.js";
import { decodeTableMetadata, encodeTableMetadata } from "../../../tables/table-metadata.js";

export interface Relocation {
  /** Where a recorded path is now. */
  move(path: string): string;
  /** Of the translated file, by its new path. */
  sizeOf(path: string): Promise<number>;
}

/** `key` names the file in errors. */
export type Translation = (key: string, bytes: Uint8Array, to: Relocation) => Promise<Uint8Array> | Uint8Array;

/** The reserved id of a position delete's `file_path`. */
const FILE_PATH_ID = 2147483546;
const SYNC_MARKER_SEED = 0;

export const translateMetadata: Translation = (key, bytes, { move }) => {
  const metadata = decodeTableMetadata(key, bytes);
  return encodeTableMetadata(
    {
      ...metadata,
      location: move(metadata.location),
      snapshots: metadata.snapshots.map((each) => ({ ...each, "manifest-list": move(each["manifest-list"]) })),
      "metadata-log": metadata["metadata-log"].map((each) => ({
        ...each,
        "metadata-file": move(each["metadata-file"]),
      })),
    },
    key,
  );
};

const bounds = z.array(z.object({ key: z.number(), value: z.instanceof(Buffer) })).nullable();
const listedShape = z.looseObject({ manifest_path: z.string() });
const entryShape = z.looseObject({
  status: z.number(),
  data_file: z.looseObject({
    content: z.number(),
    file_path: z.string(),
    file_size_in_bytes: z.number(),
    lower_bounds: bounds,
    upper_bounds: bounds,
    referenced_data_file: z.string().nullable(),
  }),
});
const recordShape = z.union([
  listedShape.transform((listed) => ({ listed })),
  entryShape.transform((entry) => ({ entry })),
]);

/** A manifest list or a manifest. */
export const translateAvro: Translation = async (key, bytes, to) => {
  const { metadata, records } = decodeAvroFile(key, bytes);
  const moved = await inParallel(parseShape(key, z.array(recordShape), records), (record) =>
    "listed" in record ? moveListed(record.listed, to) : moveEntry(record.entry, to),
  );
  // The file could not have been decoded without its schema.
  return encodeAvroFile(metadata["avro.schema"]!, { metadata, records: moved }, seededRandom(SYNC_MARKER_SEED), key);
};

async function moveListed(listed: z.output<typeof listedShape>, { move, sizeOf }: Relocation): Promise<object> {
  const path = move(listed.manifest_path);
  return { ...listed, manifest_path: path, manifest_length: await sizeOf(path) };
}

async function moveEntry(entry: z.output<typeof entryShape>, { move, sizeOf }: Relocation): Promise<object> {
  const file = { ...entry.data_file, file_path: move(entry.data_file.file_path) };
  if (file.content === FileContent.positionDeletes) {
    for (const bound of [...(file.lower_bounds ?? []), ...(file.upper_bounds ?? [])]) {
      if (bound.key === FILE_PATH_ID) bound.value = Buffer.from(move(bound.value.toString()));
    }
    file.referenced_data_file &&= move(file.referenced_data_file);
    // Nobody reads the file of a deleted entry, and it may be gone.
    if (entry.status !== EntryStatus.deleted) file.file_size_in_bytes = await sizeOf(file.file_path);
  }
  return { ...entry, data_file: file };
}

/** Each of an index's delete files is aimed at one data file. */
export const translateDeletes: Translation = async (key, bytes, { move }) => {
  // Its copy gets a seal of its own, which must not vouch for damage.
  await checkParquetFile(sourceOfBytes(key, bytes));
  const ranges = describeLayout(bytes, key).chunks.get(FILE_PATH_ID) ?? [];
  const chunks = ranges.map(({ offset, length }) => bytes.subarray(offset, offset + length));
  const [first] = await decodeColumn(bytes, FILE_PATH_ID, chunks, key);
  const path = first instanceof Uint8Array ? asBuffer(first).toString() : first;
  if (typeof path !== "string") throw damagedParquet(key, "names no data file");
  return (await writePositionDeletes(move(path), await readPositionDeletes(bytes, key), key)).bytes;
};
