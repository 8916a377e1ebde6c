import { createHash } from "node:crypto";
import type { StoredObject } from "./store.js";

/** As on S3, equal bytes have equal ETags. Inode numbers and file times repeat too soon to serve. */
export function etagOf(bytes: Uint8Array): string {
  return createHash("sha256").update(bytes).digest("hex").slice(0, 32);
}

/** Hashes on demand: most readers of a large object never ask for its ETag. */
export function wholeObject(bytes: Uint8Array): StoredObject {
  let etag: string | undefined;
  return {
    bytes,
    get etag() {
      return (etag ??= etagOf(bytes));
    },
  };
}
