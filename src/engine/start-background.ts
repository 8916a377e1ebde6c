import { messageOf } from "../base/errors.js";
import type { Engine } from "./engine.js";

/** For a node that stays: watches the other nodes' work, and takes up what an earlier process left undone. */
export function startBackground(engine: Engine, onFailure: (message: string) => void): void {
  engine.policies.standBy();
  engine.lakehouse.links.standBy();
  engine.resume().catch((error: unknown) => onFailure(`could not take up unfinished work: ${messageOf(error)}`));
}
