import assert from "node:assert/strict";
import { storeFiles } from "../../../src/tables/files/store-files.js";
import { DEFAULT_TABLE_SETTINGS } from "../../../src/tables/settings.js";
import type { Cluster } from "../cluster.js";
import { boundTo, type Scenario } from "../scenario.js";
import { ascending, checkFiles, idsIn } from "../tables/verdicts.js";
import { NO_MAINTENANCE } from "../tables/world.js";
import { checkSteps } from "./verdicts.js";
import { createAt, OPERATIONS } from "./workload.js";
import { BUCKET, NAMES, tableOf, World } from "./world.js";

/** Tables that come, go, change names and are replaced, and commits to several at once. */
export function catalogScenario(cluster: Cluster): Scenario {
  const world = new World(cluster);
  return {
    operations: boundTo(world, OPERATIONS),
    async prepare(engine) {
      await engine.lakehouse.catalog.createNamespace({ bucket: BUCKET, namespace: ["db"] }, {}, { makeBucket: true });
      await engine.lakehouse.catalog.updateBucket(BUCKET, () => NO_MAINTENANCE);
      for (const name of NAMES) await createAt(engine, world, name);
    },
    excuses: ({ code, message }) =>
      // The table was replaced after the client had looked at it, or was renamed into the transaction twice.
      (code === "invalid" && /^row 1\b|names a table twice/.test(message)) ||
      (cluster.hasLongDelays && /tables\/data\/.*(is missing|orphan cleanup may be)/.test(message)),
    async conclude() {
      const { engine } = cluster.addNode();
      await cluster.rest();
      await checkSteps(world);
      await checkPlaces(world);
      for (const { name, metadataLocation } of world.tablesAt(world.history.now)) {
        const { rows } = await cluster.finish(engine.lakehouse.tables.scan({ ...tableOf(name.name), limit: 1000 }));
        const expected = await idsIn(await world.history.open(metadataLocation!), new Map());
        assert.deepEqual(ascending(rows.map(({ n }) => Number(n))), expected, `table ${name.name} is misread`);
      }
    },
  };
}

/** A table has its files while it lives, and for the readers' grace period after. Then its purge takes them. */
async function checkPlaces(world: World) {
  const { history, cluster } = world;
  const ids = new Set(history.moments.flatMap((_, at) => world.tablesAt(at).map(({ id }) => id)));
  for (const id of ids) {
    const versions = await history.versionsOf(id);
    const droppedAtMs = history.moments.slice(versions[0].at).find(({ tables }) => !tables.has(id))?.atMs ?? Infinity;
    const graceMs = cluster.hasLongDelays ? 0 : DEFAULT_TABLE_SETTINGS.readerGraceMs / 2;
    const needed = await checkFiles(versions, history, graceMs, droppedAtMs);
    if (droppedAtMs === Infinity || world.hasOverlaps) continue;
    for (const path of needed)
      assert(!(await storeFiles(cluster.store).stat(path)), `${path} of a dropped table is left`);
    cluster.count("purged table");
  }
}
