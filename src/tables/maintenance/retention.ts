// The spec's "Snapshot Retention Policy", with a limit on the number of snapshots beside the one on their age.
import type { SnapshotRef } from "../metadata-shapes.js";
import { MAIN_BRANCH, type Snapshot, type TableMetadata } from "../table-metadata.js";
import { type EffectiveConfig, HOUR_MS } from "./config.js";

export type Retention = Omit<EffectiveConfig["snapshotExpiry"], "enabled">;

export interface ExpiryPlan {
  /** Oldest first. */
  readonly snapshots: readonly Snapshot[];
  readonly refs: readonly string[];
  /** When time alone will let more expire. */
  readonly nextAtMs: number;
}

export function planExpiry(metadata: TableMetadata, retention: Retention, nowMs: number): ExpiryPlan {
  const byId = new Map(metadata.snapshots.map((snapshot) => [snapshot["snapshot-id"], snapshot]));
  const [kept, reached] = [new Set<Snapshot>(), new Set<Snapshot>()];
  const tableAgeMs = retention.maxSnapshotAgeHours * HOUR_MS;
  const refs: string[] = [];
  let nextAtMs = Infinity;
  const isYoung = (snapshot: Snapshot, ageMs: number | bigint): boolean => {
    const endMs = snapshot["timestamp-ms"] + Number(ageMs);
    if (endMs > nowMs) nextAtMs = Math.min(nextAtMs, endMs);
    return endMs > nowMs;
  };

  for (const [name, ref] of Object.entries(metadata.refs)) {
    const head = byId.get(ref["snapshot-id"]);
    if (!head) continue;
    if (name !== MAIN_BRANCH && !isYoung(head, maxRefAgeMs(metadata, ref))) {
      refs.push(name);
      continue;
    }
    const line = ref.type === "branch" ? ancestorsOf(head, byId) : [head];
    const least = ref["min-snapshots-to-keep"] ?? retention.minSnapshotsToKeep;
    const ownAgeMs = ref["max-snapshot-age-ms"];
    const most = ownAgeMs === undefined ? retention.maxSnapshotsToKeep : Infinity;
    for (const [i, snapshot] of line.entries()) {
      if (i >= least && (i >= most || !isYoung(snapshot, ownAgeMs ?? tableAgeMs))) break;
      kept.add(snapshot);
    }
    for (const snapshot of line) reached.add(snapshot);
  }
  // As in Iceberg's library, one that is staged or was rolled back may yet be wanted, and has its full age.
  const loose = metadata.snapshots.filter((snapshot) => !reached.has(snapshot));
  for (const snapshot of loose.slice(-retention.maxSnapshotsToKeep)) {
    if (isYoung(snapshot, tableAgeMs)) kept.add(snapshot);
  }
  return { snapshots: metadata.snapshots.filter((snapshot) => !kept.has(snapshot)), refs, nextAtMs };
}

function maxRefAgeMs({ properties }: TableMetadata, ref: SnapshotRef): number | bigint {
  const shared = Number(properties["history.expire.max-ref-age-ms"]);
  return ref["max-ref-age-ms"] ?? (shared > 0 ? shared : Infinity);
}

/** Newest first, beginning with `head`. */
function ancestorsOf(head: Snapshot, byId: ReadonlyMap<bigint | undefined, Snapshot>): Snapshot[] {
  const line = new Set<Snapshot>();
  let at: Snapshot | undefined = head;
  for (; at && !line.has(at); at = byId.get(at["parent-snapshot-id"])) line.add(at);
  return [...line];
}
