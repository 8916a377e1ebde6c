// The catalog's moment comes first, and the places of its tables' files are captured after it. Then each table is
// followed through the copy, from its record to every file of every snapshot.
import { corrupt, hasCode, SeracError } from "../../base/errors.js";
import { bucketFiles } from "../../engine/lakehouse/locations/bucket-files.js";
import { bucketNameProblem } from "../../objects/check-input.js";
import { rootKey } from "../../objects/layout.js";
import { ObjectStore } from "../../objects/object-store.js";
import { isTableBucket } from "../../objects/table-buckets.js";
import { keyProblem } from "../../storage/keys.js";
import { listAll, type Store } from "../../storage/store.js";
import { LEDGER_KEYS } from "../../tables/catalog/layout.js";
import { formatTableName } from "../../tables/catalog/names.js";
import type { TableRecord } from "../../tables/catalog/records.js";
import { isEncrypted } from "../../tables/catalog/verifier.js";
import type { FileSystem } from "../../tables/files/file-system.js";
import { splitS3Path } from "../../tables/files/paths.js";
import { routedFiles } from "../../tables/files/routed-files.js";
import { isLive } from "../../tables/manifest.js";
import type { ManifestFile } from "../../tables/manifest-list.js";
import { entriesOf, manifestsOf, openTable } from "../../tables/open-table.js";
import { DEFAULT_SETTINGS } from "../../vectors/settings.js";
import { type Capture, type Captured, inRounds } from "./capture.js";
import { captureLedger, lookAtLedger } from "./capture-ledger.js";
import { type CatalogContents, readContents } from "./catalog-contents.js";
import { copiedStore } from "./copied-store.js";
import type { Copier } from "./copier.js";
import { captureGroup } from "./groups.js";
import { inLanes } from "./in-lanes.js";
import { type OutsideTable, readWhole } from "./manifest.js";
import { wasMade } from "./roots.js";
import { folderOfKey, TABLE_DATA_PREFIX, type TableHomes } from "./table-homes.js";
import { tableFile } from "./wanted.js";

const PARALLEL_TABLES = 8;
const PARALLEL_MANIFESTS = 4;

export interface CatalogPlan {
  /** Those that were there at the start. One that no table claims may hold a table that was dropped without its files. */
  readonly hiddenBuckets: readonly string[];
  /** Captures users' buckets anew, and gives the capture of each. */
  recapture(buckets: readonly string[]): Promise<Capture[]>;
}

class Outside extends SeracError {
  constructor(readonly path: string) {
    super("invalid", `${path} lies outside the store`);
  }
}

/** Gives the tables that lie outside the store, wholly or in part. */
export async function captureCatalog(copier: Copier, plan: CatalogPlan): Promise<Captured<OutsideTable[]>> {
  const { source } = copier.context;
  const earlyFolders = new Set<string>();
  for await (const { key } of listAll(source, TABLE_DATA_PREFIX)) earlyFolders.add(folderOfKey(key));
  return inRounds(copier, "the catalog", async (capture) => {
    const ledger = await captureLedger(capture, await lookAtLedger(capture.context, LEDGER_KEYS));
    const contents = await ledger.read((records) => readContents(records, source.url));
    await captureTableData(capture, contents, earlyFolders);

    const buckets = await ownBucketsOf(source, contents);
    const hidden = new Set([...plan.hiddenBuckets, ...buckets.filter(isTableBucket)]);
    await inLanes(hidden, PARALLEL_TABLES, (bucket) => captureHidden(capture, bucket));
    const others = await plan.recapture(buckets.filter((bucket) => !isTableBucket(bucket)));

    const files = copiedFiles(capture, others, contents.homes, new Set(buckets));
    const notCopied: OutsideTable[] = [];
    await inLanes(contents.tables, PARALLEL_TABLES, async (table) => {
      const location = await followTable(capture, files, contents.homes, table);
      if (location !== undefined) notCopied.push({ name: `table ${formatTableName(table.name)}`, location });
    });
    return notCopied;
  });
}

/** A dropped table's is removed in the end, its witness first. If a table needs it, that shows when the table is followed. */
async function captureHidden(capture: Capture, bucket: string): Promise<void> {
  const { source } = capture.context;
  const { capture: part } = await captureGroup(capture.copier, { buckets: [bucket], indexes: [] });
  if (part.failures.size === 0 || (await wasMade(source, rootKey(bucket)))) capture.include(part);
}

