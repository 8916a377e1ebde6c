import { parquetReadObjects } from "hyparquet";
import type { Store } from "../../../src/storage/store.js";
import { decodeAvroFile } from "../../../src/tables/avro/container.js";
import { decompress } from "fzstd";
import { objectsOf } from "./test-backup.js";

const compressors = { ZSTD: (bytes: Uint8Array) => decompress(bytes) };

/** The keys of the metadata, manifests and delete files in which a text occurs, once they are decoded. */
export async function icebergFilesNaming(store: Store, text: string) {
  const keys: string[] = [];
  for (const [key, bytes] of await objectsOf(store)) {
    let decoded: unknown = key.endsWith(".metadata.json") ? Buffer.from(bytes).toString() : "";
    if (key.endsWith(".avro")) decoded = decodeAvroFile(key, bytes).records;
    if (key.endsWith(".parquet"))
      decoded = await parquetReadObjects({ file: Uint8Array.from(bytes).buffer, compressors });
    const json = JSON.stringify(decoded, (_, value) =>
      typeof value === "bigint" ? 0 : value?.type === "Buffer" ? Buffer.from(value.data).toString() : value,
    );
    if (json.includes(text)) keys.push(key);
  }
  return keys;
}
