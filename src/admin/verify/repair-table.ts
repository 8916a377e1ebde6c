// An index's Iceberg metadata says nothing that its root and its lists of segments do not, but for history and tags.
import { unless } from "../../base/errors.js";
import { creationTimeOf, idsIn, newId } from "../../base/ids.js";
import { listAll } from "../../storage/store.js";
import { type DataFile, isLive } from "../../tables/manifest.js";
import { DELETED_PATH } from "../../tables/position-deletes.js";
import { relistSnapshot } from "../../tables/stage-snapshot.js";
import { inParallel, readManifest, readManifestList, writeFiles } from "../../tables/table-files.js";
import { nextMetadataFile, nextTimestampMs, numberOf } from "../../tables/table-version.js";
import {
  type AddedFile,
  currentSnapshot,
  keyOf,
  loadTable,
  pathOf,
  type Snapshot,
  stageExpiry,
  stageSnapshot,
  type TableContext,
  type TableMetadata,
  type TableVersion,
} from "../../tables/table.js";
import { addedDataFile } from "../../vectors/build/write-data-file.js";
import { createIndexTable } from "../../vectors/catalog/indexes.js";
import { schemaOf } from "../../vectors/columns.js";
import { FLUSHED_THROUGH, STATE_ID } from "../../vectors/history/snapshots.js";
import { readTableState, writeTableState } from "../../vectors/history/table-state.js";
import { stateKey } from "../../vectors/layout.js";
import { changeRoot, loadTableOf, tableContextOf } from "../../vectors/maintenance/commit.js";
import type { LiveRoot, TableState } from "../../vectors/root.js";
import type { VectorIndex } from "../../vectors/vector-index.js";

/** Goes on from the latest sound version before the damaged one, or from an empty table, to what the root holds. */
export async function replaceMetadata(index: VectorIndex, damaged: ReadonlySet<string>): Promise<void> {
  await changeRoot(index, async (root, staged) => {
    if (!damaged.has(root.metadataKey)) return undefined;
    const table = tableContextOf(index, staged);
    const versionAt = async (key: string): Promise<TableVersion> => ({ key, metadata: await loadTable(table, key) });
    let key: string | undefined;
    for (const earlier of await earlierVersions(index, root))
      key ??= await versionAt(earlier)
        .then((base) => catchUp(table, base, root))
        .catch(unless("corrupt"))
        .catch(unless("unsupported"));
    key ??= await catchUp(table, await versionAt(await createIndexTable(table, root.definition)), root);
    // The lost version may have expired snapshots whose files are gone.
    return { ...root, metadataKey: (await stageExpiry(table, await versionAt(key), root.cleanupCutoffMs)) ?? key };
  });
}

/** Gives new manifests to each snapshot that leads to a damaged one, if its list of segments can be read. */
export async function replaceManifests(index: VectorIndex, damaged: ReadonlySet<string>): Promise<void> {
  await reviseSnapshots(index, async (table, metadata, snapshot, root) => {
    const isDamaged = (path: string): boolean => damaged.has(keyOf(metadata, table, path));
    const manifests = isDamaged(snapshot["manifest-list"])
      ? undefined
      : await readManifestList(table, metadata, snapshot);
    if (manifests && !manifests.some((manifest) => isDamaged(manifest.manifest_path))) return snapshot;
    const state =
      snapshot === currentSnapshot(metadata)
        ? root
        : await readTableState(index.context.store, stateKey(root.uuid, snapshot.summary[STATE_ID]!)).catch(
            unless("corrupt"),
          );
    return state ? relistSnapshot(table, metadata, snapshot, entriesFor(table, metadata, state)) : snapshot;
  });
}

export type Revision = (
  table: TableContext,
  metadata: TableMetadata,
  snapshot: Snapshot,
  root: LiveRoot,
) => Promise<Snapshot>;

function reviseSnapshots(index: VectorIndex, revise: Revision): Promise<boolean> {
  return changeRoot(index, (root, staged) => stageRevision(index, root, tableContextOf(index, staged), revise));
}

