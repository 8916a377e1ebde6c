// A place that holds a backup, or a restore that has not ended, says so in one object, and is not opened as a store.
import { quote, SeracError } from "../base/errors.js";
import { decodeCheckedJson, encodeCheckedJson } from "./checked-json.js";
import type { Store } from "./store.js";

export type Marker =
  | { readonly kind: "backup"; /** The URL of its store. */ readonly of: string }
  | { readonly kind: "restore"; readonly backupId: string; /** The URL of the backup. */ readonly from: string };

export const MARKER_KEY = "not-a-store.json";
const FORMAT_VERSION = 1;

export async function readMarker(store: Store): Promise<Marker | undefined> {
  const stored = await store.get(MARKER_KEY);
  return stored && decodeCheckedJson<Marker>(MARKER_KEY, FORMAT_VERSION, stored.bytes);
}

/** Gives the marker that is there afterwards, which is another's if that came first. */
export async function placeMarker(store: Store, marker: Marker): Promise<Marker> {
  await store.putIf(MARKER_KEY, encodeCheckedJson(MARKER_KEY, FORMAT_VERSION, marker), { ifAbsent: true });
  const placed = await readMarker(store);
  if (!placed) throw new SeracError("unavailable", `${quote(store.url)} did not confirm a write; try again`);
  return placed;
}

export async function refuseNonStore(store: Store): Promise<void> {
  const marker = await readMarker(store);
  if (!marker) return;
  const problem =
    marker.kind === "backup"
      ? `is a backup, not a store; make a store from it with "serac restore"`
      : `is a restore of ${quote(marker.from)} that has not ended; run "serac restore" again to finish it`;
  throw new SeracError("conflict", `${quote(store.url)} ${problem}`);
}
