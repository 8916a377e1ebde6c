import { unless } from "../../base/errors.js";
import type { FileSystem } from "../files/file-system.js";
import { isLive } from "../manifest.js";
import { entriesOf, manifestsOf } from "../open-table.js";
import type { Snapshot } from "../table-metadata.js";

/**
 * The files of some snapshots, a manifest's worth at a time. A file comes before the one that leads to it, and what lies
 * behind a missing or damaged one is left out.
 */
export async function* filesOfSnapshots(files: FileSystem, snapshots: readonly Snapshot[]): AsyncGenerator<string[]> {
  const seen = new Set<string>();
  for (const snapshot of snapshots) {
    for (const manifest of (await manifestsOf(files, snapshot).catch(unless("corrupt"))) ?? []) {
      if (seen.has(manifest.manifest_path)) continue;
      seen.add(manifest.manifest_path);
      const entries = (await entriesOf(files, manifest).catch(unless("corrupt"))) ?? [];
      yield entries.filter(isLive).map((entry) => entry.data_file.file_path);
      yield [manifest.manifest_path];
    }
    if (snapshot["manifest-list"]) yield [snapshot["manifest-list"]];
  }
}