/** The root with a version of its table in which some snapshots name other files. Undefined if none does. */
export async function stageRevision(
  index: VectorIndex,
  root: LiveRoot,
  table: TableContext,
  revise: Revision,
): Promise<LiveRoot | undefined> {
  const base = await loadTableOf(index, root);
  const { metadata } = base;
  const snapshots: Snapshot[] = [];
  for (const snapshot of metadata.snapshots) snapshots.push(await revise(table, metadata, snapshot, root));
  if (snapshots.every((snapshot, i) => snapshot === metadata.snapshots[i])) return undefined;
  return { ...root, metadataKey: await writeVersion(table, base, { ...metadata, snapshots }) };
}

export async function liveFilesOf(
  table: TableContext,
  metadata: TableMetadata,
  snapshot: Snapshot,
): Promise<DataFile[]> {
  const manifests = await readManifestList(table, metadata, snapshot);
  const entries = await inParallel(manifests, (manifest) => readManifest(table, metadata, manifest));
  return entries
    .flat()
    .filter(isLive)
    .map((entry) => entry.data_file);
}

/** The newest first. */
async function earlierVersions(index: VectorIndex, { metadataKey }: LiveRoot): Promise<string[]> {
  const keys: string[] = [];
  for await (const { key } of listAll(index.context.store, `${tableContextOf(index).prefix}/metadata/`))
    if (key.endsWith(".metadata.json") && numberOf({ key }) < numberOf({ key: metadataKey })) keys.push(key);
  return keys.reverse().sort((a, b) => numberOf({ key: b }) - numberOf({ key: a }));
}

/** Writes the version after `base`, whose present snapshot has the root's files, and returns its key. */
async function catchUp(table: TableContext, base: TableVersion, root: LiveRoot): Promise<string> {
  const { metadata } = base;
  const present = currentSnapshot(metadata);
  const listed = present ? await liveFilesOf(table, metadata, present) : [];
  const removed = new Set(listed.map((file) => keyOf(metadata, table, file.file_path)));
  const added = entriesFor(table, metadata, root).filter(({ key }) => !removed.delete(key));
  const isAtWatermark = Number(present?.summary[FLUSHED_THROUGH] ?? 0) === root.log.flushedThrough;
  if (isAtWatermark && added.length + removed.size === 0) return writeVersion(table, base, metadata);

  const stateId = newId(table.runtime);
  await writeTableState(table.store, stateKey(root.uuid, stateId), root);
  const { metadataKey } = await stageSnapshot(table, base, {
    operation: "overwrite",
    fields: schemaOf(root.columns),
    added,
    removedKeys: [...removed],
    // So that a query as of a time since the lost commit finds this snapshot.
    timestampMs: Math.max(metadata["last-updated-ms"], creationTimeOf(idsIn(root.metadataKey).at(-1)!)),
    summary: { [FLUSHED_THROUGH]: String(root.log.flushedThrough), [STATE_ID]: stateId },
  });
  return metadataKey;
}

async function writeVersion(table: TableContext, base: TableVersion, metadata: TableMetadata): Promise<string> {
  const next = nextMetadataFile(table, base, { ...metadata, "last-updated-ms": nextTimestampMs(table, metadata) });
  await writeFiles(table, [next]);
  return next.key;
}

function entriesFor(table: TableContext, metadata: TableMetadata, { segments }: TableState): AddedFile[] {
  return segments
    .flatMap(({ files }) => files)
    .flatMap((file): AddedFile[] => {
      if (!file.deletes) return [addedDataFile(file)];
      const { key, size, rowCount } = file.deletes;
      // Engines match a delete file with its data file by these bounds.
      const path = Buffer.from(pathOf(metadata, table, file.key));
      const columns = [
        { fieldId: DELETED_PATH.id, valueCount: rowCount, nullCount: 0, lowerBound: path, upperBound: path },
      ];
      const metrics = { recordCount: rowCount, fileSizeBytes: size, columns };
      return [
        addedDataFile(file),
        { key, content: "position-deletes", metrics, referencedDataKey: file.key, partition: file.partition },
      ];
    });
}
