import { SeracError, messageOf } from "../base/errors.js";
import { creationTimeOf, idsIn, newId } from "../base/ids.js";
import { type Runtime, backOff } from "../base/runtime.js";
import type { PutOutcome, Store } from "./store.js";

const PREFIX = "probe/";
const MAX_ATTEMPTS = 3;
/** No probe takes this long, so an older object was left by a node that died. */
const ABANDONED_AFTER_MS = 60 * 60_000;
const MAX_SWEPT = 16;

type Doubt = Extract<PutOutcome, { outcome: "unknown" }>;

/**
 * Proves that a store enforces both write conditions, in five round trips. Throws "unsupported" if it does not: on
 * such a store, two writers would overwrite each other's acknowledged data. Each call works on a key of its own.
 */
export async function probeStore(store: Store, runtime: Runtime): Promise<void> {
  const [proof, sweep] = await Promise.allSettled([prove(store, runtime), removeAbandoned(store, runtime)]);
  if (proof.status === "rejected") throw proof.reason;
  if (sweep.status === "rejected") throw sweep.reason;
}

async function prove(store: Store, runtime: Runtime): Promise<void> {
  for (let attempt = 0; ; attempt++) {
    const key = PREFIX + newId(runtime);
    const doubt = await tryConditions(store, key).catch(async (error: unknown) => {
      await store.delete(key).catch(() => {});
      throw error;
    });
    await store.delete(key);
    if (!doubt) return;
    if (attempt + 1 >= MAX_ATTEMPTS) {
      throw new SeracError("unavailable", `cannot check the store ${store.url}: ${messageOf(doubt.cause)}`, {
        cause: doubt.cause,
      });
    }
    await backOff(runtime, attempt);
  }
}

/** Returns the write that went unanswered, if one did. If-Match on a missing key is not tried: MinIO lets it pass. */
async function tryConditions(store: Store, key: string): Promise<Doubt | undefined> {
  const unfit = (fault: string): SeracError =>
    new SeracError(
      "unsupported",
      `the store ${store.url} ${fault}, so it cannot keep concurrent writes safe; use a server that enforces If-None-Match and If-Match on PUT`,
    );

  const created = await store.putIf(key, Buffer.from("created"), { ifAbsent: true });
  if (created.outcome === "unknown") return created;
  if (created.outcome === "refused") throw unfit("refused to create a new object under If-None-Match");

  const expected = Buffer.from("replaced");
  const replaced = await store.putIf(key, expected, { ifMatch: created.etag });
  if (replaced.outcome === "unknown") return replaced;
  if (replaced.outcome === "refused") throw unfit("refused If-Match with the current ETag");

  const [duplicate, stale] = await Promise.all([
    store.putIf(key, Buffer.from("duplicate"), { ifAbsent: true }),
    store.putIf(key, Buffer.from("stale"), { ifMatch: created.etag }),
  ]);
  if (duplicate.outcome === "written") throw unfit("ignores If-None-Match");
  if (stale.outcome === "written") throw unfit("ignores If-Match");
  if (duplicate.outcome === "unknown") return duplicate;
  if (stale.outcome === "unknown") return stale;

  const stored = await store.get(key);
  if (!stored || !expected.equals(stored.bytes)) throw unfit("did not return the last write that it accepted");
  if (stored.etag !== replaced.etag) throw unfit("gives an object one ETag when it is written and another when read");
  return undefined;
}

/** Also shows that listing is allowed, without which S3 answers a missing key with 403. */
async function removeAbandoned(store: Store, { clock }: Runtime): Promise<void> {
  const { objects } = await store.list(PREFIX, { limit: MAX_SWEPT });
  const abandoned = objects.filter(({ key }) =>
    idsIn(key).some((id) => key === PREFIX + id && clock.now() - creationTimeOf(id) > ABANDONED_AFTER_MS),
  );
  await Promise.all(abandoned.map(({ key }) => store.delete(key)));
}
