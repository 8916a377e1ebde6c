// The one bucket of the suite's own MinIO, and the only credentials that any client is given.
import { readdirSync, readFileSync } from "node:fs";
import { devNull } from "node:os";
import { join, relative } from "node:path";
import pLimit from "p-limit";
import { S3Store } from "../../dist/storage/s3-store.js";

export const BUCKET = "bench";
const PARALLEL_UPLOADS = 4;

/** With these set, no client looks elsewhere for credentials or a region. */
export const AWS_ENVIRONMENT = {
  AWS_ACCESS_KEY_ID: "test",
  AWS_SECRET_ACCESS_KEY: "testtest",
  AWS_REGION: "us-east-1",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
};

export function storeAt(endpoint: string, prefix: string): S3Store {
  const {
    AWS_ACCESS_KEY_ID: accessKeyId,
    AWS_SECRET_ACCESS_KEY: secretAccessKey,
    AWS_REGION: region,
  } = AWS_ENVIRONMENT;
  return new S3Store({ bucket: BUCKET, prefix, endpoint, region, credentials: { accessKeyId, secretAccessKey } });
}

export function filesIn(folder: string): string[] {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
}

/** Both engines build and are tuned in a folder, and are then copied. A folder store percent-encodes its keys. */
export async function upload(folder: string, endpoint: string, prefix: string): Promise<void> {
  const store = storeAt(endpoint, prefix);
  const keyOf = (path: string): string => decodeURIComponent(relative(folder, path));
  const files = filesIn(folder).filter((path) => !keyOf(path).startsWith("."));
  await pLimit(PARALLEL_UPLOADS)
    .map(files, (path) => store.put(keyOf(path), readFileSync(path)))
    .finally(() => store.close());
}
