// Tables that are known by their location alone.
import { quote, refuse, SeracError } from "../../../base/errors.js";
import { VERSION_NAME } from "../../../ingest/table-folders.js";
import { type DeltaSnapshot, isNewest, readSnapshot } from "../../../tables/delta/log-replay.js";
import { type DeltaFolder, LOG_FOLDER } from "../../../tables/delta/paths.js";
import { pinDelta } from "../../../tables/delta/pin-delta.js";
import { versionAt } from "../../../tables/delta/version-at.js";
import type { FileSystem } from "../../../tables/files/file-system.js";
import { isSameFile } from "../../../tables/files/same-file.js";
import { canonicalFolder } from "../../../tables/files/paths.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { pinIceberg, type SnapshotChoice } from "../../../tables/scan/pin-iceberg.js";
import { HINT_NAME, IcebergFolder } from "./iceberg-folder.js";
import {
  baseNameOf,
  METADATA_FOLDER,
  METADATA_NAME,
  type MetadataVersion,
  openMetadataFile,
  parentOf,
  statMetadataFile,
} from "./metadata-file.js";
import { Newest, type Versions } from "./newest.js";

/** It keeps the newest version, so that pinning an unchanged table reads no file. */
export interface LocatedTable {
  pin(choice?: SnapshotChoice): Promise<PinnedTable>;
}

/** Numbered metadata files come early in a listing, and in a folder of something else the search must end. */
const MAX_NAMES_TRIED = 5_000;

/** `path` is canonical, and leads to a table's folder or to a metadata file of any name. */
export async function tableAt(files: FileSystem, path: string): Promise<LocatedTable> {
  if (METADATA_NAME.test(path)) return metadataFileAt(files, path);
  const table = await findTableIn(files, path);
  if (table) return table;
  if (/\.json(?:\.gz)?$/.test(path)) return metadataFileAt(files, path);
  throw new SeracError(
    "not_found",
    `there is no table at "${path}"; give a folder that holds ${METADATA_FOLDER}/ or ${LOG_FOLDER}/, or a metadata file`,
  );
}

/**
 * Undefined if the folder is no table's. One with the metadata of both formats is read as Delta Lake, which UniForm
 * updates first; the path of `metadata` or `_delta_log` itself chooses.
 */
export async function findTableIn(files: FileSystem, location: string): Promise<LocatedTable | undefined> {
  const folder = canonicalFolder(location);
  const name = baseNameOf(folder);
  if (name === LOG_FOLDER) return deltaTable({ files, folder: parentOf(folder) });
  if (await holdsAny(files, `${folder}/${LOG_FOLDER}`)) return deltaTable({ files, folder });
  if (await holdsVersions(files, `${folder}/${METADATA_FOLDER}`)) return icebergTable(new IcebergFolder(files, folder));
  if (name === METADATA_FOLDER && (await holdsVersions(files, folder))) {
    return icebergTable(new IcebergFolder(files, parentOf(folder)));
  }
  if (!(await holdsAny(files, `${folder}/.hoodie`))) return undefined;
  throw new SeracError(
    "unsupported",
    `"${folder}" is a Hudi table, which Serac reads only through Iceberg metadata; have Apache XTable write that ` +
      "into the folder (see docs/table-sources.md), and try again",
  );
}

async function holdsAny(files: FileSystem, folder: string): Promise<boolean> {
  for await (const file of files.list(folder)) if (file.sizeBytes > 0) return true;
  return false;
}

async function holdsVersions(files: FileSystem, folder: string): Promise<boolean> {
  // The versions of a file-system table come after all of its manifests.
  for (const after of [undefined, `${folder}/v`]) {
    let tried = 0;
    for await (const { path } of files.list(folder, after)) {
      const name = path.slice(folder.length + 1);
      if (name === HINT_NAME || VERSION_NAME.test(name)) return true;
      if (++tried === MAX_NAMES_TRIED) break;
    }
    if (tried < MAX_NAMES_TRIED) break;
  }
  return false;
}

export function metadataFileAt(files: FileSystem, path: string): LocatedTable {
  return icebergTable({
    isNewest: async ({ file }) => isSameFile(await files.stat(path), file),
    load: async () => openMetadataFile(files, await statMetadataFile(files, path)),
  });
}

function icebergTable(versions: Versions<MetadataVersion>): LocatedTable {
  const newest = new Newest(versions);
  return { pin: async (choice) => pinIceberg((await newest.get()).table, choice) };
}

function deltaTable(table: DeltaFolder): LocatedTable {
  const newest = new Newest<DeltaSnapshot>({
    isNewest: (snapshot) => isNewest(table, snapshot),
    load: (earlier) => readSnapshot(table, { earlier }),
  });
  return {
    async pin({ ref, snapshotId, asOfMs } = {}) {
      if (ref !== undefined && ref !== "main") {
        refuse(`"${table.folder}" is a Delta table, which has no branches or tags; leave out the ref ${quote(ref)}`);
      }
      if (snapshotId !== undefined && !/^\d{1,15}$/.test(snapshotId)) {
        throw new SeracError("not_found", `the Delta table at "${table.folder}" has no version ${quote(snapshotId)}`);
      }
      let version: number;
      if (snapshotId !== undefined) version = Number(snapshotId);
      else if (asOfMs !== undefined) version = await versionAt(table, asOfMs);
      else return pinDelta(table, await newest.get());
      const { known } = newest;
      const isKnown =
        known?.version === version && isSameFile(await table.files.stat(known.logFile.path), known.logFile);
      return pinDelta(table, isKnown ? known : await readSnapshot(table, { version, earlier: known }));
    },
  };
}
