import type { OperationName } from "../contract/endpoints.js";

/** The property of each reply that holds its items. */
export const PAGED = {
  query: "hits",
  scanTable: "rows",
  listIndexes: "indexes",
  listBuckets: "buckets",
  listObjects: "objects",
  listFailed: "objects",
  listSkipped: "objects",
} as const satisfies Partial<Record<OperationName, string>>;

export type PagedName = keyof typeof PAGED;

type Page = { readonly [Items in (typeof PAGED)[PagedName]]?: readonly unknown[] } & {
  readonly next?: string;
  readonly nextCursor?: string;
};

/** Asks for a page only when the one before is used up. An empty page is not the last if it names another. */
export async function* itemsOf(
  name: PagedName,
  pageAt: (place: { cursor?: string; after?: string }) => Promise<Page>,
): AsyncGenerator<unknown, void> {
  for (let place = {}; ;) {
    const page = await pageAt(place);
    yield* page[PAGED[name]] ?? [];
    if (page.nextCursor !== undefined) place = { cursor: page.nextCursor };
    else if (page.next !== undefined) place = { after: page.next };
    else return;
  }
}
