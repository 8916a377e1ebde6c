import { SeracError } from "../../base/errors.js";
import type { Catalog } from "../catalog/catalog.js";

interface Queue {
  readonly waiting: (() => void)[];
  /** When the commit under way began, and how long the one before it took. */
  startedAtMs: number;
  lastCommitMs: number;
}

/** A write that would have to wait longer is turned away before it writes any file. */
const MAX_BACKLOG_MS = 10_000;
/** For those that came at once, and were all let in. */
const MAX_WAIT_MS = 30_000;

/** For each table that a commit is under way on. */
const queues = new WeakMap<Catalog, Map<string, Queue>>();

/**
 * Runs one node's commits to a table one after another, since of those that raced all but one would be wasted.
 * Maintenance goes first: it must not wait behind the writers that are slowed for its sake.
 */
export async function inTurn<T>(
  catalog: Catalog,
  tableId: string,
  goesFirst: boolean,
  commit: () => Promise<T>,
): Promise<T> {
  const { clock } = catalog.context.runtime;
  const tables = queues.get(catalog) ?? new Map<string, Queue>();
  queues.set(catalog, tables);
  const cameAtMs = clock.now();
  const queue = tables.get(tableId) ?? { waiting: [], startedAtMs: cameAtMs, lastCommitMs: 0 };
  const { waiting } = queue;
  if (tables.has(tableId))
    await new Promise<void>((start) => (goesFirst ? waiting.unshift(start) : waiting.push(start)));
  else tables.set(tableId, queue);
  try {
    if (!goesFirst && queue.startedAtMs - cameAtMs > MAX_WAIT_MS) throw tooBusy();
    return await commit().finally(() => (queue.lastCommitMs = clock.now() - queue.startedAtMs));
  } finally {
    queue.startedAtMs = clock.now();
    const next = waiting.shift();
    if (next) next();
    else tables.delete(tableId);
  }
}

export function checkBacklog(catalog: Catalog, tableId: string): void {
  const queue = queues.get(catalog)?.get(tableId);
  if (!queue) return;
  const commitMs = Math.max(queue.lastCommitMs, catalog.context.runtime.clock.now() - queue.startedAtMs);
  if (queue.waiting.length * commitMs > MAX_BACKLOG_MS) throw tooBusy();
}

function tooBusy(): SeracError {
  return new SeracError(
    "unavailable",
    "the table gets more commits than it can take, and nothing was changed; try again, or send more rows in fewer appends",
  );
}
