// An append that outgrows one request comes in parts. Each is a manifest of data files that no snapshot lists yet.
import { hasCode, quote, refuse, SeracError } from "../../base/errors.js";
import { idsIn, newId } from "../../base/ids.js";
import { parseJson } from "../../base/json.js";
import { decodeAvroFile } from "../avro/container.js";
import { encodeManifest, EntryStatus } from "../manifest.js";
import { ManifestContent } from "../manifest-list.js";
import { schemaShape } from "../metadata-shapes.js";
import { entriesOf, manifestsOf, type OpenTable } from "../open-table.js";
import { parseShape } from "../shape.js";
import { boundSpecOf, currentSchema, type TableMetadata } from "../table-metadata.js";
import { type TableFile, withBuffers } from "./table-file.js";
import { folderOf, type WriteTarget } from "./target.js";

export interface StagedPart {
  readonly files: readonly TableFile[];
  /** The table with the schema that it had when the part was staged. */
  readonly writtenFor: TableMetadata;
}

/** It has the table's UUID, since another table may come to the same location. */
export function pathOfPart(metadata: TableMetadata, part: string): string {
  if (idsIn(part)[0] !== part) refuse(`${quote(part)} is not the name of a part`);
  return `${folderOf(metadata, "metadata")}/${part}-${metadata["table-uuid"]}-part.avro`;
}

/** `written` are of one spec, and at least one. Returns the part's name. */
export async function writePart(
  { files, metadata, runtime }: WriteTarget,
  written: readonly TableFile[],
): Promise<string> {
  const entries = written.map(({ file }) => ({
    status: EntryStatus.added,
    snapshot_id: -1n,
    sequence_number: 0,
    file_sequence_number: 0,
    data_file: withBuffers(file),
  }));
  const part = newId(runtime);
  const path = pathOfPart(metadata, part);
  const spec = boundSpecOf(metadata, written[0]!.specId);
  const header = { schema: currentSchema(metadata), spec, content: ManifestContent.data };
  await files.write(path, encodeManifest(header, entries, runtime.random, path));
  return part;
}

export async function readPart({ files, metadata }: OpenTable, part: string): Promise<StagedPart> {
  const path = pathOfPart(metadata, part);
  try {
    const bytes = await files.read(path);
    const atHand = { ...files, read: async () => bytes };
    // As a snapshot of version 1 names its manifests, without a list.
    const unlisted = { "snapshot-id": -1n, "sequence-number": 0, "timestamp-ms": 0, "manifest-list": "", summary: {} };
    const manifest = (await manifestsOf(atHand, { ...unlisted, manifests: [path] }))[0]!;
    const entries = await entriesOf(atHand, manifest);
    return {
      files: entries.map(({ data_file: file }) => ({ specId: manifest.partition_spec_id, file })),
      writtenFor: withSchemaOf(path, bytes, metadata),
    };
  } catch (error) {
    if (!hasCode(error, "corrupt") || (await files.stat(path))) throw error;
    throw new SeracError("not_found", `the table has no part ${quote(part)}: it was appended already, or has expired`);
  }
}

function withSchemaOf(path: string, manifest: Uint8Array, metadata: TableMetadata): TableMetadata {
  const schema = parseShape(path, schemaShape, parseJson(decodeAvroFile(path, manifest).metadata.schema ?? "null"));
  // The table may have removed that schema, and given its id to another.
  const id = -1;
  return { ...metadata, schemas: [{ ...schema, "schema-id": id }, ...metadata.schemas], "current-schema-id": id };
}
