// The address bar is the state of every view, so each can be shared, and Back undoes a step.
import { useMemo } from "preact/hooks";
import { Shared, useShared } from "../loading/shared.js";
import { CONSOLE_PATH } from "./links.js";
import { rememberPlace } from "./scrolling.js";

export interface Address {
  /** Below the console's own. */
  readonly path: readonly string[];
  readonly params: URLSearchParams;
}

const current = new Shared(location.href);

export function navigate(link: string, { keepsScroll = false } = {}): void {
  const url = new URL(link, location.href);
  if (url.href === location.href) return;
  rememberPlace();
  if (url.pathname !== location.pathname && !keepsScroll) scrollTo(0, 0);
  history.pushState(null, "", url);
  current.set(url.href);
}

export function useAddress(): Address {
  const href = useShared(current);
  return useMemo(() => {
    const { pathname, searchParams } = new URL(href);
    const segments = pathname.slice(CONSOLE_PATH.length).split("/");
    return { path: segments.filter((each) => each !== "").map(decodeURIComponent), params: searchParams };
  }, [href]);
}

/** Plain links lead from view to view with no page load, and can still be opened in a new tab. */
export function followLinksInPlace(): void {
  addEventListener("popstate", () => current.set(location.href));
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const isModified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!link || isModified || !link.getAttribute("href")?.startsWith(CONSOLE_PATH)) return;
    event.preventDefault();
    navigate(link.href, { keepsScroll: link.closest(".tabs") !== null });
  });
}
