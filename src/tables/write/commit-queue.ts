import type { Catalog } from "../catalog/catalog.js";

/** For each table that a commit is under way on, those that wait. */
const queues = new WeakMap<Catalog, Map<string, (() => void)[]>>();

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
  const tables = queues.get(catalog) ?? new Map<string, (() => void)[]>();
  queues.set(catalog, tables);
  const waiting = tables.get(tableId);
  if (waiting) await new Promise<void>((start) => (goesFirst ? waiting.unshift(start) : waiting.push(start)));
  else tables.set(tableId, []);
  try {
    return await commit();
  } finally {
    const next = tables.get(tableId)!.shift();
    if (next) next();
    else tables.delete(tableId);
  }
}
