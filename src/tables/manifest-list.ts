import { z } from "zod";
import type { Random } from "../base/random.js";
import { decodeAvroFile, encodeAvroFile } from "./avro/container.js";
import { listOf, optionalField, recordOf, requiredField } from "./avro/schema.js";
import { parseShape } from "./shape.js";
import { checkReadableVersion, FORMAT_VERSION, type Snapshot } from "./table-metadata.js";

export const ManifestContent = { data: 0, deletes: 1 } as const;
export type ManifestContent = (typeof ManifestContent)[keyof typeof ManifestContent];

/** Version 1 may leave a count out. */
export const UNKNOWN_COUNT = -1;
const count = z
  .number()
  .nullish()
  .transform((given) => given ?? UNKNOWN_COUNT);
const optionalBytes = z.instanceof(Buffer).nullable().default(null);

const fieldSummaryShape = z.object({
  contains_null: z.boolean(),
  contains_nan: z.boolean().nullable().default(null),
  lower_bound: optionalBytes,
  upper_bound: optionalBytes,
});

/** The range of one partition field over a manifest's files. */
export type FieldSummary = z.output<typeof fieldSummaryShape>;

const manifestsShape = z.array(
  z.object({
    manifest_path: z.string(),
    manifest_length: z.number(),
    partition_spec_id: z.number(),
    content: z.enum(ManifestContent).default(ManifestContent.data),
    sequence_number: z.number().default(0),
    min_sequence_number: z.number().default(0),
    added_snapshot_id: z
      .bigint()
      .nullish()
      .transform((id) => id ?? -1n),
    added_files_count: count,
    existing_files_count: count,
    deleted_files_count: count,
    added_rows_count: count,
    existing_rows_count: count,
    deleted_rows_count: count,
    partitions: z.array(fieldSummaryShape).nullable().default(null),
    key_metadata: optionalBytes,
    first_row_id: z.number().nullish(),
  }),
);

/** What a manifest list records about one manifest. */
export type ManifestFile = z.output<typeof manifestsShape>[number];

const FIELD_SUMMARY = recordOf("r508", [
  requiredField(509, "contains_null", "boolean"),
  optionalField(518, "contains_nan", "boolean"),
  optionalField(510, "lower_bound", "bytes"),
  optionalField(511, "upper_bound", "bytes"),
]);

const MANIFEST_FILE = JSON.stringify(
  recordOf("manifest_file", [
    requiredField(500, "manifest_path", "string"),
    requiredField(501, "manifest_length", "long"),
    requiredField(502, "partition_spec_id", "int"),
    requiredField(517, "content", "int"),
    requiredField(515, "sequence_number", "long"),
    requiredField(516, "min_sequence_number", "long"),
    requiredField(503, "added_snapshot_id", "long"),
    requiredField(504, "added_files_count", "int"),
    requiredField(505, "existing_files_count", "int"),
    requiredField(506, "deleted_files_count", "int"),
    requiredField(512, "added_rows_count", "long"),
    requiredField(513, "existing_rows_count", "long"),
    requiredField(514, "deleted_rows_count", "long"),
    optionalField(507, "partitions", listOf(508, FIELD_SUMMARY)),
    optionalField(519, "key_metadata", "bytes"),
  ]),
);

export function hasCounts(manifest: ManifestFile): boolean {
  return Object.entries(manifest).every(([name, value]) => !name.endsWith("_count") || value !== UNKNOWN_COUNT);
}

export function liveFileCount(manifest: ManifestFile): number {
  return manifest.added_files_count + manifest.existing_files_count;
}

export function encodeManifestList(
  snapshot: Pick<Snapshot, "snapshot-id" | "parent-snapshot-id" | "sequence-number">,
  manifests: readonly ManifestFile[],
  random: Random,
  path?: string,
): Uint8Array {
  const metadata = {
    "snapshot-id": String(snapshot["snapshot-id"]),
    "parent-snapshot-id": String(snapshot["parent-snapshot-id"] ?? null),
    "sequence-number": String(snapshot["sequence-number"]),
    "format-version": String(FORMAT_VERSION),
  };
  return encodeAvroFile(MANIFEST_FILE, { metadata, records: manifests }, random, path);
}

export function decodeManifestList(key: string, bytes: Uint8Array): ManifestFile[] {
  const { metadata, records } = decodeAvroFile(key, bytes);
  // The spec does not ask a manifest list to state its version.
  checkReadableVersion(key, Number(metadata["format-version"] ?? FORMAT_VERSION));
  return parseShape(key, manifestsShape, records);
}
