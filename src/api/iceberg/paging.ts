import { quote, refuse } from "../../base/errors.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { decodePageToken, encodePageToken } from "../../tables/catalog/pages.js";
import type { Page, PageRequest } from "../../tables/catalog/requests.js";
import type { Call } from "./call.js";

const MAX_PAGE_SIZE = 1000;

/** Gives names in order, from the one after `afterName`. */
export type NameSource = (page: PageRequest, afterName: string | undefined) => Promise<Page<string>>;

/** One page of the sources' names. A client that does not ask for pages gets them all. */
export async function listNames(
  call: Call,
  sources: readonly NameSource[],
): Promise<{ names: string[]; "next-page-token": string | null }> {
  const [token, size] = [call.parameter("pageToken"), call.parameter("pageSize")];
  if (size !== undefined && !/^0*[1-9]\d*$/.test(size))
    refuse(`pageSize is ${quote(size)}; give a whole number from 1`);
  const limit = Math.min(Number(size ?? MAX_PAGE_SIZE), MAX_PAGE_SIZE);
  const names: string[] = [];
  let after = token || undefined;
  do {
    const page = await mergedPage(sources, { after, limit });
    names.push(...page.items);
    after = page.next;
  } while (after !== undefined && token === undefined);
  return { names, "next-page-token": after ?? null };
}

async function mergedPage(sources: readonly NameSource[], page: PageRequest): Promise<Page<string>> {
  const afterName = page.after === undefined ? undefined : decodePageToken(page.after);
  const pages = await Promise.all(sources.map((source) => source(page, afterName)));
  const names = [...new Set(pages.flatMap(({ items }) => items))].sort(compareUtf8);
  const items = names.slice(0, page.limit);
  const last = items.at(-1);
  const hasMore = names.length > items.length || pages.some(({ next }) => next !== undefined);
  return { items, next: hasMore && last !== undefined ? encodePageToken(last) : undefined };
}
