import { hasCode, messageOf, SeracError } from "../../base/errors.js";
import { backOff } from "../../base/runtime.js";
import type { Catalog, CatalogTable, CommitOptions, CommittedTable, TableCommit } from "../catalog/catalog.js";
import { admitNothing } from "../catalog/reach.js";
import type { FileSystem } from "../files/file-system.js";
import { inParallel } from "../table-files.js";
import { type Snapshot, snapshotById } from "../table-metadata.js";
import type { Change } from "./change.js";
import { inTurn } from "./commit-queue.js";
import { ManifestMemo } from "./manifest-memo.js";
import { type ProducedSnapshot, produceSnapshot } from "./produce-snapshot.js";

const MAX_ATTEMPTS = 60;
/** A writer that has lost often must not wait much longer than a fresh one, or it would starve. */
const MAX_BACKOFF_STEP = 5;
const MAX_RESENDS = 3;

type TableId = { readonly id: string };

export interface Committed {
  readonly table: CommittedTable;
  /** Undefined if there was nothing to change. */
  readonly snapshot?: Snapshot;
}

/**
 * Commits a change as one snapshot, on top of whatever others commit meanwhile. A function is asked for the change at
 * each attempt. Any failure but "unknown_outcome" means that it did not apply, and that its files may be deleted.
 */
export function commitChange(
  catalog: Catalog,
  { id }: TableId,
  change: Change | ((table: CatalogTable) => Promise<Change | undefined>),
  options: CommitOptions = {},
): Promise<Committed> {
  let memo: ManifestMemo | undefined;
  return retrying(catalog, id, options, async (table) => {
    const wanted = typeof change === "function" ? await change(table) : change;
    if (!wanted) return { table };
    memo ??= new ManifestMemo(table.files);
    const produced = await produceSnapshot(table, catalog.context.runtime, wanted, memo);
    try {
      return { table: await send(catalog, id, produced, options), snapshot: produced.snapshot };
    } catch (error) {
      if (!isSurelyRefused(error)) throw asUnknown(error, produced.snapshot);
      await discard(table.files, produced.paths);
      if (hasCode(error, "conflict")) return error;
      throw error;
    }
  });
}

/** Commits updates that add no snapshot. They are worked out again whenever their requirements turn out stale. */
export function commitMetadata(
  catalog: Catalog,
  { id }: TableId,
  plan: (table: CatalogTable) => TableCommit | undefined | Promise<TableCommit | undefined>,
  options: CommitOptions = {},
): Promise<CommittedTable> {
  return retrying(catalog, id, options, async (table) => {
    const commit = await plan(table);
    if (!commit) return table;
    return catalog.commit({ id }, commit, options).catch((error: unknown) => {
      if (hasCode(error, "conflict")) return error;
      throw error;
    });
  });
}

/** Deletes files that no commit names. One that stays is left to orphan cleanup. */
export async function discard(files: FileSystem, paths: readonly string[]): Promise<void> {
  await inParallel(paths, (path) => files.delete(path).catch(() => {}));
}

/** `attempt` returns the conflict if it lost a race. One that it throws is final. */
function retrying<T>(
  catalog: Catalog,
  id: string,
  { isMaintenance = false }: CommitOptions,
  attempt: (table: CatalogTable) => Promise<T | SeracError>,
): Promise<T> {
  return inTurn(catalog, id, isMaintenance, async () => {
    for (let attempts = 1; ; attempts++) {
      const outcome = await attempt(await catalog.loadTable({ id }));
      if (!(outcome instanceof SeracError)) return outcome;
      if (attempts === MAX_ATTEMPTS) {
        const message = `a commit was refused ${attempts} times, and nothing changed; try again. The last time: ${outcome.message}`;
        throw new SeracError("conflict", message, { cause: outcome });
      }
      await backOff(catalog.context.runtime, Math.min(attempts - 1, MAX_BACKOFF_STEP));
    }
  });
}

function isSurelyRefused(error: unknown): boolean {
  return error instanceof SeracError && error.code !== "unknown_outcome";
}

function asUnknown(error: unknown, snapshot: Snapshot): SeracError {
  const message = `the commit may or may not have applied: look for snapshot ${snapshot["snapshot-id"]} in the table's history (${messageOf(error)})`;
  return new SeracError("unknown_outcome", message, { cause: error });
}

/** Commits, and settles an unknown outcome if it can. Sending again is safe: a sequence number is given out once. */
async function send(
  catalog: Catalog,
  id: string,
  { commit, snapshot }: ProducedSnapshot,
  options: CommitOptions,
): Promise<CommittedTable> {
  let doubt: unknown;
  for (let resends = 0; resends <= MAX_RESENDS; resends++) {
    try {
      return await catalog.commit({ id }, commit, { admit: admitNothing, ...options });
    } catch (error) {
      if (doubt === undefined && !hasCode(error, "unknown_outcome")) throw error;
      doubt ??= error;
    }
    await backOff(catalog.context.runtime, resends);
    const table = await catalog.loadTable({ id }).catch(() => undefined);
    if (!table) continue;
    if (snapshotById(table.metadata, snapshot["snapshot-id"])) return table;
    // Its absence alone proves nothing: it may yet land, or have expired already.
    if (table.metadata.snapshots.some((other) => other["sequence-number"] === snapshot["sequence-number"])) {
      throw new SeracError("conflict", "another commit came first");
    }
  }
  throw doubt;
}
