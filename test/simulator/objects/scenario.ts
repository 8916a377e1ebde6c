import assert from "node:assert/strict";
import type { Cluster } from "../cluster.js";
import { boundTo, type Scenario } from "../scenario.js";
import { bucket, EXPIRING, History, isHeld } from "./history.js";
import { COUNTER, get, OPERATIONS, put, setRule, type World } from "./workload.js";

/** A plain bucket over days: conditions, versions, holds, multipart uploads, lifecycle rules and the sweep of bodies. */
export function objectScenario(cluster: Cluster): Scenario {
  const history = new History(cluster, cluster.choose("versions", [true, false]));
  const world: World = { cluster, history, digests: new Map(), replaced: new Set(), serial: 0 };
  return {
    operations: boundTo(world, OPERATIONS),
    async prepare(engine) {
      await engine.objects.buckets.create(bucket, { objectLock: history.isVersioned });
      await put(engine, world, COUNTER);
      await setRule(engine, world, true);
    },
    // A stall outlasts the grace period of readers.
    excuses: ({ code, message }, { store }, sinceMs) =>
      code === "corrupt" && /\/bodies\/.*missing/.test(message) && store.stalledUntilMs >= sinceMs,
    async conclude() {
      const { engine } = cluster.addNode();
      await cluster.finish(setRule(engine, world, true));
      await cluster.rest();
      const { versions, uploads, bodies } = history.latest;
      for (const key of new Set(versions.map(({ key }) => key))) await cluster.finish(get(engine, world, key));
      const held = new Set(versions.filter(isHeld).map(({ key }) => key));
      const overdue = versions.filter(({ key }) => key.startsWith(EXPIRING) && !held.has(key));
      assert.deepEqual([...overdue, ...uploads], [], "something that has expired is left");
      for (const [key, isStray] of history.stored) assert(bodies.has(key) || isStray, `the body ${key} is left`);
    },
  };
}
