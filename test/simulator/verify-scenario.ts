import assert from "node:assert/strict";
import { verifyStore } from "../../src/admin/verify/verify-store.js";
import type { Engine } from "../../src/engine/engine.js";
import type { Cluster } from "./cluster.js";
import type { Scenario } from "./scenario.js";

async function verify(engine: Engine) {
  assert.deepEqual((await verifyStore(engine)).findings, [], "verify found damage in a sound store");
}

/** No write, cleanup or crash may pass for damage. */
export function verifyScenario(cluster: Cluster): Scenario {
  return {
    share: 0.08,
    operations: { verify: [1, verify, "essential"] },
    async prepare() {},
    conclude: () => cluster.finish(verify(cluster.nodes[0].engine)),
  };
}
