// What the store really held at each moment, read past the faults.
import { idsIn } from "../../../src/base/ids.js";
import { exclusionOf } from "../../../src/engine/policies/rules.js";
import { ledgerPrefix } from "../../../src/objects/layout.js";
import { ObjectStore } from "../../../src/objects/object-store.js";
import { type PolicyRecord, readPolicy } from "../../../src/objects/policy-record.js";
import type { ObjectVersion } from "../../../src/objects/records.js";
import { currentObject } from "../../../src/objects/versions.js";
import { readQueue, readWork, type Work } from "../../../src/objects/work-queue.js";
import type { Records } from "../../../src/storage/ledger/records.js";
import { DROPPED_PREFIX, INDEXES_PREFIX } from "../../../src/vectors/layout.js";
import type { Cluster } from "../cluster.js";
import { MAX_SKEW_MS, SETTINGS, settingsOf } from "../node.js";
import type { Observer } from "../observed-store.js";

export const bucket = "files";
export const KEYS = ["a.txt", "b.txt", "c.md", "cold.txt"];

/** What other scenarios keep in the same store, and no document reaches. */
const OF_TABLES = /^(witnesses\/)?(tables\/|vectors\/link)/;

export interface KeyState {
  readonly object?: ObjectVersion;
  readonly work?: Work;
  /** The policy's index has to show this version: it was called indexed, and nothing has touched it since. */
  readonly isPromised: boolean;
}

export interface Moment {
  readonly record: PolicyRecord;
  readonly generation?: number;
  readonly keys: Record<string, KeyState>;
}

export class History implements Observer {
  readonly moments: Moment[] = [];
  readonly files = new Map<string, { bytes: Uint8Array; atMs: number }>();
  /** Files that reached a dropped index once the removal of its data could have begun. Nothing may lead to them. */
  readonly strays = new Set<string>();
  readonly observer: ObjectStore;
  private readonly droppedAtMs = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {
    this.observer = new ObjectStore({ store: cluster.store, runtime: cluster.runtime, settings: SETTINGS });
  }

  get now() {
    return this.moments.length - 1;
  }

  get hasDropped() {
    return this.droppedAtMs.size > 0;
  }

  async written(key: string, bytes: Uint8Array, isConditional: boolean) {
    if (!OF_TABLES.test(key)) this.note(key, bytes);
    if (isConditional && this.now >= 0 && key.startsWith(ledgerPrefix(bucket))) await this.observe();
  }

  deleted(key: string) {
    this.files.delete(key);
  }

  async read<T>(use: (records: Records) => Promise<T>) {
    return (await this.observer.ledgerOf(bucket)).read(use);
  }

  async observe() {
    this.moments.push(await this.read((records) => momentOf(records, this.moments.at(-1))));
  }

  private note(key: string, bytes: Uint8Array) {
    const { nowMs } = this.cluster.scheduler;
    this.files.set(key, { bytes, atMs: nowMs });
    const dropped = key.startsWith(DROPPED_PREFIX) && idsIn(key)[0];
    if (dropped && !this.droppedAtMs.has(dropped)) this.droppedAtMs.set(dropped, nowMs);
    const droppedAtMs = this.droppedAtMs.get(indexOf(key) ?? "") ?? Infinity;
    if (nowMs - droppedAtMs > settingsOf(this.cluster.plan).logGraceMs - 2 * MAX_SKEW_MS) this.strays.add(key);
  }
}

const indexOf = (key: string) => /^vectors\/data\/([^/]+)/.exec(key)?.[1];

export function rootsIn(files: History["files"]) {
  return [...files]
    .flatMap(([key, { bytes }]) => (key.startsWith(INDEXES_PREFIX) ? Buffer.from(bytes).toString() : []))
    .join();
}

/** Whether a file belongs to an index that no root names. */
export function isNameless(files: History["files"], key: string) {
  return !rootsIn(files).includes(indexOf(key) ?? "");
}

async function momentOf(records: Records, last: Moment | undefined): Promise<Moment> {
  const [record, queue] = await Promise.all([readPolicy(records), readQueue(records)]);
  const { policy, building } = record;
  const keys: Moment["keys"] = {};
  for (const key of KEYS) {
    const [object, work] = await Promise.all([currentObject(records, key), readWork(records, key)]);
    const isIndexed = work?.state === "indexed" && work.generation === queue?.generation && !(building && work.reason);
    const isUntouched =
      last?.keys[key].isPromised &&
      last.keys[key].object?.id === object?.id &&
      last.record.policy?.index === policy?.index &&
      work?.state !== "failed";
    keys[key] = { object, work, isPromised: !!policy && !exclusionOf(policy, key) && (isIndexed || !!isUntouched) };
  }
  return { record, generation: queue?.generation, keys };
}
