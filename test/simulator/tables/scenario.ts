import assert from "node:assert/strict";
import type { SeracError } from "../../../src/base/errors.js";
import type { Engine } from "../../../src/engine/engine.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import { HOUR_MS } from "../../../src/tables/maintenance/config.js";
import { DEFAULT_TABLE_SETTINGS } from "../../../src/tables/settings.js";
import type { Cluster } from "../cluster.js";
import { boundTo, type Scenario } from "../scenario.js";
import { checkFiles, checkRows } from "./verdicts.js";
import { append, cleanOrphans, expire, OPERATIONS, sweep } from "./workload.js";
import { NO_MAINTENANCE, TABLE, TABLE_NAME, World } from "./world.js";

/** Longer than the readers' grace period, and than the age of an orphan. */
const LONG_MS = 30 * HOUR_MS;

/** One table of the catalog, with its writers and its maintenance. */
export function tableScenario(cluster: Cluster, world = new World(cluster)): Scenario {
  return {
    operations: boundTo(world, OPERATIONS),
    async prepare(engine) {
      const { tables, catalog } = engine.lakehouse;
      const properties = { "write.metadata.previous-versions-max": "3" };
      await tables.create({ ...TABLE, columns: ["id int not null, part int, slot int, body string"], properties });
      world.tableId = (await catalog.getTable(TABLE_NAME)).id;
      await append(engine, world);
    },
    excuses: (error) => isTrue(error, world),
    async conclude() {
      const { history, tableId } = world;
      await checkRows(await history.versionsOf(tableId), world);
      await cluster.finish(tidyUp(cluster.addNode().engine, world));
      await cluster.rest();
      const versions = await history.versionsOf(tableId);
      // An expiry that is held up between its note and its commit shortens the grace period by as much.
      const graceMs = cluster.hasLongDelays ? 0 : DEFAULT_TABLE_SETTINGS.readerGraceMs / 2;
      const needed = await checkFiles(versions, history, graceMs);
      for await (const { path } of storeFiles(cluster.store).list(versions[0].metadata.location))
        assert(needed.has(path), `${path} is left`);
    },
  };
}

/** A file may be gone, or too old to commit, only for a request that was held up for long. */
function isTrue({ code, message }: SeracError, { cluster, oldFiles }: World) {
  if (/tables\/data\/.*(is missing|orphan cleanup may be|is being deleted)/.test(message))
    return cluster.hasLongDelays || [...oldFiles].some((path) => message.includes(path));
  // The target of a tag or a rollback may expire before its commit.
  return code === "invalid" && /has no snapshot/.test(message);
}

async function tidyUp(engine: Engine, world: World) {
  const { scheduler } = world.cluster;
  await engine.lakehouse.catalog.updateTable(TABLE_NAME, () => NO_MAINTENANCE);
  await scheduler.sleep(LONG_MS);
  await expire(engine, world);
  await scheduler.sleep(LONG_MS);
  await sweep(engine, world);
  await cleanOrphans(engine, world);
}
