import pLimit from "p-limit";
import { unless } from "../../base/errors.js";
import { Pacer } from "../../base/pacer.js";
import type { FileSystem } from "../files/file-system.js";
import { decodeManifestPaths, isLive } from "../manifest.js";
import type { ManifestFile } from "../manifest-list.js";
import { entriesOf, manifestsOf, type OpenTable } from "../open-table.js";
import type { Snapshot } from "../table-metadata.js";
import { fromRetired, type RetiredSnapshot, statisticsOf } from "./retired-snapshots.js";

const PARALLEL_READS = 8;

/** The canonical paths of all that some snapshots lead to. Each list and each manifest is read once. */
export class ReachableFiles {
  /** Data files, delete files and statistics. */
  readonly leaves = new Set<string>();
  readonly manifests = new Set<string>();
  /** Manifest lists and metadata files. */
  readonly roots = new Set<string>();
  /** What could not be read stays out of this, so that a stricter walk meets the error too. */
  private readonly walked = new Set<string>();
  private readonly pacer = new Pacer();

  /** A manifest that `beyond` has walked is passed over. */
  constructor(
    private readonly files: FileSystem,
    private readonly beyond?: ReachableFiles,
  ) {}

  has(path: string): boolean {
    const canonical = this.files.canonical(path);
    return this.leaves.has(canonical) || this.manifests.has(canonical) || this.roots.has(canonical);
  }

  /** Fails if anything cannot be read: what it names would pass for garbage. */
  async addTable({ metadata, metadataLocation }: OpenTable): Promise<void> {
    this.note(this.roots, [metadataLocation, ...metadata["metadata-log"].map((entry) => entry["metadata-file"])]);
    this.note(
      this.leaves,
      statisticsOf(metadata).map(({ path }) => path),
    );
    await this.walk(metadata.snapshots, (read) => read);
  }

  /** Passes over what is missing or damaged, as after a sweep that was cut short. No reader can follow it either. */
  async addRetired(retired: readonly RetiredSnapshot[]): Promise<void> {
    for (const { statistics } of retired) this.note(this.leaves, statistics);
    await this.walk(retired.map(fromRetired), (read) => read.catch(unless("corrupt")));
  }

  private async walk(snapshots: readonly Snapshot[], attempt: (read: Promise<void>) => Promise<void>): Promise<void> {
    const found = new Map<string, ManifestFile>();
    const lists: string[] = [];
    const readList = async (snapshot: Snapshot): Promise<void> => {
      const path = snapshot["manifest-list"];
      if (path) this.note(this.roots, [path]);
      if (this.walked.has(path)) return;
      const manifests = await manifestsOf(this.files, snapshot);
      for (const manifest of manifests) found.set(manifest.manifest_path, manifest);
      if (path) lists.push(path);
      if (this.pacer.spend(20 * manifests.length)) await this.pacer.rest();
    };
    await pLimit(PARALLEL_READS).map(snapshots, (snapshot) => attempt(readList(snapshot)));
    await pLimit(PARALLEL_READS).map(found.values(), (manifest) => attempt(this.readManifest(manifest)));
    if ([...found.keys()].every((path) => this.walked.has(path))) for (const path of lists) this.walked.add(path);
  }

  private async readManifest(manifest: ManifestFile): Promise<void> {
    const path = manifest.manifest_path;
    if (this.walked.has(path) || this.beyond?.walked.has(path)) return;
    this.note(this.manifests, [path]);
    const paths =
      manifest.deleted_files_count === 0
        ? decodeManifestPaths(path, await this.files.read(path), manifest)
        : (await entriesOf(this.files, manifest)).filter(isLive).map((entry) => entry.data_file.file_path);
    this.note(this.leaves, paths);
    this.walked.add(path);
    if (this.pacer.spend(200 + 20 * paths.length)) await this.pacer.rest();
  }

  private note(kind: Set<string>, paths: readonly string[]): void {
    for (const path of paths) kind.add(this.files.canonical(path));
  }
}
