import { resolve } from "node:path";
import { quote, refuse, SeracError } from "../../../base/errors.js";
import { keyProblem } from "../../../storage/keys.js";
import type { FileSystem } from "../../../tables/files/file-system.js";
import { type FolderFiles, folderFiles } from "../../../tables/files/folder-files.js";
import { canonicalFolder, FILE_SCHEME, isWithin, splitS3Path } from "../../../tables/files/paths.js";
import { routedFiles } from "../../../tables/files/routed-files.js";
import { type S3Files, s3Files } from "../../../tables/files/s3-files.js";
import type { LakehouseOptions } from "../context.js";
import type { OwnData } from "./own-data.js";

const IN_A_STORE = /^(s3:\/\/.+)\/tables\/data\/[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}\//;

/** For a path outside this store. A copy of a store still records the original's, and its cleanup would delete there. */
export function inOtherStore(path: string): SeracError | undefined {
  const store = IN_A_STORE.exec(`${canonicalFolder(path)}/`)?.[1];
  if (store === undefined) return undefined;
  return new SeracError(
    "invalid",
    `${quote(path)} lies in another Serac store, ${quote(store)}; if this store is a copy of that one, give its tables their new paths with "serac backup" and "serac restore"`,
  );
}

export function notAllowed(path: string): SeracError {
  return (
    inOtherStore(path) ??
    new SeracError(
      "invalid",
      `${quote(path)} is outside the stores in which tables may lie; start Serac with --allow-location <folder or s3://prefix> to allow it`,
    )
  );
}

/** S3 takes ".." for a name, but a client or a proxy on the way may not. */
export function checkS3Key(path: string): void {
  const key = splitS3Path(canonicalFolder(path))?.key;
  const problem = key && keyProblem(key);
  if (problem) refuse(`${quote(path)} ${problem}`);
}

/** The canonical form of a value of --allow-location. */
export function parseAllowedLocation(text: string): string {
  const isUrl = /^(?:[a-z][a-z0-9+.-]*:\/\/|file:\/)/i.test(text);
  const location = canonicalFolder(isUrl ? text : resolve(text));
  if (text !== "" && /^file:\/\/(?:\/|$)/.test(location))
    return canonicalFolder(resolve(location.slice(FILE_SCHEME.length) || "/"));
  if (!splitS3Path(location)) refuse(`cannot allow the location ${quote(text)}; give a folder, or s3://bucket/prefix`);
  checkS3Key(location);
  return location;
}

/** The folders and S3 prefixes that the operator has allowed. */
export class AllowedLocations {
  readonly files: FileSystem = routedFiles((path) => this.folderOf(path) ?? this.s3Of(path));
  private readonly folders: { readonly url: string; readonly files: FolderFiles }[];
  private readonly prefixes: string[];
  private readonly s3: S3Files;

  constructor(
    { allowedLocations = [], s3 }: Pick<LakehouseOptions, "allowedLocations" | "s3">,
    private readonly own: OwnData,
  ) {
    const locations = allowedLocations.map(parseAllowedLocation);
    this.prefixes = locations.filter((location) => splitS3Path(location));
    this.folders = locations
      .filter((location) => !splitS3Path(location))
      // The innermost first: it may be a link, which the one around it would refuse to follow.
      .sort((a, b) => b.length - a.length)
      .map((url) => ({ url, files: folderFiles(`${url}/`, (place, path) => own.checkReal(place, path)) }));
    this.s3 = s3Files(s3);
  }

  namesBucket(bucket: string): boolean {
    return this.prefixes.some((prefix) => isWithin(prefix, `s3://${bucket}`));
  }

  async check(path: string): Promise<void> {
    const folder = this.folderOf(path);
    if (folder) await folder.resolve(path);
    else this.s3Of(path);
  }

  async follow(path: string): Promise<string> {
    return (await this.folderOf(path)?.resolve(path)) ?? canonicalFolder(path);
  }

  close(): Promise<void> {
    return this.s3.close();
  }

  private folderOf(path: string): FolderFiles | undefined {
    const place = canonicalFolder(path);
    return this.folders.find(({ url }) => isWithin(place, url))?.files;
  }

  private s3Of(path: string): FileSystem {
    const place = canonicalFolder(path);
    this.own.check(place, path);
    if (!this.prefixes.some((prefix) => isWithin(place, prefix))) throw notAllowed(path);
    checkS3Key(path);
    return this.s3;
  }
}
