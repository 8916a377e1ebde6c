// A listing shows only what its caller may read.
import pLimit from "p-limit";
import type { TableName } from "../../tables/catalog/names.js";
import type { IndexName } from "../../vectors/root.js";
import type { Permit } from "./permit.js";

interface Page<Item> {
  readonly items: Item[];
  readonly next?: string;
}

interface PageRequest {
  readonly after?: string;
  readonly limit: number;
}

export interface Listing<Item> {
  read(page: PageRequest): Promise<Page<Item>>;
  /** The `after` with which a page begins behind this item. */
  positionOf(item: Item): string;
  shows(item: Item): Promise<boolean>;
}

const PARALLEL_DECISIONS = 16;
const LOOK_AHEAD = 100;

/** A full page, unless it is the last. Its `next` is of an item that it shows, so it tells nothing of the others. */
export async function shownPage<Item>(permit: Permit, listing: Listing<Item>, page: PageRequest): Promise<Page<Item>> {
  let found = await listing.read(page);
  if (permit.allowsAll) return found;
  const items = await shownOf(found.items, listing.shows);
  while (items.length <= page.limit && found.next !== undefined) {
    found = await listing.read({ after: found.next, limit: LOOK_AHEAD });
    items.push(...(await shownOf(found.items, listing.shows)));
  }
  const hasMore = items.splice(page.limit).length > 0;
  return { items, next: hasMore ? listing.positionOf(items.at(-1)!) : undefined };
}

export async function shownOf<Item>(items: readonly Item[], shows: (item: Item) => Promise<boolean>): Promise<Item[]> {
  const isShown = await pLimit(PARALLEL_DECISIONS).map(items, shows);
  return items.filter((_, i) => isShown[i]);
}

export function showsBucket(permit: Permit, bucket: string): Promise<boolean> {
  return permit.allows({ action: "s3:ListBucket", bucket });
}

/** A right on one index shows its bucket, in which the index can then be found. */
export function showsVectorBucket(permit: Permit, bucket: string): Promise<boolean> {
  const listing = { action: "s3vectors:ListIndexes", bucket, extent: "some" } as const;
  return permit.shows({ action: "s3vectors:GetVectorBucket", bucket }, listing);
}

export function showsIndex(permit: Permit, { bucket, index }: IndexName): Promise<boolean> {
  return permit.shows({ action: "s3vectors:GetIndex", bucket, index }, { action: "s3vectors:ListIndexes", bucket });
}

export function showsTableBucket(permit: Permit, bucket: string): Promise<boolean> {
  return permit.shows({ action: "s3tables:GetTableBucket", bucket }, { action: "s3tables:ListTables", bucket });
}

export function showsTable(permit: Permit, table: TableName): Promise<boolean> {
  const { bucket } = table;
  return permit.shows({ action: "s3tables:GetTable", bucket, table }, { action: "s3tables:ListTables", bucket });
}
