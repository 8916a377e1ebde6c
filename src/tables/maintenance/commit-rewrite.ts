import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import type { Change } from "../write/change.js";
import { commitChange } from "../write/commit-change.js";
import { withRightOfWay } from "./right-of-way.js";

/** `prepare` is asked at each attempt, and keeps what it can of its work on the one before. */
export async function commitRewrite(
  catalog: Catalog,
  id: string,
  prepare: (table: CatalogTable) => Promise<Change | undefined>,
): Promise<void> {
  // Once before the commit takes its turn, during which this node's writers wait.
  if (!(await prepare(await catalog.loadTable({ id })))) return;
  await withRightOfWay(catalog, id, (beginAttempt) =>
    commitChange(catalog, { id }, (table) => beginAttempt().then(() => prepare(table)), { isMaintenance: true }),
  );
}
