import { systemRuntime } from "../../dist/base/runtime.js";
import type { Store } from "../../dist/storage/store.js";
import { FileContent, isLive } from "../../dist/tables/manifest.js";
import { loadTable, readManifest, readManifestList } from "../../dist/tables/table-files.js";
import { currentSnapshot } from "../../dist/tables/table-metadata.js";

export interface ListedFile {
  readonly key: string;
  readonly isDeletes: boolean;
  /** Counted from January 1970. NaN if the file is in no month's partition. */
  readonly month: number;
}

export function monthOf(timeMs: number): number {
  const date = new Date(timeMs);
  return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
}

/** The data and delete files of a table that is partitioned by month alone, as its Iceberg manifests list them. */
export async function listFiles(store: Store, metadataLocation: string): Promise<ListedFile[]> {
  const keyOf = (path: string): string => path.slice(store.url.length + 1);
  const metadataKey = keyOf(metadataLocation);
  const context = { store, runtime: systemRuntime, prefix: metadataKey.replace(/\/metadata\/[^/]*$/, "") };
  const metadata = await loadTable(context, metadataKey);
  const files: ListedFile[] = [];
  for (const manifest of await readManifestList(context, metadata, currentSnapshot(metadata)!)) {
    for (const { data_file: file } of (await readManifest(context, metadata, manifest)).filter(isLive)) {
      const month = Number(Object.values(file.partition)[0] ?? NaN);
      files.push({ key: keyOf(file.file_path), isDeletes: file.content !== FileContent.data, month });
    }
  }
  return files;
}
