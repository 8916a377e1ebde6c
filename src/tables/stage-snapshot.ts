import { SeracError } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { type Random, randomBelow } from "../base/random.js";
import { describeFile } from "./describe-file.js";
import { pathOf, type TableContext } from "./location.js";
import { type DataFile, FileContent } from "./manifest.js";
import { encodeManifestList } from "./manifest-list.js";
import type { FileMetrics } from "./metrics.js";
import type { PartitionValue } from "./partition.js";
import { bindSpec, type BoundSpec, withFreeNames } from "./partition-spec.js";
import { type PartitionTuple, toTuple } from "./partition-tuple.js";
import { type PlacedFile, reviseManifests } from "./revise-manifests.js";
import { checkEvolution, checkFields, fieldIdsOf, type NestedField, sameFields } from "./schema.js";
import { summarizeChange } from "./snapshot-summary.js";
import { readManifestList, writeFiles } from "./table-files.js";
import { currentSchema, currentSnapshot, type Snapshot, type TableMetadata } from "./table-metadata.js";
import { nextMetadataFile, nextTimestampMs, type TableVersion } from "./table-version.js";

export interface AddedFile {
  readonly key: string;
  readonly content: "data" | "position-deletes";
  readonly metrics: FileMetrics;
  /** The one data file that a delete file is aimed at. */
  readonly referencedDataKey?: string;
  /**
   * A value for each field of the default spec, shared by all of the file's rows. Without it, or if `toTuple` declines
   * it, the file is under the unpartitioned spec. Readers apply a delete file only if this is as for its data file.
   */
  readonly partition?: readonly PartitionValue[];
}

export interface SnapshotChange {
  readonly operation: "append" | "overwrite" | "replace" | "delete";
  /** The whole schema after the change. */
  readonly fields: readonly NestedField[];
  readonly added: readonly AddedFile[];
  /** Data files and delete files. */
  readonly removedKeys: readonly string[];
  /** Leaves no entry for a file that an earlier snapshot removed. */
  readonly forgetsRemoved?: boolean;
  /** For a snapshot that stands in for a lost one. It is no earlier than `base`. */
  readonly timestampMs?: number;
  /** Recorded beside the standard counts. */
  readonly summary?: Readonly<Record<string, string>>;
}

export interface StagedSnapshot {
  readonly metadataKey: string;
  readonly snapshotId: bigint;
}

/** Writes the files of the version after `base`. It takes effect when the caller points the table at `metadataKey`. */
export async function stageSnapshot(
  context: TableContext,
  base: TableVersion,
  change: SnapshotChange,
): Promise<StagedSnapshot> {
  checkChange(change);
  const { runtime, prefix } = context;
  const metadata = withFields(base.metadata, change.fields);
  const specs = metadata["partition-specs"].map((spec) => bindSpec(spec, change.fields));
  const added = change.added.map((file) => place(metadata, context, specs, file));
  const removedPaths = new Set(change.removedKeys.map((key) => pathOf(metadata, context, key)));
  const snapshotId = newSnapshotId(metadata, runtime.random);
  const sequenceNumber = metadata["last-sequence-number"] + 1;

  const parent = currentSnapshot(metadata);
  const inherited = parent ? await readManifestList(context, metadata, parent) : [];
  const draft = { context, metadata, specs, snapshotId, sequenceNumber, forgetsRemoved: change.forgetsRemoved };
  const { manifests, files, removed } = await reviseManifests(draft, inherited, added, removedPaths);

  const counts = summarizeChange(
    parent,
    added.map(({ file }) => file),
    removed,
  );
  const listKey = `${prefix}/metadata/snap-${snapshotId}-${newId(runtime)}.avro`;
  const snapshot: Snapshot = {
    "snapshot-id": snapshotId,
    "parent-snapshot-id": parent?.["snapshot-id"],
    "sequence-number": sequenceNumber,
    "timestamp-ms": change.timestampMs ?? nextTimestampMs(context, metadata),
    "manifest-list": pathOf(metadata, context, listKey),
    summary: { ...change.summary, operation: change.operation, ...counts },
    "schema-id": metadata["current-schema-id"],
  };
  const list = { key: listKey, bytes: encodeManifestList(snapshot, manifests, runtime.random, listKey) };
  const next = nextMetadataFile(context, base, withSnapshot(metadata, snapshot));
  await writeFiles(context, [...files, list, next]);
  return { metadataKey: next.key, snapshotId };
}

