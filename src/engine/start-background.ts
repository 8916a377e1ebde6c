import type { Engine } from "./engine.js";

/** For a node that stays: watches the other nodes' work, and takes up what an earlier process left undone. */
export function startBackground(engine: Engine): void {
  engine.policies.standBy();
  engine.lakehouse.links.standBy();
  void engine.resume();
}
