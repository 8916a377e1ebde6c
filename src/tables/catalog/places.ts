import type { FileSystem } from "../files/file-system.js";

/** Where tables may lie. */
export interface Places {
  /** Reaches all of them, and nothing else. */
  readonly files: FileSystem;
  /** For a table whose maker names no location. Files can be written below it at once. */
  newLocation(tableId: string): Promise<string>;
  /** Called once a dropped table's files are deleted, for whatever `newLocation` made beside them. */
  release(location: string): Promise<void>;
  /** Refuses, as "invalid", a location outside the allowed stores or among Serac's own data. */
  check(location: string): Promise<void>;
  /** Whether it lies neither in the store nor in a bucket of our own S3 API. */
  isOutside(location: string): boolean;
  /** The canonical path to which a location leads, once its symbolic links are followed. */
  follow(location: string): Promise<string>;
}
