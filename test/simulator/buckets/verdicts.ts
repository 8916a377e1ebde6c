// The checks that are made once a run is over.
import assert from "node:assert/strict";
import type { Engine } from "../../../src/engine/engine.js";
import { firstUnfinishedPurge } from "../../../src/engine/policies/purge.js";
import { exclusionOf } from "../../../src/engine/policies/rules.js";
import { bodiesPrefix, bodyKey, bodyName } from "../../../src/objects/layout.js";
import { readQueue, ticketsIn } from "../../../src/objects/work-queue.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { DROPPED_PREFIX } from "../../../src/vectors/layout.js";
import { findInStore } from "../../support/stored-content.js";
import { bucket, type History, isNameless, KEYS, rootsIn } from "./history.js";
import { getObject, queryIndex, tagOf } from "./reads.js";
import { INDEXES, type World } from "./world.js";

/** Each step of a key has a request of its own behind it, and each acknowledged request took effect while it ran. */
export function checkChanges({ history, changes }: World) {
  for (const key of KEYS) {
    const states = history.moments.map(({ keys: { [key]: state } }) => {
      const { object } = state;
      return object && { id: object.id, etag: object.etag, tag: tagOf(object) };
    });
    const own = changes.filter((change) => change.key === key && !change.isRefused);
    for (const [at, state] of states.entries()) {
      if (at === 0 || JSON.stringify(state) === JSON.stringify(states[at - 1])) continue;
      const hasCause = own.some(({ from, to = Infinity, explains }) => from < at && at <= to && explains(state));
      assert(hasCause, `${key} changed with no request under way to explain it`);
    }
    for (const change of own) {
      const { from, to, engine, explains } = change;
      if (to === undefined || states.slice(from, to + 1).some(explains)) continue;
      // The transactions of one node may share a log entry, which shows only the last.
      const isCovered = own.some(
        (other) => other !== change && other.engine === engine && other.from < to && from < (other.to ?? Infinity),
      );
      assert(isCovered, `an acknowledged change of ${key} is lost`);
    }
  }
}

/** At its answer, a purge has reached every file that was there when it began. In the end it has reached all. */
export async function checkPurges({ purges, copied, history, count }: World) {
  const all = new Set<string>();
  for (const { texts, begunAtMs, files } of purges) {
    const secrets = texts.filter((text) => !copied.has(text));
    for (const { where, kind } of await find(files, secrets.slice(-3))) {
      assert(
        files.get(where)!.atMs >= begunAtMs || history.strays.has(where),
        `purged text is left in ${where} (${kind}) at the answer`,
      );
      count(`purged text at the answer, in a later ${kind}`);
    }
    for (const secret of secrets) all.add(secret);
  }
  for (const { where, kind } of await find(history.files, [...all])) {
    assert(history.strays.has(where), `purged text is left in ${where} (${kind}) for good`);
    count("purged text in a stray file");
  }
}

async function find(files: History["files"], texts: readonly string[]) {
  const store = new MemoryStore();
  if (texts.length === 0) return [];
  for (const [key, { bytes }] of files) await store.put(key, bytes);
  const findings = [];
  for (const text of texts) findings.push(...(await findInStore(store, { text: /w\d+z is/.exec(text)![0] })));
  return findings;
}

/** The policy's index is what a fresh build would make, on this node, and the counts agree. */
export async function checkIndexed(engine: Engine, world: World) {
  const { policy, building, abandoned } = world.history.moments.at(-1)!.record;
  assert(policy && !building && abandoned.length === 0, "a rebuild is left unfinished");
  const counts = { pending: 0, indexed: 0, skipped: 0, failed: 0 };
  for (const index of INDEXES) await queryIndex(engine, world, index);
  const chunks = await queryIndex(engine, world, policy.index);
  for (const key of KEYS) {
    const object = await getObject(engine, world, key);
    const isDamaged = object && world.texts.get(object.etag)!.startsWith("damaged");
    const state: keyof typeof counts | undefined =
      object && (exclusionOf(policy, key) ? "skipped" : isDamaged ? "failed" : "indexed");
    if (state) counts[state]++;
    const first = chunks.find(({ metadata }) => metadata.source === key)?.metadata;
    assert.deepEqual(
      first && [first.version, first.model, first.chunking],
      state === "indexed" ? [object!.id, policy.model, `${policy.chunkSize}/${policy.chunkOverlap}`] : undefined,
      `${key} differs from a fresh build`,
    );
  }
  const status = await engine.policies.bucketStatus({ bucket });
  assert.deepEqual("counts" in status && status.counts, counts, "the counts differ from a recount");
}

export function checkDrained({ history }: World) {
  return history.read(async (records) => {
    for (const lane of ["quick", "changed", "backfill", "retry"] as const)
      for await (const { ticket } of ticketsIn(records, lane)) assert.fail(`ticket ${ticket} is left`);
    const queue = await readQueue(records);
    const { pending = 0, deleting = 0, retrying = 0, owed = 0 } = queue?.counts ?? {};
    assert(!queue?.backfill && !pending && !deleting && !retrying && !owed, "the queue counts work that is left");
    assert(!(await firstUnfinishedPurge(records)), "a purge is left unfinished");
  });
}

export async function checkNothingLeft({ history, count }: World) {
  const needed = new Set<string>();
  for (const version of (await history.observer.listVersions({ bucket })).items) {
    if (version.deleteMarker) continue;
    for (const { id } of [...version.bodies, ...(version.kept ? [version.kept] : [])])
      needed.add(bodyKey(bucket, bodyName(version.key, id)));
  }
  const keys = [...history.files.keys()];
  const bodies = keys.filter((key) => key.startsWith(bodiesPrefix(bucket)));
  assert.deepEqual(new Set(bodies), needed, "the stored bodies are not the needed ones");
  assert(!rootsIn(history.files).includes('"successor"'), "a successor is left");
  for (const key of keys) {
    assert(!key.startsWith(DROPPED_PREFIX), `reminder ${key} is left`);
    if (history.strays.has(key)) count("stray file");
    else if (isNameless(history.files, key)) {
      // An index's first metadata file is written before its root, which a crash or a rival may then prevent.
      assert(key.endsWith(".metadata.json") || key.endsWith(".state"), `${key} is left of a dropped index`);
      count("file of an index that never began");
    }
  }
}
