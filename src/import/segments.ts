// Going through the segments of a source's listing.
import pLimit from "p-limit";
import { type Page, type Place, SEGMENTS } from "./source.js";
import { Refusal } from "./source-connection.js";

/** Tokens that expire sooner than a segment can be read would otherwise be tried for ever. */
const MAX_RESTARTS = 3;

/** The first failure stops the others, and is thrown once they have ended. */
export async function eachSegment(
  parallel: number,
  signal: AbortSignal,
  work: (segment: number, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const failed = new AbortController();
  const segments = Array.from({ length: SEGMENTS }, (_, segment) => segment);
  await pLimit(parallel).map(segments, async (segment) => {
    const either = AbortSignal.any([signal, failed.signal]);
    if (!either.aborted) await work(segment, either).catch((error: unknown) => failed.abort(error));
  });
  signal.throwIfAborted();
  failed.signal.throwIfAborted();
}

/** A segment's pages from a place on. If the source refuses a token, they begin again with the first. */
export async function* pagesFrom<Item>(
  { segment, token }: Place,
  read: (place: Place) => Promise<Page<Item>>,
  notify: (message: string) => void,
): AsyncGenerator<Page<Item> & { readonly isFirst: boolean }> {
  for (let restarts = 0; ;) {
    const page = await read({ segment, token }).catch((error: unknown) => {
      if (!(error instanceof Refusal) || token === undefined || ++restarts > MAX_RESTARTS) throw error;
      notify(`The source refused a page's token, so segment ${segment + 1} of ${SEGMENTS} is read from its beginning.`);
    });
    if (page) yield { ...page, isFirst: token === undefined };
    if (page && page.nextToken === undefined) return;
    token = page?.nextToken;
  }
}
