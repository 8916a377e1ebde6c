import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import { currentSnapshot } from "../table-metadata.js";
import type { Change } from "../write/change.js";
import { commitChange } from "../write/commit-change.js";
import { withRightOfWay } from "./right-of-way.js";

/**
 * How far Flink, Spark Streaming and Kafka Connect have come. After a restart each looks for it among the head's
 * ancestors, and commits its last batch again if expiry has left only snapshots of maintenance that lack it.
 */
const STREAM_PROGRESS = /^(?:flink\.|spark\.sql\.streaming\.|kafka\.connect\.offsets\.)/;

/** `prepare` is asked at each attempt, and keeps what it can of its work on the one before. */
export async function commitRewrite(
  catalog: Catalog,
  id: string,
  prepare: (table: CatalogTable) => Promise<Change | undefined>,
): Promise<void> {
  // Once before the commit takes its turn, during which this node's writers wait.
  if (!(await prepare(await catalog.loadTable({ id })))) return;
  const changeOn = async (table: CatalogTable): Promise<Change | undefined> => {
    const change = await prepare(table);
    const progress = Object.entries(currentSnapshot(table.metadata)?.summary ?? {}).filter(([name]) =>
      STREAM_PROGRESS.test(name),
    );
    return change && { ...change, summary: { ...Object.fromEntries(progress), ...change.summary } };
  };
  await withRightOfWay(catalog, id, (beginAttempt) =>
    commitChange(catalog, { id }, (table) => beginAttempt().then(() => changeOn(table)), { isMaintenance: true }),
  );
}
