// What a backup's place holds. No object is ever overwritten, so no run can harm an earlier one's backup.
//
//     not-a-store.json              the marker, with the URL of the store
//     copies/<hh>/<id>              the bytes of one object of the store
//     pages/<id>.json               entries: each an object's key, size, SHA-256 and copy
//     manifests/<number>.json       a complete backup, which names its pages. It is written last; the highest counts
//     journal/<number>/<id>.json    entries that the runs towards that number have copied so far
import { hash } from "node:crypto";
import { z } from "zod";
import { corrupt } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import type { Runtime } from "../../base/runtime.js";
import { decodeCheckedJson, encodeCheckedJson } from "../../storage/checked-json.js";
import { keyProblem } from "../../storage/keys.js";
import { listAll, type Store } from "../../storage/store.js";
import { parseShape } from "../../tables/shape.js";

const FORMAT_VERSION = 1;
const ENTRIES_PER_PAGE = 10_000;
const NUMBER_DIGITS = 10;

export const COPIES_PREFIX = "copies/";
export const JOURNAL_PREFIX = "journal/";
export const MANIFESTS_PREFIX = "manifests/";
export const PAGES_PREFIX = "pages/";

const keyShape = z.string().refine((key) => !keyProblem(key), "is no key");
const entryShape = z.object({
  key: keyShape,
  size: z.number(),
  sha256: z.string(),
  /** The id of the copy. */
  copy: z.uuid(),
  /** Of a root that is never deleted. */
  revision: z.number().optional(),
});
const manifestShape = z.object({
  id: z.string(),
  /** The URL of the store. */
  source: z.string(),
  /** It has every write that was acknowledged before this time. */
  begunAtMs: z.number(),
  endedAtMs: z.number(),
  objects: z.number(),
  bytes: z.number(),
  pages: z.array(z.object({ key: keyShape, sha256: z.string() })),
  /** The keys whose chunks may be older than their bucket's records say. */
  requeued: z.array(z.object({ bucket: z.string(), keys: z.array(z.string()) })),
  notCopied: z.array(z.object({ name: z.string(), location: z.string() })),
  /** What was wrong with the files that the operator chose to do without. */
  damage: z.array(z.string()),
});

/** One object of the store, in a backup. */
export type Entry = Readonly<z.output<typeof entryShape>>;
export type Manifest = z.output<typeof manifestShape>;
/** A table whose files lie outside the store. */
export type OutsideTable = Manifest["notCopied"][number];

const padded = (number: number): string => String(number).padStart(NUMBER_DIGITS, "0");

export const copyKey = ({ copy }: Pick<Entry, "copy">): string => `${COPIES_PREFIX}${copy.slice(-2)}/${copy}`;
export const manifestKey = (number: number): string => `${MANIFESTS_PREFIX}${padded(number)}.json`;
export const journalPrefix = (number: number): string => `${JOURNAL_PREFIX}${padded(number)}/`;
export const sha256Of = (bytes: Uint8Array): string => hash("sha256", bytes);

export function encodePart(key: string, part: Manifest | readonly Entry[]): Uint8Array {
  return encodeCheckedJson(key, FORMAT_VERSION, part);
}

export function decodeEntries(key: string, bytes: Uint8Array): Entry[] {
  return parseShape(key, z.array(entryShape), decodeCheckedJson(key, FORMAT_VERSION, bytes));
}

/** 0 if there is no complete backup. */
export async function latestNumber(place: Store): Promise<number> {
  let latest = 0;
  for await (const { key } of listAll(place, MANIFESTS_PREFIX)) {
    const number = Number.parseInt(key.slice(MANIFESTS_PREFIX.length), 10);
    if (key === manifestKey(number)) latest = Math.max(latest, number);
  }
  return latest;
}

export async function readManifest(place: Store, number: number): Promise<Manifest> {
  const key = manifestKey(number);
  return parseShape(key, manifestShape, decodeCheckedJson(key, FORMAT_VERSION, await readWhole(place, key)));
}

/** By the object's key. */
export async function readEntries(place: Store, { pages }: Manifest): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  for (const { key, sha256 } of pages) {
    const bytes = await readWhole(place, key);
    const page = decodeEntries(key, bytes);
    if (sha256Of(bytes) !== sha256) throw corrupt(key, "is not the page that the manifest names");
    for (const entry of page) entries.set(entry.key, entry);
  }
  return entries;
}

export async function writePages(place: Store, runtime: Runtime, all: readonly Entry[]): Promise<Manifest["pages"]> {
  const pages: Manifest["pages"] = [];
  for (let first = 0; first < all.length; first += ENTRIES_PER_PAGE) {
    const key = `${PAGES_PREFIX}${newId(runtime)}.json`;
    const bytes = encodePart(key, all.slice(first, first + ENTRIES_PER_PAGE));
    await place.put(key, bytes);
    pages.push({ key, sha256: sha256Of(bytes) });
  }
  return pages;
}

export async function readWhole(store: Store, key: string): Promise<Uint8Array> {
  const stored = await store.get(key);
  if (!stored) throw corrupt(key, "is missing");
  return stored.bytes;
}
