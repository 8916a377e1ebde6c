import assert from "node:assert/strict";
import { type SeracError, unless } from "../../../src/base/errors.js";
import { DEFAULT_TUNING } from "../../../src/engine/lakehouse/links/link.js";
import { LINKS_PREFIX } from "../../../src/vectors/layout.js";
import type { Cluster } from "../cluster.js";
import type { Node } from "../node.js";
import { boundTo, type Scenario } from "../scenario.js";
import { tableScenario } from "../tables/scenario.js";
import { TABLE, World as TableWorld } from "../tables/world.js";
import { checkSightings } from "./verdicts.js";
import { LINKED, look, OPERATIONS, sync, unlink, type World } from "./workload.js";

/** A few rows fill a batch, a step and a part, so that a crash can fall between any two. */
const TINY = { partRows: 4, shareRows: 8, stepRows: 6, batchRows: 3 };

/** A table with all its writers and its maintenance, and an index that follows it. */
export function linkScenarios(cluster: Cluster): Scenario[] {
  const table = new TableWorld(cluster);
  const isAtomic = cluster.choose("whole rounds", [true, false]);
  cluster.linkTuning = { ...DEFAULT_TUNING, ...(!isAtomic && TINY), leaseMs: 3000 };
  const world: World = { cluster, table, isAtomic, sightings: [], syncedThrough: 0, isUnlinking: false };
  const writers = tableScenario(cluster, table);
  const link: Scenario = {
    operations: boundTo(world, OPERATIONS),
    async prepare(engine) {
      await writers.prepare(engine);
      const key = cluster.choose("key", [["id"], ["slot"], []]);
      await engine.lakehouse.links.link({ ...LINKED, source: TABLE, text: "body", model: "small", key });
      await sync(engine, world);
    },
    excuses: (error, node, sinceMs) => writers.excuses!(error, node, sinceMs) || isTrue(error, node),
    async conclude() {
      await cluster.finish(catchUp(world));
      await checkSightings(world);
    },
  };
  return [link, { ...writers, async prepare() {} }];
}

function isTrue({ code, message }: SeracError, { store }: Node) {
  // Two clients may add, or drop, the column at once.
  if (code === "invalid") return /"extra"/.test(message);
  return code === "corrupt" && /"vectors\/.*missing/.test(message) && store.stalledUntilMs > -Infinity;
}

/** Any crash, rollback or expiry ends in the table's rows, and a link that has ended leaves nothing. */
async function catchUp(world: World) {
  const { cluster, table } = world;
  const { engine } = cluster.addNode();
  if (!world.isUnlinking) {
    // In the background nobody has to ask.
    if (cluster.plan.background) {
      const at = table.history.now;
      await cluster.scheduler.sleep(20_000);
      world.syncedThrough = at;
    } else await sync(engine, world);
  }
  for (const node of cluster.nodes) await look(node.engine, world);
  await unlink(engine, world).catch(unless("not_found"));
  await look(engine, world);
  await cluster.scheduler.sleep(10_000);
  assert.deepEqual((await cluster.store.list(LINKS_PREFIX)).objects, [], "a link's record is left");
}
