// The object that lists one snapshot's segments: a TableState as checked JSON.
import { corrupt } from "../../base/errors.js";
import { decodeCheckedJson, encodeCheckedJson } from "../../storage/checked-json.js";
import type { Store } from "../../storage/store.js";
import type { TableState } from "../root.js";

const FORMAT_VERSION = 1;

/** Graphs and delete summaries are left out: cleanup keeps them for the present alone. */
export function writeTableState(
  store: Pick<Store, "put">,
  key: string,
  { columns, seenFields, segments }: TableState,
): Promise<void> {
  const bare = segments.map((segment) => ({ ...segment, graph: undefined, deleteSummary: undefined }));
  return store.put(key, encodeCheckedJson(key, FORMAT_VERSION, { columns, seenFields, segments: bare }));
}

export async function readTableState(store: Store, key: string): Promise<TableState> {
  const stored = await store.get(key);
  if (!stored) throw corrupt(key, "is missing");
  return decodeCheckedJson(key, FORMAT_VERSION, stored.bytes);
}
