// A process that calls the engine directly, one query after another, for as long as each message asks.
import type { VectorFile } from "../../dist/bench/data/dataset.js";
import { readAll } from "../../dist/bench/data/vector-file.js";
import { NAME, openNode } from "../node.js";
import { TOP_K } from "../suite.js";

export interface EngineSetup {
  readonly folder: string;
  readonly store: string;
  readonly queries: VectorFile;
}

const setup: EngineSetup = JSON.parse(process.argv[2]!);
const engine = await openNode(setup.folder, { store: setup.store, background: false });
const queries = readAll(setup.queries);

async function queriesPerSecond(durationMs: number): Promise<number> {
  const startedAtMs = performance.now();
  let count = 0;
  do await engine.search(NAME, { vector: queries[count++ % queries.length], topK: TOP_K });
  while (performance.now() - startedAtMs < durationMs);
  return (1000 * count) / (performance.now() - startedAtMs);
}

process.on("message", async (durationMs: number) => process.send!(await queriesPerSecond(durationMs)));
process.once("disconnect", () => process.exit());
process.send!("ready");
