const FILE_ROOT = /^(?:file:(?:\/\/(?:localhost)?)?)?\//i;
export const FILE_SCHEME = "file://";

/** Nothing is percent-decoded: engines record a file's name as it is. */
export function canonicalPath(path: string): string {
  if (!FILE_ROOT.test(path) || /^file:\/\/(?!localhost\/)[^/]/i.test(path))
    return path.replace(/^s3[an]?:\/\//i, "s3://");
  // A file system takes "a//b" and "a/./b" for "a/b". S3 does not.
  return FILE_SCHEME + path.replace(FILE_ROOT, "/").replace(/\/(?:\.?\/)+/g, "/");
}

/** The canonical path of a folder, to which `/name` can be added. */
export function canonicalFolder(folder: string): string {
  return canonicalPath(`${folder}/`).replace(/(?<!\/)\/+$|(?<=^file:\/\/)\/$/, "");
}

/** The folder that holds a file, as the path spells it. */
export function folderAround(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/"))) || path;
}

/** Whether `path` is `folder` or lies below it. Both are canonical. */
export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(`${folder}/`);
}

/** Undefined if it is no S3 path. The key is empty for the bucket itself. */
export function splitS3Path(path: string): { bucket: string; key: string } | undefined {
  const [, bucket, key = ""] = /^s3:\/\/([^/]+)(?:\/(.*))?$/s.exec(canonicalPath(path)) ?? [];
  return bucket === undefined ? undefined : { bucket, key };
}
