import { KEYS_KEY } from "../../access/key-file.js";
import { hasCode, messageOf, quote, refuse, SeracError } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import { type Runtime, systemRuntime } from "../../base/runtime.js";
import { ROOTS_PREFIX } from "../../objects/layout.js";
import { probeStore } from "../../storage/probe.js";
import { placeMarker, readMarker, refuseNonStore } from "../../storage/store-marker.js";
import { listAll, type Store } from "../../storage/store.js";
import { TABLES_PREFIX } from "../../tables/catalog/layout.js";
import { BUCKETS_PREFIX } from "../../vectors/layout.js";
import type { Damage } from "./capture.js";
import { captureStore } from "./capture-store.js";
import { Copier, type CopierContext, type Progress } from "./copier.js";
import { findEarlierCopies } from "./earlier-copies.js";
import { inLanes } from "./in-lanes.js";
import {
  COPIES_PREFIX,
  copyKey,
  encodePart,
  type Entry,
  JOURNAL_PREFIX,
  journalPrefix,
  latestNumber,
  type Manifest,
  manifestKey,
  MANIFESTS_PREFIX,
  type OutsideTable,
  PAGES_PREFIX,
  writePages,
} from "./manifest.js";
import { patientStore, patiently } from "./patient-store.js";
import { anythingIn, refuseWithin } from "./places.js";
import { readRoot } from "./roots.js";

export const DEFAULT_PARALLEL = 16;
const NAMED_DAMAGE = 10;

export interface TransferOptions {
  readonly store: Store;
  /** Where the backup lies. */
  readonly place: Store;
  /** How many objects are copied at once. */
  readonly parallel?: number;
  readonly signal?: AbortSignal;
  readonly runtime?: Runtime;
  readonly onWarning?: (message: string) => void;
}

export interface BackupOptions extends TransferOptions {
  /** Reads the copies that are there already, and takes the damaged ones again. */
  readonly recheck?: boolean;
  /** Does without the damaged files of which the backup has no good copy. */
  readonly skipDamaged?: boolean;
  readonly onProgress?: (copied: Progress) => void;
}

export interface BackupSummary {
  readonly id: string;
  /** The URL of the store that it was taken from. */
  readonly source: string;
  /** It has every write that was acknowledged before this time. */
  readonly begunAt: string;
  readonly objects: number;
  readonly bytes: number;
  readonly notCopied: readonly OutsideTable[];
  readonly damage: readonly string[];
}

export function summaryOf({ id, source, begunAtMs, objects, bytes, notCopied, damage }: Manifest): BackupSummary {
  return { id, source, begunAt: new Date(begunAtMs).toISOString(), objects, bytes, notCopied, damage };
}

/** Only reads the store, and needs nothing of its servers. After a failure, the same call goes on from there. */
export async function backUp(options: BackupOptions): Promise<BackupSummary & { copied: Progress }> {
  const { runtime = systemRuntime, parallel = DEFAULT_PARALLEL, signal, onWarning: warn = () => {} } = options;
  const patience = { runtime, signal };
  const [source, place] = [patientStore(options.store, patience), patientStore(options.place, patience)];
  const context = { ...patience, source, place, parallel, onProgress: options.onProgress };
  const begunAtMs = runtime.clock.now();
  await preparePlace(context);

  const latest = await latestNumber(place);
  const { known, revisions } = await findEarlierCopies(place, latest, { recheck: options.recheck, parallel, warn });
  await checkSameStore(context, revisions);
  const copier = new Copier(context, latest + 1, known);
  // Past the signal, since this is what an interrupted run leaves for the next.
  const save = (): Promise<void> => copier.saveJournal(options.place).catch(() => {});
  const { captures, requeued, notCopied } = await captureStore(copier).finally(save);

  const damage = captures.flatMap(({ failures }) => [...failures.values()]);
  if (damage.some(({ isLeaf }) => !isLeaf || !options.skipDamaged)) throw damageError(damage, latest);
  const entries = captures.flatMap((capture) => [...capture.entries.values()]);
  const manifest: Manifest = {
    id: newId(runtime),
    source: source.url,
    begunAtMs,
    endedAtMs: runtime.clock.now(),
    objects: entries.length,
    bytes: entries.reduce((sum, { size }) => sum + size, 0),
    pages: await writePages(place, runtime, entries),
    requeued,
    notCopied,
    damage: damage.map(({ error }) => error.message),
  };
  const unneeded = await findUnneeded(place, manifest, entries, latest + 1);
  await commit(context, manifest, latest + 1);
  try {
    // The old manifest goes first, so that none names a copy that is gone.
    for (const keys of unneeded) await inLanes(keys, parallel, (key) => place.delete(key));
  } catch (error) {
    warn(`the backup is complete, but the next one must delete what it no longer needs: ${messageOf(error)}`);
  }
  return { ...summaryOf(manifest), copied: copier.copied };
}

