import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { type Load, useLoad } from "./use-load.js";

export interface More {
  readonly exists: boolean;
  readonly isLoading: boolean;
  readonly error?: unknown;
  load(): void;
}

export interface Pages<Page> {
  readonly first: Load<Page>;
  /** The first, and those that were added to it. */
  readonly all: readonly Page[];
  readonly more: More;
}

interface Later<Page> {
  /** The first page that they follow. */
  readonly first?: Page;
  readonly pages: readonly Page[];
  readonly isLoading?: boolean;
  readonly error?: unknown;
}

/** A list that grows by a page at a time, and begins anew when an input changes. */
export function usePages<Page>(
  load: (before: Page | undefined, signal: AbortSignal) => Promise<Page>,
  hasMore: (page: Page) => boolean,
  inputs: readonly unknown[],
): Pages<Page> {
  const first = useLoad((signal) => load(undefined, signal), inputs);
  const [added, setAdded] = useState<Later<Page>>({ pages: [] });
  const controller = useMemo(() => new AbortController(), [first.value]);
  useLayoutEffect(() => () => controller.abort(), [controller]);

  const { pages, isLoading = false, error }: Later<Page> = added.first === first.value ? added : { pages: [] };
  const all = first.value === undefined ? [] : [first.value, ...pages];
  const last = all.at(-1);
  const update = (change: Partial<Later<Page>>): void => {
    if (!controller.signal.aborted) setAdded({ first: first.value, pages, ...change });
  };
  const loadMore = (): void => {
    if (isLoading || first.isLoading) return;
    update({ isLoading: true });
    load(last, controller.signal).then(
      (page) => update({ pages: [...pages, page] }),
      (error: unknown) => update({ error }),
    );
  };
  return { first, all, more: { exists: last !== undefined && hasMore(last), isLoading, error, load: loadMore } };
}
