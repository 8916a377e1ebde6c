import { KEYS_KEY } from "../../access/key-file.js";
import { quote, refuse, SeracError } from "../../base/errors.js";
import { decodeFrame } from "../../storage/log/frame.js";
import { replaceDamaged } from "../../storage/replace-damaged.js";
import { decodeRoot } from "../../storage/root-pointer.js";
import { refuseNonStore } from "../../storage/store-marker.js";
import { BUCKETS_PREFIX, LINKS_PREFIX } from "../../vectors/layout.js";
import { inLanes } from "./in-lanes.js";
import { type Entry, readWhole } from "./manifest.js";
import { patiently } from "./patient-store.js";
import { drain, piecesOfCopy, PieceWriter } from "./pieces.js";
import type { RestoreContext } from "./restore-context.js";

const LOG_ENTRY = /^(vectors\/data\/[^/]+|.*\/ledger)\/log\/\d+\.log$/;

/** These roots name no files, so an earlier state of one is whole. */
const standsAlone = (key: string): boolean => key === KEYS_KEY || key.startsWith(BUCKETS_PREFIX);

/** Puts some objects back into the store that they came from, which may be in use. A name is a key, or a path in the store. */
export async function restoreObjects(
  context: RestoreContext,
  names: readonly string[],
  { dryRun, onWarning: warn }: { readonly dryRun?: boolean; readonly onWarning?: (message: string) => void },
): Promise<void> {
  const { manifest, backup, store, place, parallel } = context;
  if (store.url !== manifest.source)
    refuse(
      `the backup is of ${quote(manifest.source)}, and single objects go back only there, not to ${quote(store.url)}`,
    );
  await refuseNonStore(store);
  const entries = [...new Set(names.map((name) => entryNamed(context, name)))];
  const writer = new PieceWriter(store);
  const putBack = async (entry: Entry): Promise<boolean> => {
    const { key } = entry;
    const check = standsAlone(key) ? decodeRoot : LOG_ENTRY.test(key) && decodeFrame;
    if (dryRun) await drain(piecesOfCopy(place, entry));
    else if (!check) await writer.put(key, piecesOfCopy(place, entry));
    else {
      // Such a key may have other bytes by now: a later state, or the blank that a purge left.
      const outcome = await replaceDamaged(store, key, await readWhole(backup, key), check);
      if (outcome === "unknown") throw new SeracError("unknown_outcome", `the store did not confirm "${key}"`);
      if (outcome === "written" && standsAlone(key))
        warn?.(`"${key}" is now as it was at the backup; repeat the revocations and other changes made since`);
      return outcome === "written";
    }
    return true;
  };
  await inLanes(entries, parallel, async (entry) => {
    if (await patiently(context, () => putBack(entry))) context.done(entry.key);
    else warn?.(`"${entry.key}" is sound, and was left as it is`);
  });
}

function entryNamed({ entries, store }: RestoreContext, name: string): Entry {
  const key = name.startsWith(`${store.url}/`) ? name.slice(store.url.length + 1) : name;
  const entry = entries.get(key);
  if (!entry) {
    throw new SeracError(
      "not_found",
      `the backup has no object "${key}"; it may be newer than the backup. Give a key as "serac verify" names it`,
    );
  }
  if ((entry.revision !== undefined && !standsAlone(key)) || key.startsWith(LINKS_PREFIX))
    refuse(`"${key}" is a root, and an earlier state of it may name files that are gone; restore the whole backup`);
  return entry;
}
