// Where a version of a table has files: its own places, and those of other tables.
import { hasCode, unless } from "../../base/errors.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import { folderAround } from "../files/paths.js";
import { decodeManifestPaths } from "../manifest.js";
import type { ManifestFile } from "../manifest-list.js";
import type { TableMetadata } from "../table-metadata.js";
import { forEachAtOnce } from "./at-once.js";
import { isBelow, locationsAround } from "./claims.js";
import { writeLocationsOf } from "./metadata-files.js";
import type { Places } from "./places.js";
import type { Admissions } from "./reach.js";

const PARALLEL_READS = 8;

export interface Whereabouts {
  /** The table's location, and then any others that its writers use. */
  readonly locations: readonly string[];
  readonly realLocation?: string;
  readonly borrowedLocations?: readonly string[];
  /** All of them, as commits spelled them. */
  readonly foreignFolders?: readonly string[];
}

export interface Pointer extends Whereabouts {
  readonly metadataLocation?: string;
}

/** `foreignFolders` hold files of the table, and lie outside its location. Their links have been followed. */
export async function whereaboutsOf(
  places: Places,
  ledger: Ledger,
  metadata: TableMetadata,
  { foreignFolders = [], tableId }: { foreignFolders?: readonly string[]; tableId?: string } = {},
): Promise<Whereabouts> {
  const locations = writeLocationsOf(metadata);
  const real = await places.follow(locations[0]!);
  const borrowedLocations =
    foreignFolders.length === 0
      ? []
      : await ledger.read((records) => locationsAround(records, places.files, foreignFolders, tableId));
  const isLinked = real !== places.files.canonical(locations[0]!);
  return { locations, realLocation: isLinked ? real : undefined, borrowedLocations };
}

/** Of a table that is being registered. What cannot be read or reached is passed over: its readers will name it. */
export async function foreignFoldersIn(
  places: Places,
  location: string,
  manifests: readonly ManifestFile[],
  admissions: Admissions,
): Promise<string[]> {
  const { files } = places;
  const named = new Set<string>();
  await forEachAtOnce(manifests, PARALLEL_READS, async (manifest) => {
    const path = manifest.manifest_path;
    named.add(folderAround(path));
    await admissions.admit(folderAround(path), "read");
    try {
      for (const file of decodeManifestPaths(path, await files.read(path), manifest)) named.add(folderAround(file));
    } catch (error) {
      if (!(["corrupt", "unsupported", "invalid"] as const).some((code) => hasCode(error, code))) throw error;
    }
  });
  const folders: string[] = [];
  for (const folder of named) {
    await admissions.admit(folder, "read");
    const real = isBelow(files, location, `${folder}/`)
      ? undefined
      : await places.follow(folder).catch(unless("invalid"));
    if (real !== undefined) folders.push(real);
  }
  return folders;
}
