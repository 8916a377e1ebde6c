// Where everything lies in the store. No key is also the folder of another, which some stores cannot list.
//
//     objects/buckets/<bucket>.json                           the root of the name's ledger, never deleted
//     objects/data/<bucket>/ledger/                           its log and runs
//     objects/data/<bucket>/bodies/<hh>/<hash of key>-<uuid>  an object, a part, or what is kept with a version
//
// The buckets of tables lie apart, in the same form, so that nothing which goes through users' buckets pays for them.

import { createHash } from "node:crypto";
import type { LedgerKeys } from "../storage/ledger/ledger-follower.js";
import { isTableBucket } from "./table-buckets.js";

const OBJECTS_PREFIX = "objects/";
const TABLE_FILES_PREFIX = "tables/files/";
export const ROOTS_PREFIX = `${OBJECTS_PREFIX}buckets/`;
export const TABLE_ROOTS_PREFIX = `${TABLE_FILES_PREFIX}buckets/`;
export const ROOT_SUFFIX = ".json";

const homeOf = (bucket: string): string => (isTableBucket(bucket) ? TABLE_FILES_PREFIX : OBJECTS_PREFIX);

export const rootKey = (bucket: string): string => `${homeOf(bucket)}buckets/${bucket}${ROOT_SUFFIX}`;
export const dataPrefix = (bucket: string): string => `${homeOf(bucket)}data/${bucket}/`;
export const ledgerPrefix = (bucket: string): string => `${dataPrefix(bucket)}ledger/`;
export const ledgerKeysOf = (bucket: string): LedgerKeys => ({
  rootKey: rootKey(bucket),
  dataPrefix: ledgerPrefix(bucket),
  isRemovable: isTableBucket(bucket),
});
export const bodiesPrefix = (bucket: string): string => `${dataPrefix(bucket)}bodies/`;

/** How the name of every body of a key begins. */
export function bodyStem(key: string): string {
  const hash = createHash("sha256").update(key).digest("hex");
  return `${hash.slice(0, 2)}/${hash.slice(2, 32)}-`;
}

/** A body's name is its place under `bodiesPrefix`. */
export const bodyName = (key: string, bodyId: string): string => `${bodyStem(key)}${bodyId}`;
export const bodyKey = (bucket: string, name: string): string => `${bodiesPrefix(bucket)}${name}`;
