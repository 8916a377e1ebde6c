import { MemoryStore } from "../../../src/storage/memory-store.js";
import { commitPath, type DeltaFolder } from "../../../src/tables/delta/paths.js";
import type { FileSystem } from "../../../src/tables/files/file-system.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";

export const column = (name: string, type: unknown, metadata: object = {}): object => ({
  name,
  type,
  nullable: true,
  metadata,
});

export function metaData(fields: object[], more: object = {}): object {
  const schemaString = JSON.stringify({ type: "struct", fields });
  return {
    metaData: {
      id: "t1",
      format: { provider: "parquet" },
      schemaString,
      partitionColumns: [],
      configuration: {},
      ...more,
    },
  };
}

export function protocol(...readerFeatures: string[]): object {
  return { protocol: { minReaderVersion: 3, minWriterVersion: 7, readerFeatures } };
}

export const add = (path: string, more: object = {}): object => ({
  add: { path, size: 1, partitionValues: {}, ...more },
});

/** A first commit, of a table with one column. */
export const CREATE = [protocol(), metaData([column("id", "long")])];

export function writeCommit(table: DeltaFolder, version: number, actions: object[]): Promise<void> {
  return table.files.write(
    commitPath(table, version),
    Buffer.from(actions.map((action) => JSON.stringify(action)).join("\n")),
  );
}

/** Notes each request as its method and the last part of its path. */
export function watchFiles(files: FileSystem, requests: string[]): FileSystem {
  const note = (method: string, path: string): void => void requests.push(`${method} ${path.split("/").at(-1)}`);
  return {
    ...files,
    read: (path, range) => (note("read", path), files.read(path, range)),
    stat: (path) => (note("stat", path), files.stat(path)),
    list: (folder, after) => (note("list", folder), files.list(folder, after)),
  };
}

/** A log in memory, with no data files. */
export async function writtenLog(...commits: object[][]): Promise<DeltaFolder & { requests: string[] }> {
  const store = new MemoryStore();
  const requests: string[] = [];
  const table = { files: watchFiles(storeFiles(store), requests), folder: `${store.url}/t`, requests };
  for (const [version, actions] of commits.entries()) await writeCommit(table, version, actions);
  return table;
}
