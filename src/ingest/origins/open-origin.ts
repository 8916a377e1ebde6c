import { realpath, stat } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { quote, refuse } from "../../base/errors.js";
import { unreadable } from "../source.js";
import { FolderOrigin, type FolderOptions } from "./folder-origin.js";
import { isS3Url, type Origin } from "./origin.js";
import { type Globs, PathRules } from "./path-rules.js";
import { openS3Origin, type S3OriginOptions } from "./s3-origin.js";

export interface OriginOptions extends Globs, Pick<FolderOptions, "ownFolders">, Omit<S3OriginOptions, "rules"> {}

/** `location` is a folder, a file or an `s3://` URL. A file has its folder as its origin. */
export async function openOrigin(location: string, options: OriginOptions = {}): Promise<Origin> {
  const rules = new PathRules(options);
  if (isS3Url(location)) return openS3Origin(location, { ...options, rules });
  const [path, found] = await Promise.all([realpath(location), stat(location)]).catch((cause: unknown) =>
    Promise.reject(unreadable(location, cause)),
  );
  if (found.isDirectory()) return new FolderOrigin(path, { rules, ownFolders: options.ownFolders });
  if (!found.isFile()) refuse(`${quote(location)} is a stream; save it to a file first`);
  if (options.include || options.exclude) {
    refuse(`--include and --exclude choose among the files of a folder, and ${quote(location)} is a file`);
  }
  return new FolderOrigin(dirname(path), { rules, only: basename(path) });
}
