import { z } from "zod";
import { corrupt } from "../base/errors.js";
import type { Random } from "../base/random.js";
import { decodeAvroFile, encodeAvroFile } from "./avro/container.js";
import { decodeWithPrefixedFixed } from "./avro/prefixed-fixed.js";
import { type AvroSchema, intMapOf, listOf, optionalField, recordOf, requiredField } from "./avro/schema.js";
import { hasCounts, ManifestContent, type ManifestFile } from "./manifest-list.js";
import type { BoundSpec } from "./partition-spec.js";
import { type PartitionTuple, tupleSchemaOf } from "./partition-tuple.js";
import type { Schema } from "./schema.js";
import { parseShape } from "./shape.js";
import { checkReadableVersion, FORMAT_VERSION } from "./table-metadata.js";

export const EntryStatus = { existing: 0, added: 1, deleted: 2 } as const;
export const FileContent = { data: 0, positionDeletes: 1, equalityDeletes: 2 } as const;

const orNull = <Shape extends z.ZodType>(shape: Shape) => shape.nullable().default(null);
const counts = orNull(z.array(z.object({ key: z.number(), value: z.number() })));
const bounds = orNull(z.array(z.object({ key: z.number(), value: z.instanceof(Buffer) })));

const dataFileShape = z.object({
  content: z.enum(FileContent).default(FileContent.data),
  file_path: z.string(),
  file_format: z.string(),
  // Avro has matched the values with the types that the manifest gives them.
  partition: z.custom<PartitionTuple>((tuple) => typeof tuple === "object" && tuple !== null),
  record_count: z.number(),
  file_size_in_bytes: z.number(),
  column_sizes: counts,
  value_counts: counts,
  null_value_counts: counts,
  nan_value_counts: counts,
  lower_bounds: bounds,
  upper_bounds: bounds,
  key_metadata: orNull(z.instanceof(Buffer)),
  split_offsets: orNull(z.array(z.number())),
  equality_ids: orNull(z.array(z.number())),
  sort_order_id: orNull(z.number()),
  referenced_data_file: orNull(z.string()),
  // Version 3 alone has these. The last two place a deletion vector in its Puffin file.
  first_row_id: z.number().nullish(),
  content_offset: z.number().nullish(),
  content_size_in_bytes: z.number().nullish(),
});

const entriesShape = z.array(
  z.object({
    status: z.enum(EntryStatus),
    snapshot_id: orNull(z.bigint()),
    sequence_number: orNull(z.number()),
    file_sequence_number: orNull(z.number()),
    data_file: dataFileShape,
  }),
);

/** A data file or a delete file. */
export type DataFile = z.output<typeof dataFileShape>;

/** An entry with all that it inherits from the manifest list filled in. */
export interface ManifestEntry {
  readonly status: (typeof EntryStatus)[keyof typeof EntryStatus];
  readonly snapshot_id: bigint;
  readonly sequence_number: number;
  readonly file_sequence_number: number;
  readonly data_file: DataFile;
}

const dataFileSchemaOf = (partition: AvroSchema): AvroSchema =>
  recordOf("r2", [
    requiredField(134, "content", "int"),
    requiredField(100, "file_path", "string"),
    requiredField(101, "file_format", "string"),
    requiredField(102, "partition", partition),
    requiredField(103, "record_count", "long"),
    requiredField(104, "file_size_in_bytes", "long"),
    optionalField(108, "column_sizes", intMapOf(117, 118, "long")),
    optionalField(109, "value_counts", intMapOf(119, 120, "long")),
    optionalField(110, "null_value_counts", intMapOf(121, 122, "long")),
    optionalField(137, "nan_value_counts", intMapOf(138, 139, "long")),
    optionalField(125, "lower_bounds", intMapOf(126, 127, "bytes")),
    optionalField(128, "upper_bounds", intMapOf(129, 130, "bytes")),
    optionalField(131, "key_metadata", "bytes"),
    optionalField(132, "split_offsets", listOf(133, "long")),
    optionalField(135, "equality_ids", listOf(136, "int")),
    optionalField(140, "sort_order_id", "int"),
    optionalField(143, "referenced_data_file", "string"),
  ]);

const entrySchemaOf = (spec: BoundSpec): string =>
  JSON.stringify(
    recordOf("manifest_entry", [
      requiredField(0, "status", "int"),
      optionalField(1, "snapshot_id", "long"),
      optionalField(3, "sequence_number", "long"),
      optionalField(4, "file_sequence_number", "long"),
      requiredField(2, "data_file", dataFileSchemaOf(tupleSchemaOf(spec))),
    ]),
  );

