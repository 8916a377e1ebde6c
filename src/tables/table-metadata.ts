import { gunzipSync } from "node:zlib";
import { z } from "zod";
import { MIB } from "../base/bytes.js";
import { corrupt, messageOf, quote, SeracError } from "../base/errors.js";
import { isJsonObject, type Json, type JsonObject, parseJson, stringifyJson } from "../base/json.js";
import { checkMetadataSeal, sealMetadata } from "./metadata-seal.js";
import {
  encryptionKeyShape,
  isKnownType,
  longShape,
  NO_SOURCE_ID,
  optionalSnapshotId,
  refShape,
  schemaShape,
  type SnapshotRef,
  snapshotShape,
  sortOrderShape,
  specShape,
  statisticsShape,
  stringMap,
} from "./metadata-shapes.js";
import { fromVersion1 } from "./metadata-v1.js";
import { bindToSchemas, type BoundSpec, type PartitionSpec } from "./partition-spec.js";
import { type NestedField, pathToField, type Schema } from "./schema.js";
import { parseShape } from "./shape.js";

/** The version whose data files and manifests Serac writes. */
export const FORMAT_VERSION = 2;
export const READABLE_VERSIONS = [1, 2, 3] as const;
export const MAIN_BRANCH = "main";
const MAX_METADATA_BYTES = 256 * MIB;

/**
 * Without a prototype, so that looking up a user's name, such as "constructor", finds only a ref. Not `z.record`, which
 * drops one named `__proto__`.
 */
const refsShape = z
  .custom<JsonObject>(isJsonObject, "expected an object")
  .nullish()
  .transform((refs) => new Map<string, unknown>(Object.entries(refs ?? {})))
  .pipe(z.map(z.string(), refShape))
  .transform((refs): Record<string, SnapshotRef> => Object.setPrototypeOf(Object.fromEntries(refs), null));

const listOf = <Shape extends z.ZodType>(item: Shape) =>
  z
    .array(item)
    .nullish()
    .transform((list) => list ?? []);

const metadataShape = z.looseObject({
  "format-version": z.literal(READABLE_VERSIONS),
  /** Empty in the oldest tables of version 1. */
  "table-uuid": z.string(),
  location: z.string(),
  "last-sequence-number": z.int(),
  "last-updated-ms": z.int(),
  "last-column-id": z.int(),
  schemas: z.array(schemaShape),
  "current-schema-id": z.int(),
  "partition-specs": z.array(specShape),
  "default-spec-id": z.int(),
  "last-partition-id": z.int(),
  "sort-orders": z.array(sortOrderShape),
  "default-sort-order-id": z.int(),
  properties: stringMap.nullish().transform((properties) => properties ?? {}),
  "current-snapshot-id": optionalSnapshotId.optional(),
  refs: refsShape,
  snapshots: listOf(snapshotShape),
  "snapshot-log": listOf(z.object({ "snapshot-id": longShape, "timestamp-ms": z.int() })),
  "metadata-log": listOf(z.object({ "metadata-file": z.string(), "timestamp-ms": z.int() })),
  statistics: z.array(statisticsShape).optional(),
  "partition-statistics": z.array(statisticsShape).optional(),
  "next-row-id": z.int().nullish(),
  "encryption-keys": z.array(encryptionKeyShape).optional(),
});

export type Snapshot = z.output<typeof snapshotShape>;
export type TableMetadata = z.output<typeof metadataShape>;

export function currentSchema(metadata: TableMetadata): Schema {
  // decodeTableMetadata has seen that it is there.
  return metadata.schemas.find((schema) => schema["schema-id"] === metadata["current-schema-id"])!;
}

/** The spec that new files are written under. */
export function defaultSpec(metadata: TableMetadata): PartitionSpec {
  // decodeTableMetadata has seen that it is there.
  return metadata["partition-specs"].find((spec) => spec["spec-id"] === metadata["default-spec-id"])!;
}

/** Any of the table's specs, in the types that its source columns have in `schema`, or last had. */
export function boundSpecOf(metadata: TableMetadata, specId: number, schema = currentSchema(metadata)): BoundSpec {
  const spec = metadata["partition-specs"].find((spec) => spec["spec-id"] === specId);
  if (!spec) throw corrupt(metadata.location, `has files of the partition spec ${specId}, which its metadata lacks`);
  return bindToSchemas(
    spec,
    [schema, ...newestSchemasFirst(metadata)].map(({ fields }) => fields),
  );
}

/** As `pathToField`, in the current schema or, for a field that was dropped, in the last that had it. */
export function latestPathTo(metadata: TableMetadata, fieldId: number): NestedField[] | undefined {
  for (const { fields } of newestSchemasFirst(metadata)) {
    const path = pathToField(fields, fieldId);
    if (path) return path;
  }
  return undefined;
}

