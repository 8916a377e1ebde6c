import { stat } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { SeracError, quote } from "../base/errors.js";
import { systemRuntime } from "../base/runtime.js";
import { LocalStore } from "./local-store.js";
import { MemoryStore } from "./memory-store.js";
import { probeKey } from "./probe.js";
import { S3Store, type S3StoreOptions } from "./s3-store.js";
import type { Store } from "./store.js";

const CHOICES = "give a folder, file:///folder, s3://bucket/prefix or memory://";

export interface OpenStoreOptions {
  /** For an S3 server other than AWS. */
  readonly endpoint?: string;
  readonly region?: string;
  /** By default the AWS SDK finds them. */
  readonly credentials?: S3StoreOptions["credentials"];
  /** Only for a store on S3. */
  readonly encryption?: S3StoreOptions["encryption"];
}

/** Makes no request and writes nothing: `probeStore` finds out whether the store works. */
export async function openStore(location: string, options: OpenStoreOptions = {}): Promise<Store> {
  const [, scheme, rest = ""] = /^([a-z][a-z0-9+.-]*):\/\/(.*)$/is.exec(location) ?? [];
  if (options.encryption && scheme?.toLowerCase() !== "s3") {
    const advice = "encrypt the disk that holds it, and leave out --s3-encryption";
    throw new SeracError(
      "invalid",
      `the store ${quote(location)} is not on S3, and Serac encrypts nothing itself; ${advice}`,
    );
  }
  switch (scheme?.toLowerCase()) {
    case undefined:
      return openFolder(location);
    case "file":
      return openFolder(folderOf(location));
    case "memory":
      return new MemoryStore();
    case "s3": {
      const [bucket = "", ...prefix] = rest.split("/");
      return new S3Store({ ...options, bucket, prefix: prefix.join("/"), proofKey: probeKey(systemRuntime) });
    }
    default:
      throw new SeracError("unsupported", `the store ${quote(location)} has an unknown scheme; ${CHOICES}`);
  }
}

async function openFolder(folder: string): Promise<Store> {
  if (folder === "") throw new SeracError("invalid", `the store's location is empty; ${CHOICES}`);
  if ((await stat(folder).catch(() => undefined))?.isDirectory() === false) {
    throw new SeracError("invalid", `the store ${quote(folder)} is a file; ${CHOICES}`);
  }
  return new LocalStore(folder);
}

function folderOf(location: string): string {
  try {
    // A folder has no query and no fragment, so these characters belong to its name, as does a lone percent sign.
    return fileURLToPath(location.replace(/[?#]|%(?![0-9a-f]{2})/gi, encodeURIComponent));
  } catch (cause) {
    throw new SeracError("invalid", `the store ${quote(location)} is no folder of this machine; ${CHOICES}`, { cause });
  }
}
