import type { JSX } from "preact";
import type { More } from "../loading/use-pages.js";
import { changedLink } from "../routing/links.js";
import { startAtTop } from "../routing/scrolling.js";
import { Failure } from "./states.js";

export const PAGE_SIZE = 50;

/** Where the address says that a list begins. */
export function afterOf(params: URLSearchParams): string | undefined {
  return params.get("after") ?? undefined;
}

/** A page of a list that the server gives whole. */
export function pageOf<Item>(
  items: readonly Item[],
  after: string | undefined,
  size = PAGE_SIZE,
): { items: Item[]; next?: string } {
  const start = Math.max(0, Number(after) || 0);
  const end = start + size;
  return { items: items.slice(start, end), next: end < items.length ? String(end) : undefined };
}

/** One page takes the place of another, so a long list costs no more than a short one. Back leads to the one before. */
export function Pager({ after, next }: { readonly after?: string; readonly next?: string }): JSX.Element | null {
  if (after === undefined && next === undefined) return null;
  return (
    <nav class="pager" aria-label="Pages">
      {after !== undefined && (
        <a class="button" href={changedLink({ after: undefined })} onClick={startAtTop}>
          First page
        </a>
      )}
      {next !== undefined && (
        <a class="button" href={changedLink({ after: next })} onClick={startAtTop}>
          Next page
        </a>
      )}
    </nav>
  );
}

export function MoreButton({ more, label }: { readonly more: More; readonly label: string }): JSX.Element | null {
  if (!more.exists) return null;
  return (
    <>
      <Failure error={more.error} />
      <button type="button" class="more" aria-disabled={more.isLoading} onClick={more.load}>
        {more.isLoading ? "Loading…" : label}
      </button>
    </>
  );
}
