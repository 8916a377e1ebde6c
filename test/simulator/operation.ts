import type { Random } from "../../src/base/random.js";
import type { Engine } from "../../src/engine/engine.js";
import type { ObservedStore } from "./model.js";

/** What the clients of one simulation share. */
export interface World {
  readonly store: ObservedStore;
  readonly random: Random;
  /** How long a cursor must last, by true time. */
  readonly cursorLifeMs: number;
  /** The next pages of the queries under way. */
  readonly nextPages: Operation[];
  nowMs(): number;
  count(what: string): void;
}

/** One request to one node. It throws if the answer is wrong. */
export type Operation = (engine: Engine, world: World) => Promise<unknown>;
