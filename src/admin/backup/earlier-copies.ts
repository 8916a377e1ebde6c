// What a backup's place has from earlier runs.
import { hasCode, messageOf, unless } from "../../base/errors.js";
import { TABLE_ROOTS_PREFIX } from "../../objects/layout.js";
import { listAll, type Store } from "../../storage/store.js";
import { inLanes } from "./in-lanes.js";
import {
  COPIES_PREFIX,
  copyKey,
  decodeEntries,
  type Entry,
  journalPrefix,
  readEntries,
  readManifest,
  readWhole,
} from "./manifest.js";
import { drain, piecesOfCopy } from "./pieces.js";

export interface EarlierCopies {
  /** By the object's key: those of the last complete backup, and of the runs that were interrupted since. */
  readonly known: Map<string, Entry>;
  /** The revision of each root in the last complete backup. */
  readonly revisions: ReadonlyMap<string, number>;
}

export interface Scrutiny {
  /** Reads each copy, and not only its size. */
  readonly recheck?: boolean;
  readonly parallel: number;
  warn(message: string): void;
}

/** `latest` is the number of the last complete backup. What is missing or damaged is left out, to be copied again. */
export async function findEarlierCopies(place: Store, latest: number, scrutiny: Scrutiny): Promise<EarlierCopies> {
  const known = latest === 0 ? new Map<string, Entry>() : await entriesOfBackup(place, latest, scrutiny);
  const revisions = new Map<string, number>();
  for (const { key, revision } of known.values()) {
    // A hidden bucket's root goes with its table.
    if (revision !== undefined && !key.startsWith(TABLE_ROOTS_PREFIX)) revisions.set(key, revision);
  }
  for await (const { key } of listAll(place, journalPrefix(latest + 1))) {
    const entries = await readWhole(place, key)
      .then((bytes) => decodeEntries(key, bytes))
      .catch(unless("corrupt"));
    for (const entry of entries ?? []) known.set(entry.key, entry);
  }

  const unseen = new Map(Array.from(known.values(), (entry) => [entry.copy, entry]));
  for await (const { key, size } of listAll(place, COPIES_PREFIX)) {
    const entry = unseen.get(key.slice(key.lastIndexOf("/") + 1));
    if (entry?.size === size && copyKey(entry) === key) unseen.delete(entry.copy);
  }
  const lost = [...unseen.values()];
  await inLanes(scrutiny.recheck ? known.values() : [], scrutiny.parallel, async (entry) => {
    const isSound = await drain(piecesOfCopy(place, entry)).then(() => true, unless("corrupt"));
    if (!isSound && !unseen.has(entry.copy)) lost.push(entry);
  });
  for (const { key } of lost) known.delete(key);
  if (lost.length > 0)
    scrutiny.warn(`${lost.length} of the backup's copies were missing or damaged, such as that of "${lost[0]!.key}"`);
  return { known, revisions };
}

async function entriesOfBackup(place: Store, number: number, { warn }: Scrutiny): Promise<Map<string, Entry>> {
  try {
    return await readEntries(place, await readManifest(place, number));
  } catch (error) {
    if (!hasCode(error, "corrupt")) throw error;
    warn(`the last backup is damaged, so everything is copied again: ${messageOf(error)}`);
    return new Map();
  }
}
