// A view's content comes after its address does, so the browser alone would not find the reader's place on Back.

let wantedY: number | undefined;

/** For a link that replaces what the reader is in the middle of. */
export function startAtTop(): void {
  document.querySelector("main")?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** Before an entry of the history is left. */
export function rememberPlace(): void {
  wantedY = undefined;
  history.replaceState(scrollY, "");
}

/** Goes there as soon as the page is long enough, unless the reader has moved first. */
export function restorePlaces(): void {
  addEventListener("popstate", ({ state }) => (wantedY = typeof state === "number" ? state : undefined));
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, () => (wantedY = undefined));
  new ResizeObserver(() => {
    if (wantedY !== undefined) scrollTo(0, wantedY);
  }).observe(document.body);
}
