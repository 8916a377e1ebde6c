import type { FileSystem } from "../files/file-system.js";
import { decodeManifest, decodeManifestPaths, isLive, type ManifestEntry } from "../manifest.js";
import { liveFileCount, type ManifestFile } from "../manifest-list.js";
import { manifestsOf } from "../open-table.js";
import type { Snapshot } from "../table-metadata.js";

/** What one commit has read, so that another attempt reads only the manifests that are new. */
export class ManifestMemo {
  private readonly entries = new Map<string, readonly ManifestEntry[]>();
  private readonly paths = new Map<string, readonly string[]>();

  constructor(private readonly files: FileSystem) {}

  /** Those that have live files. */
  async listOf(snapshot: Snapshot | undefined): Promise<ManifestFile[]> {
    return snapshot ? (await manifestsOf(this.files, snapshot)).filter((one) => liveFileCount(one) > 0) : [];
  }

  async liveEntries(manifest: ManifestFile, bytes?: Uint8Array): Promise<readonly ManifestEntry[]> {
    const path = manifest.manifest_path;
    const known =
      this.entries.get(path) ?? decodeManifest(path, bytes ?? (await this.files.read(path)), manifest).filter(isLive);
    this.entries.set(path, known);
    return known;
  }

  /** As `liveEntries`, but much cheaper, and with no entries, if the manifest names none of `sought`. */
  async liveEntriesNaming(manifest: ManifestFile, sought: ReadonlySet<string>): Promise<readonly ManifestEntry[]> {
    const path = manifest.manifest_path;
    if (this.entries.has(path)) return this.liveEntries(manifest);
    let bytes: Uint8Array | undefined;
    const named = this.paths.get(path) ?? decodeManifestPaths(path, (bytes = await this.files.read(path)), manifest);
    this.paths.set(path, named);
    return named.some((one) => sought.has(one)) ? this.liveEntries(manifest, bytes) : [];
  }
}
