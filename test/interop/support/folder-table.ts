import { readdirSync } from "node:fs";
import { join } from "node:path";
import { decodeAvroFile } from "../../../src/tables/avro/container.js";
import { folderFiles } from "../../../src/tables/files/folder-files.js";
import { relocatedFiles } from "../../../src/tables/files/relocated-files.js";
import { manifestsOf, type OpenTable, openTable } from "../../../src/tables/open-table.js";

/** The newest version of the table in a folder, which may have been moved. Its files all lie below `root`. */
export async function openFolderTable(folder: string, root = folder): Promise<OpenTable> {
  const names = readdirSync(join(folder, "metadata")).filter((name) => name.endsWith(".metadata.json"));
  const newest = names.sort((a, b) => a.localeCompare(b, "en", { numeric: true })).at(-1)!;
  const table = await openTable(folderFiles(root), join(folder, "metadata", newest));
  return { ...table, files: relocatedFiles(table.files, table.metadata.location, folder) };
}

/** Of the table's first manifest. */
export async function avroCodecOf({ files, metadata }: OpenTable): Promise<string | undefined> {
  const path = (await manifestsOf(files, metadata.snapshots[0]!))[0]!.manifest_path;
  return decodeAvroFile(path, await files.read(path)).metadata["avro.codec"];
}
