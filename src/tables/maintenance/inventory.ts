import { Pacer } from "../../base/pacer.js";
import { liveFileCount, ManifestContent, type ManifestFile } from "../manifest-list.js";
import { manifestsOf, type OpenTable } from "../open-table.js";
import { DeleteIndex, deletesIdOf } from "../scan/delete-index.js";
import type { IcebergTask, TableFile as ListedEntry } from "../scan/iceberg-task.js";
import { liveEntriesOf } from "../scan/plan-files.js";
import { inParallel } from "../table-files.js";
import { currentSnapshot } from "../table-metadata.js";
import type { TableFile } from "../write/table-file.js";

/** A data file, with the deletes that apply to it. */
export type LiveFile = IcebergTask;

/** All the files of the main branch's head. */
export interface Inventory {
  readonly files: readonly LiveFile[];
  readonly deletes: readonly ListedEntry[];
  /** Those that apply to no data file. */
  readonly idleDeletes: readonly ListedEntry[];
  readonly manifestCount: number;
}

export function pathOf({ entry }: ListedEntry): string {
  return entry.data_file.file_path;
}

export function toTableFile({ specId, entry }: ListedEntry): TableFile {
  return { specId, file: entry.data_file };
}

export async function currentManifests({ files, metadata }: OpenTable): Promise<ManifestFile[]> {
  const snapshot = currentSnapshot(metadata);
  return snapshot ? manifestsOf(files, snapshot) : [];
}

/** Takes stock of one table again and again. Each time it reads only the manifests that are new, however many there are. */
export class Inventories {
  private known = new Map<string, readonly ListedEntry[]>();

  async of(table: OpenTable): Promise<Inventory> {
    const pacer = new Pacer();
    const manifests = (await currentManifests(table)).filter((manifest) => liveFileCount(manifest) > 0);
    const read = async (manifest: ManifestFile): Promise<[string, readonly ListedEntry[]]> => {
      const { manifest_path: manifestPath, partition_spec_id: specId } = manifest;
      const known = this.known.get(manifestPath);
      if (known) return [manifestPath, known];
      const entries = await liveEntriesOf(table.files, manifest);
      if (pacer.spend(200 + 50 * entries.length)) await pacer.rest();
      return [manifestPath, entries.map((entry) => ({ entry, specId, manifestPath }))];
    };
    const known = (this.known = new Map(await inParallel(manifests, read)));
    const listed = (content: ManifestContent): ListedEntry[] =>
      manifests.flatMap((manifest) => (manifest.content === content ? known.get(manifest.manifest_path)! : []));

    const deletes = listed(ManifestContent.deletes);
    const index = new DeleteIndex(table.metadata, deletes);
    const idle = new Set(deletes);
    const files: LiveFile[] = [];
    for (const file of listed(ManifestContent.data)) {
      const { file_path: path, file_size_in_bytes: sizeBytes, record_count: recordCount } = file.entry.data_file;
      const own = index.deletesOf(file);
      for (const one of own) idle.delete(one);
      files.push({ ...file, path, sizeBytes, recordCount, deletes: own, deletesId: deletesIdOf(own) });
      if (pacer.spend(2 + own.length)) await pacer.rest();
    }
    return { files, deletes, idleDeletes: [...idle], manifestCount: manifests.length };
  }
}
