// Deletes the bodies that nothing needs. claims.ts says why that is safe.

import pLimit from "p-limit";
import { creationTimeOf, idsIn } from "../base/ids.js";
import type { Ledger } from "../storage/ledger/ledger.js";
import type { Store } from "../storage/store.js";
import { CLAIMS, GARBAGE, type Garbage, advanceCutoff, sweepTimeOf, windowOf } from "./claims.js";
import type { ObjectContext } from "./context.js";
import { bodiesPrefix, bodyKey } from "./layout.js";
import { MAX_STREAMING_MS } from "./limits.js";
import { dueTimeOf, passOf, setPass } from "./schedule.js";

const BODIES_PER_BATCH = 1000;
const PARALLEL_DELETES = 16;
/** Under steady overwrites, garbage is collected this many times in the period that it stays for. */
const COLLECTIONS_PER_RETENTION = 16;

export interface StoredBody {
  readonly name: string;
  readonly begunAtMs: number;
}

/** One page of the bodies whose names begin with `stem`. `next` is set if more follow. */
export async function listBodies(
  store: Store,
  bucket: string,
  { stem = "", after }: { stem?: string; after?: string },
): Promise<{ bodies: StoredBody[]; next?: string }> {
  const prefix = bodiesPrefix(bucket);
  const page = await store.list(prefix + stem, { after: after ? prefix + after : undefined, limit: BODIES_PER_BATCH });
  const names = page.objects.map(({ key }) => key.slice(prefix.length));
  const bodies = names.flatMap((name) =>
    idsIn(name)
      .slice(-1)
      .map((id) => ({ name, begunAtMs: creationTimeOf(id) })),
  );
  return { bodies, next: page.truncated ? names.at(-1) : undefined };
}

export async function deleteBodies(store: Store, bucket: string, bodies: readonly { name: string }[]): Promise<void> {
  await pLimit(PARALLEL_DELETES).map(bodies, ({ name }) => store.delete(bodyKey(bucket, name)));
}

/** One batch of the bodies that readers have had their time with. */
export async function collectGarbage(
  { store, runtime }: ObjectContext,
  bucket: string,
  ledger: Ledger,
  retentionMs: number,
): Promise<void> {
  const nowMs = runtime.clock.now();
  const ripeMs = nowMs - retentionMs;
  const batch = await ledger.read(async (records) => {
    const ripe = new Map<string, Garbage>();
    for await (const [key, garbage] of records.scan(GARBAGE, { after: (await passOf(records, "garbage")).after })) {
      if (garbage.sinceMs > ripeMs || ripe.set(key, garbage).size === BODIES_PER_BATCH) break;
    }
    return ripe;
  });
  await deleteBodies(store, bucket, [...batch.values()]);
  await ledger.transact(async (txn) => {
    // The mark on a body that was erased before its commit goes, and the cutoff refuses that commit from now on.
    await advanceCutoff(txn, nowMs);
    for (const [key, { name }] of batch) {
      txn.delete(GARBAGE, key);
      txn.delete(CLAIMS, name);
    }
    // The next batch goes on from here, and so passes no tombstone of this one. The last looks at all that is left.
    if (batch.size === BODIES_PER_BATCH) return setPass(txn, "garbage", { after: [...batch.keys()].at(-1) });
    let atMs: number | undefined;
    for await (const [, { sinceMs }] of txn.scan(GARBAGE)) {
      atMs = sinceMs <= ripeMs ? sinceMs : Math.max(sinceMs, ripeMs + retentionMs / COLLECTIONS_PER_RETENTION);
      break;
    }
    await setPass(txn, "garbage", { atMs });
  });
}

/** One page of the search for bodies whose writer crashed, or never learned that its commit had failed. */
export async function sweepOrphans({ store, runtime }: ObjectContext, bucket: string, ledger: Ledger): Promise<void> {
  const after = await ledger.transact(async (txn) => {
    const nowMs = runtime.clock.now();
    const pass = await passOf(txn, "orphans");
    if (pass.after !== undefined || dueTimeOf(pass) > nowMs) return pass.after;
    const { cutoffMs, endMs } = await advanceCutoff(txn, nowMs);
    const atMs = endMs < cutoffMs ? undefined : Math.max(sweepTimeOf(endMs), nowMs + MAX_STREAMING_MS);
    await setPass(txn, "orphans", { atMs, after: "" });
    return "";
  });
  if (after === undefined) return;

  const { bodies, next } = await listBodies(store, bucket, { after });
  const orphans = await ledger.read(async (records) => {
    const { cutoffMs } = await windowOf(records);
    const unclaimed: StoredBody[] = [];
    for (const body of bodies) {
      if (body.begunAtMs < cutoffMs && !(await records.get(CLAIMS, body.name))) unclaimed.push(body);
    }
    return unclaimed;
  });
  await deleteBodies(store, bucket, orphans);
  await ledger.transact(async (txn) => {
    const pass = await passOf(txn, "orphans");
    if (pass.after === after) await setPass(txn, "orphans", { ...pass, after: next });
  });
}
