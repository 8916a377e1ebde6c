// A commit of maintenance takes longer to prepare than an append, so beside writers on other nodes or in other engines
// it would lose every race. Once it has lost a few, each writer's reply waits until it is through.
import type { Catalog } from "../catalog/catalog.js";
import { maintenanceRecordOf, updateMaintenanceRecord } from "./job-status.js";

const FAIR_ATTEMPTS = 2;
/** A node that dies with the right of way holds it no longer. */
const LIFE_MS = 30_000;
const MAX_WAIT_MS = 5000;
const POLL_MS = 50;

/** `commit` calls `beginAttempt` each time that it tries. */
export async function withRightOfWay<T>(
  catalog: Catalog,
  tableId: string,
  commit: (beginAttempt: () => Promise<void>) => Promise<T>,
): Promise<T> {
  const { clock } = catalog.context.runtime;
  let attempts = 0;
  const beginAttempt = async (): Promise<void> => {
    if (++attempts <= FAIR_ATTEMPTS) return;
    await updateMaintenanceRecord(catalog.ledger, tableId, ({ rightOfWayUntilMs = 0 }) =>
      rightOfWayUntilMs > clock.now() + LIFE_MS / 2 ? {} : { rightOfWayUntilMs: clock.now() + LIFE_MS },
    );
  };
  try {
    return await commit(beginAttempt);
  } finally {
    // A failure here must not pass for one of the commit.
    if (attempts > FAIR_ATTEMPTS) {
      await updateMaintenanceRecord(catalog.ledger, tableId, () => ({ rightOfWayUntilMs: undefined })).catch(
        (error: unknown) => catalog.context.onError("release of a table's writers", error),
      );
    }
  }
}

/** For a writer that has seen the right of way taken. Returns how long it waited. */
export async function giveWay(catalog: Catalog, tableId: string): Promise<number> {
  const { clock } = catalog.context.runtime;
  let waitedMs = 0;
  while (waitedMs < MAX_WAIT_MS) {
    await clock.sleep(POLL_MS);
    waitedMs += POLL_MS;
    const { rightOfWayUntilMs = 0 } = await catalog.ledger.read((records) => maintenanceRecordOf(records, tableId), {
      maxStalenessMs: POLL_MS,
    });
    if (rightOfWayUntilMs <= clock.now()) break;
  }
  return waitedMs;
}
