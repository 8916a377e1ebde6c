// A table that a command reads for its user. No server is asked, so the allowed locations do not apply.
import { stat } from "node:fs/promises";
import { resolve } from "node:path";
import { KIB } from "../../../base/bytes.js";
import { unless } from "../../../base/errors.js";
import { VERSION_NAME } from "../../../ingest/table-folders.js";
import type { FileSystem } from "../../../tables/files/file-system.js";
import { folderFiles } from "../../../tables/files/folder-files.js";
import { canonicalPath, FILE_SCHEME, splitS3Path } from "../../../tables/files/paths.js";
import { routedFiles } from "../../../tables/files/routed-files.js";
import { s3Files } from "../../../tables/files/s3-files.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import type { LakehouseOptions } from "../context.js";
import { baseNameOf } from "./metadata-file.js";
import { findTableIn, type LocatedTable, metadataFileAt } from "./table-at.js";

export interface UserTable {
  readonly table: PinnedTable;
  close(): Promise<void>;
}

const HEAD_BYTES = 4 * KIB;
/** Every writer puts one of these first. */
const METADATA_START = /^\s*\{\s*"(?:format-version|table-uuid|location)"\s*:/;

/** The current snapshot of the table at a local or `s3://` path. Undefined if something else is there, or nothing. */
export async function openUserTable(path: string, s3: LakehouseOptions["s3"]): Promise<UserTable | undefined> {
  const [local, remote] = [folderFiles("/"), s3Files(s3)];
  const files = routedFiles((file) => (splitS3Path(file) ? remote : local));
  let table: PinnedTable | undefined;
  try {
    table = await (
      await locate(files, canonicalPath(/^(?:s3[an]?|file):\//i.test(path) ? path : resolve(path)))
    )?.pin();
    return table && { table, close: () => remote.close() };
  } finally {
    if (!table) await remote.close();
  }
}

async function locate(files: FileSystem, path: string): Promise<LocatedTable | undefined> {
  if (VERSION_NAME.test(baseNameOf(path))) return metadataFileAt(files, path);
  if (path.endsWith(".json")) {
    const head = await files.read(path, { offset: 0, length: HEAD_BYTES }).catch(unless("corrupt"));
    const text = new TextDecoder().decode(head);
    if (METADATA_START.test(text) && /"(?:format-version|table-uuid)"\s*:/.test(text))
      return metadataFileAt(files, path);
  }
  if (!path.startsWith(FILE_SCHEME)) return splitS3Path(path) && findTableIn(files, path);
  const found = await stat(path.slice(FILE_SCHEME.length)).catch(() => undefined);
  return found?.isDirectory() ? findTableIn(files, path) : undefined;
}
