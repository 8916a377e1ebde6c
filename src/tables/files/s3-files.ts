import { quote, refuse } from "../../base/errors.js";
import { CountingStore } from "../../storage/counting-store.js";
import type { ConnectionOptions } from "../../storage/s3/connection.js";
import { S3Store } from "../../storage/s3-store.js";
import type { Store } from "../../storage/store.js";
import type { FileSystem } from "./file-system.js";
import { splitS3Path } from "./paths.js";
import { routedFiles } from "./routed-files.js";
import { storeFiles } from "./store-files.js";

export interface S3Files extends FileSystem {
  close(): Promise<void>;
}

/** Every bucket of one S3 server. It connects when it is first used. */
export function s3Files(options: ConnectionOptions = {}): S3Files {
  const buckets = new Map<string, { store: Store; files: FileSystem }>();
  const route = (path: string): FileSystem => {
    const { bucket } = splitS3Path(path) ?? refuse(`${quote(path)} does not begin with s3://`);
    if (!buckets.has(bucket)) {
      const store = new CountingStore(new S3Store({ ...options, bucket }));
      buckets.set(bucket, { store, files: storeFiles(store) });
    }
    return buckets.get(bucket)!.files;
  };
  return {
    ...routedFiles(route),
    close: async () => void (await Promise.all(Array.from(buckets.values(), ({ store }) => store.close()))),
  };
}
