import type { Random } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { IndexModel } from "./model.js";

/** What the clients of one simulation share. */
export interface World {
  readonly model: IndexModel;
  readonly random: Random;
  /** How long a cursor must last, by true time. */
  readonly cursorLifeMs: number;
  /** The next pages of the queries under way. */
  readonly nextPages: Operation[];
  nowMs(): number;
  count(what: string): void;
  isOfGarbled(error: Error): boolean;
}

/** One request to one node. It throws if the answer is wrong. */
export type Operation = (engine: Engine, world: World) => Promise<unknown>;
