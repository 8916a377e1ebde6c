// Manifests and delete files never change, so what they decode to can be kept. Manifest lists and data files are not
// kept: once a purge or an expiry has deleted them, no plan is made and no row is read.
import { LRUCache } from "lru-cache";
import { MIB } from "../../base/bytes.js";
import type { FileReader } from "./iceberg-task.js";

const BUDGET_BYTES = 192 * MIB;

const decoded = new LRUCache<string, object>({ maxSize: BUDGET_BYTES });
const underWay = new Map<string, Promise<object>>();
const readerIds = new WeakMap<FileReader, number>();
let readerCount = 0;

/** `name` tells the file and all else that `decode` depends on. What one reader may reach, another may not. */
export async function decodeOnce<T extends object>(
  files: FileReader,
  name: string,
  decode: () => Promise<T>,
  bytesOf: (value: T) => number,
): Promise<T> {
  if (!readerIds.has(files)) readerIds.set(files, readerCount++);
  const key = `${readerIds.get(files)} ${name}`;
  // Each kind of value has names of its own.
  const known = (decoded.get(key) ?? underWay.get(key)) as T | Promise<T> | undefined;
  if (known) return known;
  const pending = decode();
  underWay.set(key, pending);
  try {
    const value = await pending;
    decoded.set(key, value, { size: Math.ceil(bytesOf(value)) + 2 * key.length });
    return value;
  } finally {
    underWay.delete(key);
  }
}