async function preparePlace({ source, place, runtime }: CopierContext): Promise<void> {
  await refuseNonStore(source);
  const prefixes = [BUCKETS_PREFIX, ROOTS_PREFIX, TABLES_PREFIX, KEYS_KEY];
  const pages = await Promise.all(prefixes.map((prefix) => source.list(prefix, { limit: 1 })));
  if (pages.every(({ objects }) => objects.length === 0))
    throw new SeracError("not_found", `there is no Serac data in ${quote(source.url)}; give the store with --store`);

  let marker = await readMarker(place);
  if (!marker) {
    const found = await anythingIn(place);
    if (found !== undefined)
      refuse(`${quote(place.url)} is no backup, and holds ${quote(found)}; give an empty place, or an earlier backup`);
    await refuseWithin(place, source, runtime);
    await probeStore(place, runtime);
    marker = await placeMarker(place, { kind: "backup", of: source.url });
  }
  if (marker.kind !== "backup") await refuseNonStore(place);
  else if (marker.of !== source.url)
    refuse(`${quote(place.url)} is a backup of ${quote(marker.of)}; give each store a place of its own`);
}

/** A root is never deleted and never goes back. So a store that was emptied and begun again cannot replace its own backup. */
function checkSameStore(context: CopierContext, revisions: ReadonlyMap<string, number>): Promise<void> {
  const { source, place, runtime, parallel } = context;
  return inLanes(revisions, parallel, async ([key, revision]) => {
    // A damaged root is reported with the rest of the damage.
    const root = await readRoot(source, runtime, key).catch((error: unknown) => {
      if (hasCode(error, "corrupt")) return { revision };
      throw error;
    });
    if (root && root.revision >= revision) return;
    throw new SeracError(
      "conflict",
      `the store ${root ? "has an older state of" : "lacks"} "${key}", which the backup in ${quote(place.url)} has, so it is damaged or another store; that backup is unchanged. Restore it, or back up to a new place`,
    );
  });
}

function damageError(damage: readonly Damage[], latest: number): SeracError {
  const named = damage.slice(0, NAMED_DAMAGE).map(({ error }) => error.message);
  if (damage.length > NAMED_DAMAGE) named.push(`and ${damage.length - NAMED_DAMAGE} more`);
  const outcome = latest > 0 ? "the last complete backup stays" : "the backup is not complete";
  const otherwise = damage.every(({ isLeaf }) => isLeaf) ? ", or give --skip-damaged to do without those files" : "";
  return new SeracError(
    "corrupt",
    `the store is damaged, so ${outcome}: ${named.join("; ")}. Run "serac verify --repair"${otherwise}`,
    { objectKey: damage[0]!.error.objectKey },
  );
}

/** It is listed before the commit. A run that begins after the commit builds on the new manifest alone, and so needs none of it. */
async function findUnneeded(place: Store, { pages }: Manifest, entries: Entry[], number: number): Promise<string[][]> {
  const needed = new Set([...entries.map(copyKey), ...pages.map(({ key }) => key)]);
  const isLater = (key: string): boolean =>
    key.startsWith(MANIFESTS_PREFIX) ? key >= manifestKey(number) : key.startsWith(journalPrefix(number + 1));
  const unneeded: string[][] = [];
  for (const prefix of [MANIFESTS_PREFIX, JOURNAL_PREFIX, PAGES_PREFIX, COPIES_PREFIX]) {
    const keys: string[] = [];
    for await (const { key } of listAll(place, prefix)) if (!needed.has(key) && !isLater(key)) keys.push(key);
    unneeded.push(keys);
  }
  return unneeded;
}

/** Of the runs that built on one backup, only the first to end counts: it may have deleted the others' copies. */
async function commit(context: CopierContext, manifest: Manifest, number: number): Promise<void> {
  const { place } = context;
  const key = manifestKey(number);
  const bytes = encodePart(key, manifest);
  const isOwn = await patiently(context, async () => {
    if ((await place.putIf(key, bytes, { ifAbsent: true })).outcome === "written") return true;
    const stored = await place.get(key);
    if (!stored) throw new SeracError("unknown_outcome", `${quote(place.url)} did not confirm the manifest`);
    return Buffer.compare(stored.bytes, bytes) === 0;
  });
  if (isOwn && (await latestNumber(place)) === number) return;
  if (isOwn) await place.delete(key);
  throw new SeracError("conflict", `another backup into ${quote(place.url)} ended meanwhile, and that one counts`);
}