/** Leaves out the folders of tables that were made after the catalog's moment. */
function captureTableData(capture: Capture, { claims, homes }: CatalogContents, early: Set<string>): Promise<void> {
  const { source, parallel } = capture.context;
  const claimed = new Set(claims.map(({ folder }) => folderOfKey(homes.keyOf(folder) ?? "")));
  return inLanes(listAll(source, TABLE_DATA_PREFIX), parallel, async ({ key }) => {
    if (!claimed.has(folderOfKey(key)) && !early.has(folderOfKey(key))) return;
    // If it has gone since the listing and a table needs it, that shows when the table is followed.
    const add = (): Promise<void> =>
      capture.add(tableFile(key)).catch(async (error: unknown) => {
        if (!hasCode(error, "corrupt") || (await source.head(key))) throw error;
      });
    await capture.attempt(add, true);
  });
}

/** The buckets of Serac's own S3 API in which tables lie. */
async function ownBucketsOf(source: Store, { claims, homes }: CatalogContents): Promise<string[]> {
  const names = new Set(
    claims.flatMap(({ folder }) => (homes.keyOf(folder) ? [] : (splitS3Path(folder)?.bucket ?? []))),
  );
  names.delete(splitS3Path(source.url)?.bucket ?? "");
  const own: string[] = [];
  await inLanes(names, PARALLEL_TABLES, async (name) => {
    if (isTableBucket(name) || (!bucketNameProblem(name) && (await wasMade(source, rootKey(name))))) own.push(name);
  });
  return own;
}

/** The tables' files as they lie in the copy. */
function copiedFiles(capture: Capture, others: Capture[], homes: TableHomes, buckets: Set<string>): FileSystem {
  const { place, source, runtime } = capture.context;
  const all = [capture, ...others];
  const store = copiedStore(place, source.url, (key) => all.find(({ entries }) => entries.has(key))?.entries.get(key));
  const inBuckets = bucketFiles(new ObjectStore({ store, runtime, settings: DEFAULT_SETTINGS }));
  // An earlier backup may have a file that the store has lost.
  const added = async (path: string): Promise<string> => {
    const key = homes.keyOf(path)!;
    if (keyProblem(key)) throw corrupt(path, "is missing");
    await capture.add(tableFile(key));
    return key;
  };
  const inStore: FileSystem = {
    ...inBuckets,
    read: async (path) => readWhole(store, await added(path)),
    stat: async (path) => ({ path, sizeBytes: capture.entries.get(await added(path))!.size }),
  };
  return routedFiles((path) => {
    if (homes.keyOf(path)) return inStore;
    if (buckets.has(splitS3Path(path)?.bucket ?? "")) return inBuckets;
    throw new Outside(path);
  });
}

/** Notes the files that the copy lacks. Gives a path outside the store to which the table leads, if there is one. */
async function followTable(
  capture: Capture,
  files: FileSystem,
  homes: TableHomes,
  { metadataLocation, location }: TableRecord,
): Promise<string | undefined> {
  let outside: string | undefined;
  const step = <T>(work: () => Promise<T>): Promise<T | undefined> =>
    capture.attempt(async () => {
      try {
        return await work();
      } catch (error) {
        if (hasCode(error, "corrupt")) capture.copier.forget(homes.keyOf(error.objectKey ?? "") ?? "");
        // What this release cannot read, such as a later version of Iceberg, is copied with its folder all the same.
        if (error instanceof Outside) outside ??= error.path;
        else if (!hasCode(error, "unsupported")) throw error;
        return undefined;
      }
    }, true);

  const table = metadataLocation === undefined ? undefined : await step(() => openTable(files, metadataLocation));
  if (!table) return outside && location;
  const manifests = new Map<string, ManifestFile>();
  await inLanes(table.metadata.snapshots, PARALLEL_MANIFESTS, async (snapshot) => {
    const listed = isEncrypted(snapshot) ? [] : await step(() => manifestsOf(files, snapshot));
    for (const manifest of listed ?? []) manifests.set(manifest.manifest_path, manifest);
  });
  await inLanes(manifests.values(), PARALLEL_MANIFESTS, async (manifest) => {
    for (const { data_file: file } of (await step(() => entriesOf(files, manifest)))?.filter(isLive) ?? [])
      await step(() => checkSize(files, file.file_path, file.file_size_in_bytes));
  });
  return outside;
}

async function checkSize(files: FileSystem, path: string, sizeBytes: number): Promise<void> {
  const found = await files.stat(path);
  if (!found) throw corrupt(path, "is missing");
  if (found.sizeBytes !== sizeBytes)
    throw corrupt(path, `has ${found.sizeBytes} bytes; its manifest says ${sizeBytes}`);
}