export interface ManifestHeader {
  readonly schema: Schema;
  readonly spec: BoundSpec;
  readonly content: ManifestContent;
}

export function isLive(entry: ManifestEntry): boolean {
  return entry.status !== EntryStatus.deleted;
}

type EntryCounts = Pick<ManifestFile, Extract<keyof ManifestFile, `${string}_count`>>;

export function countsOf(files: (status: number) => number, rows: (status: number) => number): EntryCounts {
  return {
    added_files_count: files(EntryStatus.added),
    existing_files_count: files(EntryStatus.existing),
    deleted_files_count: files(EntryStatus.deleted),
    added_rows_count: rows(EntryStatus.added),
    existing_rows_count: rows(EntryStatus.existing),
    deleted_rows_count: rows(EntryStatus.deleted),
  };
}

/** What a manifest list records of these entries. */
export function countEntries(entries: readonly ManifestEntry[]): EntryCounts {
  const having = (status: number): ManifestEntry[] => entries.filter((entry) => entry.status === status);
  return countsOf(
    (status) => having(status).length,
    (status) => having(status).reduce((sum, entry) => sum + entry.data_file.record_count, 0),
  );
}

/** Sequence numbers are always explicit, since a commit that loses its race writes its manifests anew. */
export function encodeManifest(
  header: ManifestHeader,
  entries: readonly ManifestEntry[],
  random: Random,
  path?: string,
): Uint8Array {
  const metadata = {
    schema: JSON.stringify(header.schema),
    "schema-id": String(header.schema["schema-id"]),
    "partition-spec": JSON.stringify(header.spec.fields),
    "partition-spec-id": String(header.spec["spec-id"]),
    "format-version": String(FORMAT_VERSION),
    content: header.content === ManifestContent.data ? "data" : "deletes",
  };
  return encodeAvroFile(entrySchemaOf(header.spec), { metadata, records: entries }, random, path);
}

/** `listed` is the manifest's record in a manifest list: its entries inherit from it, and must agree with it. */
export function decodeManifest(key: string, bytes: Uint8Array, listed: ManifestFile): ManifestEntry[] {
  return parseShape(key, entriesShape, decodeRecords(key, bytes, listed)).map((entry) => {
    // A manifest of version 1 has the sequence number 0, and so has each of its entries.
    const inherits = entry.status === EntryStatus.added || listed.sequence_number === 0;
    const inherited = inherits ? listed.sequence_number : null;
    const sequence_number = entry.sequence_number ?? inherited;
    if (sequence_number === null && entry.status !== EntryStatus.deleted) {
      throw corrupt(key, `gives no sequence number for ${entry.data_file.file_path}`);
    }
    const dataSequenceNumber = sequence_number ?? listed.sequence_number;
    // Early writers of version 2 did not record it.
    const file_sequence_number = entry.file_sequence_number ?? inherited ?? dataSequenceNumber;
    const snapshot_id = entry.snapshot_id ?? listed.added_snapshot_id;
    return { ...entry, snapshot_id, sequence_number: dataSequenceNumber, file_sequence_number };
  });
}

/** `data_file`, and its `file_path`. */
const PATH_ONLY = [2, 100];
const pathsShape = z.array(z.object({ data_file: z.object({ file_path: z.string() }) }));

/** The path of each entry, live or not. It passes over the column metrics, which are most of a manifest. */
export function decodeManifestPaths(key: string, bytes: Uint8Array, listed: ManifestFile): string[] {
  return parseShape(key, pathsShape, decodeRecords(key, bytes, listed, PATH_ONLY)).map(
    (entry) => entry.data_file.file_path,
  );
}

function decodeRecords(
  key: string,
  bytes: Uint8Array,
  listed: ManifestFile,
  fieldIds?: readonly number[],
): readonly unknown[] {
  if (bytes.length !== listed.manifest_length) {
    throw corrupt(key, `has ${bytes.length} bytes; its manifest list says ${listed.manifest_length}`);
  }
  const rowCount = listed.added_rows_count + listed.existing_rows_count + listed.deleted_rows_count;
  const { metadata, records } =
    decodeWithPrefixedFixed(key, bytes, hasCounts(listed) ? rowCount : undefined) ??
    decodeAvroFile(key, bytes, { fieldIds });
  checkReadableVersion(key, Number(metadata["format-version"] ?? 1));
  const expected = listed.added_files_count + listed.existing_files_count + listed.deleted_files_count;
  if (hasCounts(listed) && records.length !== expected) {
    throw corrupt(key, `has ${records.length} entries; its manifest list says ${expected}`);
  }
  return records;
}
