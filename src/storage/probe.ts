import { allEnded } from "../base/all-ended.js";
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

/** If its object is left behind, a later probe removes it. */
export const probeKey = (runtime: Runtime): string => PREFIX + newId(runtime);

/**
 * Proves that a store enforces both write conditions, in three round trips. Throws "unsupported" if it does not: on
 * such a store, two writers would overwrite each other's acknowledged data. Each call works on keys of its own.
 */
export async function probeStore(store: Store, runtime: Runtime): Promise<void> {
  await allEnded([prove(store, runtime), removeAbandoned(store, runtime), proveDeleting(store, runtime)]);
}

async function prove(store: Store, runtime: Runtime): Promise<void> {
  for (let attempt = 0; ; attempt++) {
    const keys = [PREFIX + newId(runtime), PREFIX + newId(runtime)] as const;
    // What this misses, a later probe removes.
    const tidy = (): Promise<unknown> => Promise.allSettled(keys.map((key) => store.delete(key)));
    const doubt = await tryConditions(store, ...keys).catch(async (error: unknown) => {
      await tidy();
      throw error;
    });
    const tidied = tidy();
    // A remote store is not waited for here, but when it is closed.
    if (doubt || store.localPath) await tidied;
    if (!doubt) return;
    if (attempt + 1 >= MAX_ATTEMPTS) {
      throw new SeracError("unavailable", `cannot check the store ${store.url}: ${messageOf(doubt.cause)}`, {
        cause: doubt.cause,
      });
    }
    await backOff(runtime, attempt);
  }
}

/**
 * One object must withstand two writes while the other gives way to one. Returns the write that went unanswered, if one
 * did. If-Match on a missing key is not tried: MinIO lets it pass.
 */
async function tryConditions(store: Store, keptKey: string, replacedKey: string): Promise<Doubt | undefined> {
  const unfit = (fault: string): SeracError =>
    new SeracError(
      "unsupported",
      `the store ${store.url} ${fault}, so it cannot keep concurrent writes safe; use a server that enforces If-None-Match and If-Match on PUT`,
    );

  const [kept, created] = await allEnded([
    store.putIf(keptKey, Buffer.from("kept"), { ifAbsent: true }),
    store.putIf(replacedKey, Buffer.from("created"), { ifAbsent: true }),
  ]);
  if (kept.outcome === "unknown") return kept;
  if (created.outcome === "unknown") return created;
  if (kept.outcome === "refused" || created.outcome === "refused")
    throw unfit("refused to create a new object under If-None-Match");

  const [duplicate, mismatched, replaced] = await allEnded([
    store.putIf(keptKey, Buffer.from("duplicate"), { ifAbsent: true }),
    store.putIf(keptKey, Buffer.from("mismatched"), { ifMatch: created.etag }),
    store.putIf(replacedKey, Buffer.from("replaced"), { ifMatch: created.etag }),
  ]);
  if (duplicate.outcome === "written") throw unfit("ignores If-None-Match");
  if (mismatched.outcome === "written") throw unfit("ignores If-Match");
  if (replaced.outcome === "refused") throw unfit("refused If-Match with the current ETag");
  if (duplicate.outcome === "unknown") return duplicate;
  if (mismatched.outcome === "unknown") return mismatched;
  if (replaced.outcome === "unknown") return replaced;

  if (replaced.etag === created.etag) throw unfit("keeps an object's ETag when the object changes");

  const readBack = async (key: string, text: string, etag: string): Promise<void> => {
    const stored = await store.get(key);
    if (!stored || !Buffer.from(text).equals(stored.bytes))
      throw unfit("did not return the last write that it accepted");
    if (stored.etag !== etag) throw unfit("gives an object one ETag when it is written and another when read");
  };
  await allEnded([readBack(keptKey, "kept", kept.etag), readBack(replacedKey, "replaced", replaced.etag)]);
  return undefined;
}

/** Credentials that may not delete are refused now, and not by the first cleanup. */
function proveDeleting(store: Store, runtime: Runtime): Promise<void> {
  return store.delete(PREFIX + newId(runtime));
}

/** Also shows that listing is allowed, without which S3 answers a missing key with 403. */
async function removeAbandoned(store: Store, { clock }: Runtime): Promise<void> {
  const { objects } = await store.list(PREFIX, { limit: MAX_SWEPT });
  const abandoned = objects.filter(({ key }) =>
    idsIn(key).some((id) => key === PREFIX + id && clock.now() - creationTimeOf(id) > ABANDONED_AFTER_MS),
  );
  await Promise.all(abandoned.map(({ key }) => store.delete(key)));
}
