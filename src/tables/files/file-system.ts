import type { ByteRange } from "../../storage/store.js";

export interface ListedFile {
  readonly path: string;
  readonly sizeBytes: number;
  /** Undefined if the store does not say. */
  readonly modifiedAtMs?: number;
}

/**
 * Files by the absolute paths that tables record, such as `s3://bucket/key`. A path that this file system may not reach
 * is refused as "invalid", by every method.
 */
export interface FileSystem {
  /** A missing file is "corrupt", with its path as `objectKey`. A range that passes the end is cut short. */
  read(path: string, range?: ByteRange): Promise<Uint8Array>;
  /** Undefined if there is no such file. It makes no LIST request. */
  stat(path: string): Promise<ListedFile | undefined>;
  write(path: string, bytes: Uint8Array): Promise<void>;
  /** Every file below `${folder}/`, at any depth, in the byte order of their paths; with `after`, those past that path. */
  list(folder: string, after?: string): AsyncIterable<ListedFile>;
  /** Deleting an absent file is no error. */
  delete(path: string): Promise<void>;
  /** One spelling for all the paths of a file: engines write `s3a://` for `s3://`, and `file:/` for `file:///`. */
  canonical(path: string): string;
}
