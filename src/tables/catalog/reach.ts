// The places that a table may use. The server reaches all that any table may, and a writer can replace a manifest after
// its commit was checked. So a table is held to the places in its record, each of which was admitted as it came in.
import { quote, SeracError } from "../../base/errors.js";
import type { FileSystem } from "../files/file-system.js";
import { canonicalFolder, folderAround } from "../files/paths.js";
import { routedFiles } from "../files/routed-files.js";
import { isBelow } from "./claims.js";
import type { Places } from "./places.js";
import type { Properties, TableRecord } from "./records.js";

export type PlaceUse = "read" | "write";
/** Throws unless the one who commits may have the server use the files below a location. */
export type Admit = (location: string, use: PlaceUse) => Promise<void>;

export const METADATA_PATH = "write.metadata.path";
const PATH_PROPERTIES = [METADATA_PATH, "write.data.path", "write.object-storage.path", "write.folder-storage.path"];
/** More are joined into the folders around them. */
const MAX_FOREIGN_FOLDERS = 32;
const ROOT = /^(?:s3:\/\/[^/]*|file:\/\/|[^/]*)$/;

export function pathPropertiesOf(properties: Properties): string[] {
  return PATH_PROPERTIES.flatMap((name) => properties[name] ?? []);
}

/** Where a table may write, and then where it may only read. */
export function reachOf({ location, otherLocations = [], foreignFolders = [] }: TableRecord): string[] {
  return [location, ...otherLocations, ...foreignFolders];
}

/** For Serac's own writers, which add no file from elsewhere unless one of theirs was tampered with. */
export const admitNothing: Admit = async (location) => {
  throw new SeracError(
    "forbidden",
    `${quote(location)} is outside the table's location, and no commit has brought it in`,
  );
};

/** A table that lies beside the store, as only a server admin can arrange, may name any file beside the store. */
export function confinedFiles(places: Places, record: TableRecord): FileSystem {
  const { files } = places;
  const reach = reachOf(record);
  const liesOutside = places.isOutside(record.location);
  return routedFiles((path) => {
    if (reach.some((place) => isBelow(files, place, `${path}/`)) || (liesOutside && places.isOutside(path)))
      return files;
    throw new SeracError(
      "forbidden",
      `the table names ${quote(path)}, which is outside its location and was in no commit`,
    );
  });
}

/** The places that one commit or registration brings into a table. */
export class Admissions {
  private readonly writable: string[];
  private readable: string[];

  constructor(
    private readonly files: FileSystem,
    record: TableRecord | undefined,
    private readonly ask: Admit = async () => {},
  ) {
    this.writable = record ? [record.location, ...(record.otherLocations ?? [])] : [];
    this.readable = [...(record?.foreignFolders ?? [])];
  }

  async admit(location: string, use: PlaceUse): Promise<void> {
    const folder = canonicalFolder(location);
    if (this.covers(this.writable, folder) || (use === "read" && this.covers(this.readable, folder))) return;
    await this.ask(location, use);
    if (use === "write") return void this.writable.push(folder);
    this.readable.push(folder);
    if (this.readable.length > MAX_FOREIGN_FOLDERS) await this.join();
  }

  /** For the table's record. */
  get foreignFolders(): string[] {
    return this.readable.filter((folder) => !this.covers(this.writable, folder));
  }

  private covers(places: readonly string[], folder: string): boolean {
    return places.some((place) => isBelow(this.files, place, `${folder}/`));
  }

  /** Takes in the innermost folder that holds two of them. */
  private async join(): Promise<void> {
    const seen = new Set<string>();
    let joined = "";
    for (let folder of this.readable) {
      for (; !seen.has(folder) && !ROOT.test(folder); folder = folderAround(folder)) seen.add(folder);
      if (seen.has(folder) && folder.length > joined.length) joined = folder;
      seen.add(folder);
    }
    if (joined === "") return;
    await this.ask(joined, "read");
    this.readable = [joined, ...this.readable.filter((folder) => !this.covers([joined], folder))];
  }
}
