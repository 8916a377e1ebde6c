import { corrupt } from "../../base/errors.js";
import type { FileSystem } from "../files/file-system.js";

/** Where a Delta table lies. `folder` has no trailing slash. */
export interface DeltaFolder {
  readonly files: FileSystem;
  readonly folder: string;
}

export const LOG_FOLDER = "_delta_log";

export function logPath({ folder }: DeltaFolder, name: string): string {
  return `${folder}/${LOG_FOLDER}/${name}`;
}

export function padVersion(version: number): string {
  return String(version).padStart(20, "0");
}

export function commitPath(table: DeltaFolder, version: number): string {
  return logPath(table, `${padVersion(version)}.json`);
}

const ABSOLUTE = /^(?:[a-z][a-z0-9+.-]*:)?\//i;

/** The log names a file by a URI, which is percent-encoded, and absolute or else relative to `base`. */
export function resolveUri({ files, folder }: DeltaFolder, uri: string, base = folder): string {
  let path: string;
  try {
    path = decodeURIComponent(uri);
  } catch (error) {
    throw corrupt(`${folder}/${LOG_FOLDER}`, `names the file ${JSON.stringify(uri)}, which is no valid URI`, error);
  }
  return ABSOLUTE.test(uri) ? files.canonical(path) : `${base}/${path.replace(/^(?:\.\/)+/, "")}`;
}
