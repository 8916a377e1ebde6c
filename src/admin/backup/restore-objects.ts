import { quote, refuse, SeracError } from "../../base/errors.js";
import { refuseNonStore } from "../../storage/store-marker.js";
import { LINKS_PREFIX } from "../../vectors/layout.js";
import { inLanes } from "./in-lanes.js";
import type { Entry } from "./manifest.js";
import { patiently } from "./patient-store.js";
import { drain, piecesOfCopy, PieceWriter } from "./pieces.js";
import type { RestoreContext } from "./restore-context.js";

/** Puts some objects back into the store that they came from, which may be in use. A name is a key, or a path in the store. */
export async function restoreObjects(context: RestoreContext, names: readonly string[], dryRun = false): Promise<void> {
  const { manifest, store, place, parallel } = context;
  if (store.url !== manifest.source)
    refuse(
      `the backup is of ${quote(manifest.source)}, and single objects go back only there, not to ${quote(store.url)}`,
    );
  await refuseNonStore(store);
  const entries = [...new Set(names.map((name) => entryNamed(context, name)))];
  const writer = new PieceWriter(store);
  await inLanes(entries, parallel, async (entry) => {
    const pieces = (): ReturnType<typeof piecesOfCopy> => piecesOfCopy(place, entry);
    await patiently(context, () => (dryRun ? drain(pieces()) : writer.put(entry.key, pieces())));
    context.done(entry.key);
  });
}

function entryNamed({ entries, store }: RestoreContext, name: string): Entry {
  const key = name.startsWith(`${store.url}/`) ? name.slice(store.url.length + 1) : name;
  const entry = entries.get(key);
  if (!entry)
    throw new SeracError("not_found", `the backup has no object "${key}"; give a key as "serac verify" names it`);
  if (entry.revision !== undefined || key.startsWith(LINKS_PREFIX))
    refuse(`"${key}" is a root, and an earlier state of it may name files that are gone; restore the whole backup`);
  return entry;
}
