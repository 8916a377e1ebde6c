import { MIB } from "../../base/bytes.js";
import { quote, refuse, SeracError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import type { Runtime } from "../../base/runtime.js";
import type { FileSystem } from "../files/file-system.js";
import { type Codec, CODECS } from "../parquet/file-builder.js";
import { FORMAT_VERSION, type TableMetadata } from "../table-metadata.js";

/** All that writing a table's files takes. It holds no catalog, so it can be made in a worker thread. */
export interface WriteTarget {
  readonly files: Pick<FileSystem, "write">;
  readonly metadata: TableMetadata;
  readonly runtime: Runtime;
}

const DEFAULT_FILE_BYTES = 128 * MIB;

/** Refuses a table whose data files and manifests Serac cannot write. */
export function checkWritable(metadata: TableMetadata): void {
  const version = metadata["format-version"];
  if (version !== FORMAT_VERSION) {
    const wayOut =
      version === 1
        ? 'upgrade it by setting the property "format-version" to "2"'
        : "write to it with an engine that keeps row lineage, such as Spark";
    throw new SeracError(
      "unsupported",
      `the table has Iceberg format version ${version}, and Serac writes rows to version 2 only; ${wayOut}`,
    );
  }
  if (metadata.properties["encryption.key-id"] !== undefined) {
    throw new SeracError("unsupported", "the table is encrypted, and Serac cannot write encrypted files");
  }
}

/** A new path for a data or delete file. Its partition is in the manifest alone, so no user's text is in a path. */
export function newDataPath({ metadata, runtime }: WriteTarget, suffix: string): string {
  return `${folderOf(metadata, "data")}/${newId(runtime)}${suffix}`;
}

export function newMetadataPath({ metadata, runtime }: WriteTarget, prefix: string, suffix: string): string {
  return `${folderOf(metadata, "metadata")}/${prefix}${newId(runtime)}${suffix}`;
}

export function folderOf({ location, properties }: TableMetadata, kind: "data" | "metadata"): string {
  const trim = (path: string): string => path.replace(/(?<!\/)\/+$/, "");
  return trim(properties[`write.${kind}.path`] ?? `${trim(location)}/${kind}`);
}

/** Any codec gives the same rows, so one that Serac lacks gives way to the default. */
export function codecOf({ properties }: TableMetadata): Codec {
  const wanted = properties["write.parquet.compression-codec"]?.toLowerCase();
  return CODECS.find((codec) => codec === wanted) ?? "zstd";
}

export function targetFileBytesOf({ properties }: Pick<TableMetadata, "properties">): number {
  const text = properties["write.target-file-size-bytes"];
  if (text === undefined) return DEFAULT_FILE_BYTES;
  if (!/^[1-9]\d*$/.test(text)) {
    refuse(`the property "write.target-file-size-bytes" is ${quote(text)}; set it to a whole number of bytes`);
  }
  return Number(text);
}
