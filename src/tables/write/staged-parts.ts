// An append that outgrows one request comes in parts. Each is a manifest of data files that no snapshot lists yet.
import { hasCode, quote, refuse, SeracError } from "../../base/errors.js";
import { idsIn, newId } from "../../base/ids.js";
import { EntryStatus } from "../manifest.js";
import { entriesOf, manifestsOf, type OpenTable } from "../open-table.js";
import type { TableMetadata } from "../table-metadata.js";
import type { TableFile } from "./table-file.js";
import { folderOf, type WriteTarget } from "./target.js";
import { buildManifest } from "./write-manifest.js";

export function pathOfPart(metadata: TableMetadata, part: string): string {
  if (idsIn(part)[0] !== part) refuse(`${quote(part)} is not the name of a part`);
  return `${folderOf(metadata, "metadata")}/${part}-part.avro`;
}

/** `written` are of one spec, and at least one. Returns the part's name. */
export async function writePart(target: WriteTarget, written: readonly TableFile[]): Promise<string> {
  const entries = written.map(({ file }) => ({
    status: EntryStatus.added,
    snapshot_id: -1n,
    sequence_number: 0,
    file_sequence_number: 0,
    data_file: file,
  }));
  const part = newId(target.runtime);
  await target.files.write(pathOfPart(target.metadata, part), buildManifest(target, written[0]!.specId, entries).bytes);
  return part;
}

export async function readPart({ files, metadata }: OpenTable, part: string): Promise<TableFile[]> {
  const path = pathOfPart(metadata, part);
  try {
    // As a snapshot of version 1 names its manifests, without a list.
    const unlisted = { "snapshot-id": -1n, "sequence-number": 0, "timestamp-ms": 0, "manifest-list": "", summary: {} };
    const manifest = (await manifestsOf(files, { ...unlisted, manifests: [path] }))[0]!;
    const entries = await entriesOf(files, manifest);
    return entries.map(({ data_file: file }) => ({ specId: manifest.partition_spec_id, file }));
  } catch (error) {
    if (!hasCode(error, "corrupt") || (await files.stat(path))) throw error;
    throw new SeracError("not_found", `the table has no part ${quote(part)}: it was appended already, or has expired`);
  }
}