function newestSchemasFirst(metadata: TableMetadata): Schema[] {
  return [currentSchema(metadata), ...metadata.schemas.toSorted((a, b) => b["schema-id"] - a["schema-id"])];
}

export function snapshotById(metadata: TableMetadata, id: bigint | undefined): Snapshot | undefined {
  return metadata.snapshots.findLast((snapshot) => snapshot["snapshot-id"] === id);
}

export function currentSnapshot(metadata: TableMetadata): Snapshot | undefined {
  return snapshotById(metadata, metadata["current-snapshot-id"]);
}

export function checkReadableVersion(key: string, version: unknown): void {
  if (READABLE_VERSIONS.some((readable) => readable === version)) return;
  throw new SeracError(
    "unsupported",
    `stored object "${key}" has format version ${String(version)}; this release reads versions 1 to 3`,
  );
}

/** The metadata as a file or a catalog's reply holds it, for `stringifyJson`. */
export function metadataToJson(metadata: TableMetadata): object {
  if (metadata["format-version"] > 1)
    return { ...metadata, "partition-specs": metadata["partition-specs"].map(specToJson) };
  return {
    ...metadata,
    "table-uuid": metadata["table-uuid"] || undefined,
    "last-sequence-number": undefined,
    schema: currentSchema(metadata),
    "partition-spec": defaultSpec(metadata).fields,
    snapshots: metadata.snapshots.map((snapshot) => ({
      ...snapshot,
      "sequence-number": undefined,
      "manifest-list": snapshot["manifest-list"] || undefined,
      summary: snapshot.summary.operation === undefined ? undefined : snapshot.summary,
    })),
  };
}

function specToJson(spec: PartitionSpec): object {
  const fields = spec.fields.map((field) =>
    field["source-id"] === NO_SOURCE_ID ? { ...field, "source-id": undefined } : field,
  );
  return { ...spec, fields };
}

/** `path` is where it will lie. */
export function encodeTableMetadata(metadata: TableMetadata, path?: string): Uint8Array {
  return sealMetadata(Buffer.from(stringifyJson(metadataToJson(metadata))), path);
}

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeTableMetadata(key: string, bytes: Uint8Array): TableMetadata {
  let plain: Uint8Array;
  let json: Json;
  try {
    const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
    plain = isGzip ? gunzipSync(bytes, { maxOutputLength: MAX_METADATA_BYTES }) : bytes;
    json = parseJson(strictUtf8.decode(plain));
  } catch (error) {
    throw corrupt(key, `is not valid JSON: ${messageOf(error)}`, error);
  }
  checkMetadataSeal(key, plain);
  return parseTableMetadata(key, json);
}

/** `key` names the source in errors. */
export function parseTableMetadata(key: string, json: Json): TableMetadata {
  if (isJsonObject(json) && "format-version" in json) checkReadableVersion(key, json["format-version"]);
  const complete = isJsonObject(json) && json["format-version"] === 1 ? fromVersion1(json) : json;
  // DuckDB's COPY leaves the last sequence number out.
  const metadata = parseShape(
    key,
    metadataShape,
    isJsonObject(complete) ? { "last-sequence-number": 0, ...complete } : complete,
  );
  for (const snapshot of metadata.snapshots)
    metadata["last-sequence-number"] = Math.max(metadata["last-sequence-number"], snapshot["sequence-number"]);
  checkReferences(key, metadata);
  for (const { name, type } of metadata.schemas.flatMap((schema) => schema.fields)) {
    if (isKnownType(type)) continue;
    throw new SeracError(
      "unsupported",
      `column ${quote(name)} in "${key}" has the type ${stringifyJson(type).slice(0, 200)}, which this release cannot read`,
    );
  }
  const current = metadata["current-snapshot-id"];
  // The spec says that there always is such a branch, even where it is not recorded.
  if (current !== undefined) metadata.refs[MAIN_BRANCH] ??= { "snapshot-id": current, type: "branch" };
  return metadata;
}

function checkReferences(key: string, metadata: TableMetadata): void {
  const { "current-schema-id": schemaId, "current-snapshot-id": snapshotId } = metadata;
  if (!metadata.schemas.some((schema) => schema["schema-id"] === schemaId)) {
    throw corrupt(key, `lacks its current schema, ${schemaId}`);
  }
  if (!metadata["partition-specs"].some((spec) => spec["spec-id"] === metadata["default-spec-id"])) {
    throw corrupt(key, `lacks its default partition spec, ${metadata["default-spec-id"]}`);
  }
  if (snapshotId !== undefined && !currentSnapshot(metadata)) {
    throw corrupt(key, `lacks its current snapshot, ${snapshotId}`);
  }
}
