import assert from "node:assert/strict";
import { unless } from "../../src/base/errors.js";
import type { Cluster } from "./cluster.js";
import type { Node } from "./node.js";

const MOST_SECONDS = 100;

function holdsMemory({ segments, arenas }: Node) {
  if (segments.leases.size > 0) return true;
  segments.empty();
  return segments.usedBytes + arenas.usedBytes > 0;
}

/** Once every index is dropped, no node that is still running holds anything. */
export async function checkMemory({ nodes, scheduler, plan }: Cluster) {
  const [{ engine }] = nodes;
  for await (const name of engine.indexes.namesEverUsed()) {
    await engine.dropIndex(name).catch(unless("not_found"));
    for (const node of nodes) await assert.rejects(node.engine.status(name), { code: "not_found" });
  }
  // Without background work, nothing tells a node that a successor which it has open is gone.
  for (const node of plan.background ? [] : nodes) {
    for (const { follower } of node.engine["node"]["open"].all())
      await follower.refreshRoot().catch(unless("not_found"));
  }
  // Background work that is under way ends first.
  for (let seconds = 0; seconds < MOST_SECONDS && nodes.some(holdsMemory); seconds++) await scheduler.sleep(1000);
  for (const { segments, arenas } of nodes) {
    assert.equal(segments.leases.size, 0, "a segment's lease is left over");
    segments.empty();
    assert.equal(segments.usedBytes, 0, "the segment cache counts memory that is left over");
    assert.equal(arenas.usedBytes, 0, "arena memory is left over");
  }
}
