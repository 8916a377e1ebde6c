// Where everything lies in the store. No key is also the folder of another, which some stores cannot list.
//
//     objects/buckets/<bucket>.json                           the root of the name's ledger, never deleted
//     objects/data/<bucket>/ledger/                           its log and runs
//     objects/data/<bucket>/bodies/<hh>/<hash of key>-<uuid>  an object, a part, or what is kept with a version

import { createHash } from "node:crypto";

export const ROOTS_PREFIX = "objects/buckets/";
export const ROOT_SUFFIX = ".json";

export const rootKey = (bucket: string): string => `${ROOTS_PREFIX}${bucket}${ROOT_SUFFIX}`;
export const ledgerPrefix = (bucket: string): string => `objects/data/${bucket}/ledger/`;
export const bodiesPrefix = (bucket: string): string => `objects/data/${bucket}/bodies/`;

/** How the name of every body of a key begins. */
export function bodyStem(key: string): string {
  const hash = createHash("sha256").update(key).digest("hex");
  return `${hash.slice(0, 2)}/${hash.slice(2, 32)}-`;
}

/** A body's name is its place under `bodiesPrefix`. */
export const bodyName = (key: string, bodyId: string): string => `${bodyStem(key)}${bodyId}`;
export const bodyKey = (bucket: string, name: string): string => `${bodiesPrefix(bucket)}${name}`;