/** Writes a list and manifests for a snapshot whose own are damaged, and returns it with them. `files` are all that it has. */
export async function relistSnapshot(
  context: TableContext,
  metadata: TableMetadata,
  snapshot: Snapshot,
  files: readonly AddedFile[],
): Promise<Snapshot> {
  const { runtime, prefix } = context;
  const { "snapshot-id": snapshotId, "sequence-number": sequenceNumber } = snapshot;
  const specs = metadata["partition-specs"].map((spec) => bindSpec(spec, currentSchema(metadata).fields));
  const placed = files.map((file) => place(metadata, context, specs, file));
  const revised = await reviseManifests(
    { context, metadata, specs, snapshotId, sequenceNumber },
    [],
    placed,
    new Set(),
  );
  const key = `${prefix}/metadata/snap-${snapshotId}-${newId(runtime)}.avro`;
  await writeFiles(context, [
    ...revised.files,
    { key, bytes: encodeManifestList(snapshot, revised.manifests, runtime.random, key) },
  ]);
  return { ...snapshot, "manifest-list": pathOf(metadata, context, key) };
}

function checkChange({ operation, added, removedKeys }: SnapshotChange): void {
  // Incremental readers trust the operation, and skip what it rules out.
  if (operation === "append" && (removedKeys.length > 0 || added.some((file) => file.content !== "data"))) {
    throw new SeracError("invalid", 'an "append" snapshot only adds data files; use "overwrite"');
  }
  if (operation === "delete" && added.some((file) => file.content === "data")) {
    throw new SeracError("invalid", 'a "delete" snapshot adds no data files; use "overwrite"');
  }
  const seen = new Set(removedKeys);
  for (const { key } of added) {
    if (seen.has(key)) throw new SeracError("invalid", `file "${key}" appears twice in one snapshot`);
    seen.add(key);
  }
}

function withFields(metadata: TableMetadata, fields: readonly NestedField[]): TableMetadata {
  if (sameFields(currentSchema(metadata).fields, fields)) return metadata;
  checkFields(fields);
  for (const earlier of metadata.schemas) checkEvolution(earlier, fields);
  const id = Math.max(...metadata.schemas.map((schema) => schema["schema-id"])) + 1;
  return {
    ...metadata,
    schemas: [...metadata.schemas, { type: "struct", "schema-id": id, fields }],
    "current-schema-id": id,
    "last-column-id": Math.max(metadata["last-column-id"], ...fieldIdsOf(fields)),
    "partition-specs": metadata["partition-specs"].map((spec) => ({
      ...spec,
      fields: withFreeNames(spec.fields, fields),
    })),
  };
}

function withSnapshot(metadata: TableMetadata, snapshot: Snapshot): TableMetadata {
  const { "snapshot-id": id, "timestamp-ms": timestampMs } = snapshot;
  return {
    ...metadata,
    "last-sequence-number": snapshot["sequence-number"],
    "last-updated-ms": timestampMs,
    "current-snapshot-id": id,
    refs: { ...metadata.refs, main: { ...metadata.refs.main, "snapshot-id": id, type: "branch" } },
    snapshots: [...metadata.snapshots, snapshot],
    "snapshot-log": [...metadata["snapshot-log"], { "snapshot-id": id, "timestamp-ms": timestampMs }],
  };
}

/** A positive 63-bit number that the table does not use yet. */
function newSnapshotId({ snapshots }: TableMetadata, random: Random): bigint {
  const taken = new Set([0n, ...snapshots.map((snapshot) => snapshot["snapshot-id"])]);
  let id = (BigInt(randomBelow(random, 2 ** 31)) << 32n) | BigInt(randomBelow(random, 2 ** 32));
  while (taken.has(id)) id = BigInt.asUintN(63, id + 1n);
  return id;
}

function place(
  metadata: TableMetadata,
  context: TableContext,
  specs: readonly BoundSpec[],
  file: AddedFile,
): PlacedFile {
  const preferred = specs.find((spec) => spec["spec-id"] === metadata["default-spec-id"])!;
  const tuple = file.partition && toTuple(preferred, file.partition);
  const spec = tuple ? preferred : specs.find(({ fields }) => fields.length === 0);
  if (!spec) {
    throw new SeracError(
      "unsupported",
      `file "${file.key}" is in no partition, and its table has no unpartitioned spec`,
    );
  }
  return { spec, file: toDataFile(metadata, context, file, tuple ?? {}) };
}

function toDataFile(
  metadata: TableMetadata,
  context: TableContext,
  file: AddedFile,
  partition: PartitionTuple,
): DataFile {
  const { metrics, referencedDataKey } = file;
  return {
    ...describeFile(pathOf(metadata, context, file.key), partition, metrics),
    content: file.content === "data" ? FileContent.data : FileContent.positionDeletes,
    referenced_data_file: referencedDataKey === undefined ? null : pathOf(metadata, context, referencedDataKey),
  };
}
