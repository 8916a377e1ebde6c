import { messageOf, SeracError, unless } from "../../../base/errors.js";
import type { PinnedTable } from "../../../tables/pinned-table.js";
import { describeIndex } from "../../../vectors/index-status.js";
import { isClaimed } from "./claim.js";
import type { FlawTally } from "./flaws.js";
import { behindSince, hasReached } from "./follower.js";
import type { LinkRecord, TableVersion } from "./link-record.js";
import type { Link } from "./link.js";
import type { LinkSnapshot, LinkStatus } from "./operations.js";
import { columnsOf, versionOf } from "./round.js";
import { byIdentity, identify, identityOf } from "./row-map.js";

type Distance = Required<Pick<LinkStatus, "newest" | "lag">> & { readonly isSynced: boolean };

const timeOf = (ms: number): string => new Date(ms).toISOString();

/** Looks at the table too. One that cannot be read is part of the answer, and no failure. */
export async function statusOf(link: Link, record: LinkRecord): Promise<LinkStatus> {
  const { name, source, serving, synced, building, texts } = record;
  const { binding, flaws, duplicates } = serving;
  const nowMs = link.vectors.runtime.clock.now();
  let { lastError } = record;
  const distance = await link.sources
    .read(source, (table) => distanceOf(link, record, table, nowMs))
    .catch((error: unknown) => {
      if (!(error instanceof SeracError)) throw error;
      lastError = { message: messageOf(error), atMs: nowMs };
    });
  const { rows, definition } = await link.access.use(name, describeIndex);
  const isAtWork = distance && isClaimed(record, nowMs, link.tuning.leaseMs);
  const idle = lastError ? "failed" : distance?.isSynced ? "synced" : "behind";
  return {
    ...name,
    source,
    state: isAtWork ? (building ? "rebuilding" : "syncing") : idle,
    text: binding.text?.name,
    vector: binding.vector?.name,
    key: binding.key.map((field) => field.name),
    model: definition.model,
    synced: synced && { ...snapshotOf(synced), syncedAt: timeOf(synced.atMs) },
    newest: distance?.newest,
    lag: distance?.lag,
    rows,
    ...describeFlaws(flaws),
    omittedColumns: binding.omitted,
    duplicates,
    texts,
    lastError: lastError && { message: lastError.message, at: timeOf(lastError.atMs) },
  };
}

async function distanceOf({ maps }: Link, record: LinkRecord, table: PinnedTable, nowMs: number): Promise<Distance> {
  const { binding } = columnsOf(table, record);
  const { digest } = binding;
  const newest = snapshotOf(table);
  if (hasReached(record, { ...versionOf(table), digest }))
    return { newest, lag: { seconds: 0, files: 0 }, isSynced: true };

  const copy = record.building ?? record.serving;
  // A round may have replaced the list by now. Then all the files count, for this once.
  const files = copy.binding.digest === digest ? await maps.readList(copy.files).catch(unless("corrupt")) : [];
  const gone = byIdentity(files ?? []);
  const { tasks } = await table.plan();
  const paths = new Set(
    tasks.filter((task) => !gone.delete(identityOf(identify(table, binding, task)))).map(({ path }) => path),
  );
  for (const { path } of gone.values()) paths.add(path);
  const seconds = Math.max(0, Math.round(nowMs - behindSince(record, table, nowMs)) / 1000);
  return { newest, lag: { seconds, files: paths.size }, isSynced: false };
}

function snapshotOf({ snapshotId, committedAtMs }: TableVersion): LinkSnapshot {
  return {
    id: snapshotId ?? null,
    timestamp: committedAtMs === undefined ? undefined : timeOf(committedAtMs),
  };
}

function describeFlaws({ counts, samples }: FlawTally): Pick<LinkStatus, "skipped" | "omittedValues"> {
  const { omitted_value: omitted = 0, ...reasons } = counts;
  return {
    skipped: {
      rows: Object.values(reasons).reduce((sum, count) => sum + count, 0),
      reasons,
      samples: samples.filter(({ reason }) => reason !== "omitted_value"),
    },
    omittedValues: { rows: omitted, samples: samples.filter(({ reason }) => reason === "omitted_value") },
  };
}
