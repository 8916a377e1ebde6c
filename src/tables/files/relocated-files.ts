import type { FileSystem } from "./file-system.js";
import { canonicalFolder, canonicalPath, isWithin } from "./paths.js";

/**
 * The files of a table that was copied from the location that it records, which may be a relative path. Other paths
 * pass unchanged. Listings, errors and `canonical` give the place where a file is now.
 */
export function relocatedFiles(files: FileSystem, recordedLocation: string, actualLocation: string): FileSystem {
  const withoutDot = (path: string): string => path.replace(/^(?:\.\/)+/, "");
  const [recorded, actual] = [withoutDot(canonicalFolder(recordedLocation)), canonicalFolder(actualLocation)];
  if (recorded === actual) return files;
  const move = (path: string): string => {
    const canonical = withoutDot(canonicalPath(path));
    // A copy may lie within the original.
    const isMoved = isWithin(actual, recorded) && isWithin(canonical, actual);
    return isWithin(canonical, recorded) && !isMoved ? actual + canonical.slice(recorded.length) : path;
  };
  return {
    read: (path, range) => files.read(move(path), range),
    stat: (path) => files.stat(move(path)),
    write: (path, bytes) => files.write(move(path), bytes),
    list: (folder, after) => files.list(move(folder), after && move(after)),
    delete: (path) => files.delete(move(path)),
    canonical: (path) => files.canonical(move(path)),
  };
}
