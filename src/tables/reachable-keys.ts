import { keyOf, type TableContext } from "./location.js";
import { isLive } from "./manifest.js";
import type { ManifestFile } from "./manifest-list.js";
import { inParallel, readManifest, readManifestList } from "./table-files.js";
import type { TableVersion } from "./table-version.js";

/** Every key that a version of a table needs. It throws rather than leave one out, since cleanup deletes the rest. */
export async function reachableKeys(context: TableContext, { key, metadata }: TableVersion): Promise<Set<string>> {
  const paths = new Set(metadata["metadata-log"].map((entry) => entry["metadata-file"]));
  const manifests = new Map<string, ManifestFile>();
  await inParallel(metadata.snapshots, async (snapshot) => {
    paths.add(snapshot["manifest-list"]);
    for (const manifest of await readManifestList(context, metadata, snapshot)) {
      manifests.set(manifest.manifest_path, manifest);
    }
  });
  await inParallel(manifests.values(), async (manifest) => {
    paths.add(manifest.manifest_path);
    for (const entry of await readManifest(context, metadata, manifest)) {
      if (isLive(entry)) paths.add(entry.data_file.file_path);
    }
  });
  return new Set([key, ...Array.from(paths, (path) => keyOf(metadata, context, path))]);
}
