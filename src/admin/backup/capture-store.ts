// The order of a backup: the indexes, with their links and the buckets that feed them; the vector buckets and the keys;
// and the catalog, which is then not behind any link.
import { KEYS_KEY } from "../../access/key-file.js";
import { SeracError } from "../../base/errors.js";
import { listRootKeys } from "../../storage/witness.js";
import { LEDGER_KEYS } from "../../tables/catalog/layout.js";
import { BUCKETS_PREFIX, ROOT_SUFFIX } from "../../vectors/layout.js";
import { type Capture, type Captured, inRounds } from "./capture.js";
import { captureCatalog } from "./capture-catalog.js";
import type { Copier } from "./copier.js";
import { inLanes } from "./in-lanes.js";
import type { Manifest } from "./manifest.js";
import { readRoot, wasMade } from "./roots.js";
import { StoreGroups } from "./store-groups.js";

const MAX_PASSES = 100;

export interface StoreCapture extends Pick<Manifest, "requeued" | "notCopied"> {
  readonly captures: readonly Capture[];
}

export async function captureStore(copier: Copier): Promise<StoreCapture> {
  const { source } = copier.context;
  const groups = await StoreGroups.find(copier);
  const hiddenBuckets = await groups.ledgers.names("tables");
  const recapture = (buckets: readonly string[]): Promise<Capture[]> => groups.recapture(buckets);
  let catalog: Awaited<ReturnType<typeof captureCatalog>> | "none" | undefined;
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    if (await groups.captureNew()) catalog = undefined;
    const small = await inRounds(copier, "the vector buckets and the keys", captureSmallRoots);
    if (!(await groups.isSettled(small))) continue;
    if (!catalog) {
      const exists = await wasMade(source, LEDGER_KEYS.rootKey);
      catalog = exists ? await captureCatalog(copier, { hiddenBuckets, recapture }) : "none";
      if (groups.hasRecaptured) continue;
    }
    const [parts, tables] = [groups.current(), catalog === "none" ? [] : [catalog]];
    const all: Captured<unknown>[] = [...parts, small, ...tables];
    return {
      captures: all.map(({ capture }) => capture),
      requeued: parts.flatMap(({ result }) => result?.requeued ?? []),
      notCopied: [
        tables.flatMap(({ result = [] }) => result),
        parts.flatMap(({ result }) => result?.notCopied ?? []),
      ].flat(),
    };
  }
  throw new SeracError("unavailable", "buckets keep joining indexes, or being deleted, faster than they can be copied");
}

/** Gives the keys of the vector buckets that exist. */
async function captureSmallRoots(capture: Capture): Promise<Set<string>> {
  const { source, runtime, parallel } = capture.context;
  const existing = new Set<string>();
  await inLanes(listRootKeys(source, BUCKETS_PREFIX), parallel, (key) =>
    capture.attempt(async () => {
      const root = key.endsWith(ROOT_SUFFIX) && (await readRoot<{ state: string }>(source, runtime, key));
      if (!root) return;
      if (root.value.state !== "deleted") existing.add(key);
      await capture.keepRoot(root);
    }),
  );
  await capture.attempt(async () => {
    const keys = await readRoot(source, runtime, KEYS_KEY);
    if (keys) await capture.keepRoot(keys);
  });
  return existing;
}
