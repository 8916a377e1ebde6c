import { corrupt } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import type { FileSystem } from "../files/file-system.js";
import { FileContent, isLive, type ManifestEntry } from "../manifest.js";
import { liveFileCount, ManifestContent, type ManifestFile } from "../manifest-list.js";
import { entriesOf, manifestsOf, type OpenTable } from "../open-table.js";
import type { FileFilter, FilePlan } from "../pinned-table.js";
import type { Schema } from "../schema.js";
import { inParallel } from "../table-files.js";
import type { Snapshot } from "../table-metadata.js";
import { decodeOnce } from "./decoded-files.js";
import { DeleteIndex, deletesIdOf } from "./delete-index.js";
import { fileMatcher } from "./file-matcher.js";
import type { IcebergTask, TableFile } from "./iceberg-task.js";

/** The tasks are in the order of the manifests. */
export async function planFiles(
  { files, metadata }: OpenTable,
  snapshot: Snapshot,
  schema: Schema,
  filter: FileFilter,
): Promise<FilePlan<IcebergTask>> {
  const matcher = fileMatcher(metadata, filter, schema);
  const manifests = await manifestsOf(files, snapshot);
  const pacer = new Pacer();
  let read = 0;
  const filesIn = async (candidates: readonly ManifestFile[], test: "file" | "partition"): Promise<TableFile[]> => {
    const matching = candidates.filter((manifest) => liveFileCount(manifest) > 0 && matcher.manifest(manifest));
    read += matching.length;
    const found = await inParallel(matching, async (manifest) => {
      const { partition_spec_id: specId, manifest_path: manifestPath } = manifest;
      const entries = await liveEntriesOf(files, manifest);
      if (pacer.spend(2 * entries.length)) await pacer.rest();
      return entries
        .filter((entry) => matcher[test](specId, entry.data_file))
        .map((entry) => ({ entry, specId, manifestPath }));
    });
    return found.flat();
  };

  const dataManifests = manifests.filter(({ content }) => content === ManifestContent.data);
  const dataFiles = await filesIn(dataManifests, "file");
  const oldest = dataFiles.reduce((least, { entry }) => Math.min(least, entry.sequence_number), Infinity);
  // No entry is newer than its manifest, and no delete applies to a newer file.
  const deleteManifests = manifests.filter(
    (one) => one.content === ManifestContent.deletes && one.sequence_number >= oldest,
  );
  const deleteFiles = await filesIn(deleteManifests, "partition");
  const index = new DeleteIndex(metadata, deleteFiles);

  const tasks: IcebergTask[] = [];
  const paths = new Set<string>();
  for (const file of dataFiles) {
    const { file_path: path, file_size_in_bytes: sizeBytes, record_count: recordCount } = file.entry.data_file;
    // The spec leaves the rows of such a snapshot undefined.
    if (paths.size === paths.add(path).size) throw corrupt(path, "is listed more than once in the table's snapshot");
    const deletes = index.deletesOf(file);
    const last = tasks.at(-1);
    const deletesId = last?.deletes === deletes ? last.deletesId : deletesIdOf(deletes);
    const edition = `${file.entry.snapshot_id} ${sizeBytes}`;
    tasks.push({ ...file, path, edition, sizeBytes, recordCount, deletes, deletesId });
    if (pacer.spend(5 + (deletes.length + deleteFiles.length) / 64)) await pacer.rest();
  }
  const totalFiles = dataManifests.reduce((sum, manifest) => sum + liveFileCount(manifest), 0);
  return { tasks, manifests: { total: manifests.length, read }, totalFiles };
}

const ENTRY_BYTES = 800;
/** Three or four counts and two bounds, each an object. */
const METRICS_BYTES_PER_COLUMN = 600;

/** Kept between plans, so they must not be changed. */
export function liveEntriesOf(files: FileSystem, manifest: ManifestFile): Promise<readonly ManifestEntry[]> {
  const { manifest_path: path, manifest_length, sequence_number, added_snapshot_id, content } = manifest;
  const decode = async (): Promise<ManifestEntry[]> => {
    const entries = (await entriesOf(files, manifest)).filter(isLive);
    const isData = content === ManifestContent.data;
    const stray = entries.find(({ data_file }) => (data_file.content === FileContent.data) !== isData);
    if (stray) throw corrupt(path, `lists ${stray.data_file.file_path} among ${isData ? "data" : "delete"} files`);
    return entries;
  };
  const columnsOf = ({ data_file }: ManifestEntry): number =>
    (data_file.value_counts ?? data_file.column_sizes)?.length ?? 0;
  return decodeOnce(
    files,
    `manifest ${manifest_length} ${sequence_number} ${added_snapshot_id} ${path}`,
    decode,
    (entries) => entries.reduce((sum, entry) => sum + ENTRY_BYTES + METRICS_BYTES_PER_COLUMN * columnsOf(entry), 0),
  );
}
