import { SeracError } from "../../../base/errors.js";
import type { FileSystem, ListedFile } from "../../../tables/files/file-system.js";
import { canonicalFolder, canonicalPath } from "../../../tables/files/paths.js";
import { relocatedFiles } from "../../../tables/files/relocated-files.js";
import { type OpenTable, openTable } from "../../../tables/open-table.js";

export const METADATA_FOLDER = "metadata";
export const METADATA_NAME = /\.metadata\.json(?:\.gz)?$/;

export interface MetadataVersion {
  readonly file: ListedFile;
  readonly table: OpenTable;
}

export const baseNameOf = (path: string): string => path.slice(path.lastIndexOf("/") + 1);
export const parentOf = (path: string): string => path.slice(0, path.lastIndexOf("/"));

export async function statMetadataFile(files: FileSystem, path: string): Promise<ListedFile> {
  const file = await files.stat(path);
  if (!file) throw new SeracError("not_found", `there is no metadata file "${path}"`);
  return file;
}

/** A table that was copied away from the location that it records is read where it lies now. */
export async function openMetadataFile(files: FileSystem, file: ListedFile): Promise<MetadataVersion> {
  const table = await openTable(files, file.path);
  const { location, properties } = table.metadata;
  const folder = parentOf(canonicalPath(file.path));
  const elsewhere = properties["write.metadata.path"];
  const isApart = elsewhere !== undefined && canonicalFolder(elsewhere) === folder;
  if (isApart || baseNameOf(folder) !== METADATA_FOLDER) return { file, table };
  return { file, table: { ...table, files: relocatedFiles(files, location, parentOf(folder)) } };
}
