// Builds each engine's indexes in a folder, finds the settings that give equal recall, and copies the indexes to S3.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { installPeer } from "../../dist/bench/peers/install.js";
import { loadLance } from "../../dist/bench/peers/lance.js";
import type { Engine } from "../../dist/engine/engine.js";
import { NAME, openNode } from "../node.js";
import { CACHE_FOLDER } from "../paths.js";
import { upload } from "./bucket.js";
import type { ColdCase, ColdEntrant } from "./cold.js";
import { buildLance, LANCE_INDEXES, lanceSearch } from "./lance-table.js";
import { EFFORTS, loadLivedIn, seracSearch } from "./serac-index.js";
import type { Run } from "./sizes.js";
import { Judge, type Question } from "./workload.js";

export type IndexState = "optimized" | "lived-in";

interface Scenario {
  readonly title: string;
  readonly state: IndexState;
  readonly question: Question;
  readonly recall: number;
}

const KEYS = { returnsMetadata: false, isFiltered: false };
const METADATA = { returnsMetadata: true, isFiltered: false };
export const PLAIN: Scenario = { title: "One segment", state: "optimized", question: KEYS, recall: 0.95 };
export const LIVED_IN: Scenario = {
  ...PLAIN,
  title: "Three segments, a log tail, metadata",
  state: "lived-in",
  question: METADATA,
};
const FILTERED = {
  ...LIVED_IN,
  title: "Three segments, a log tail, metadata, a filter",
  question: { ...METADATA, isFiltered: true },
};
const PRECISE = { ...PLAIN, title: "One segment, at recall 0.99", recall: 0.99 };

export interface Prepared {
  readonly cases: readonly ColdCase[];
  readonly tuned: ReadonlyMap<Scenario, { readonly setting: number; readonly recall: number }>;
}

type JudgeOf = (scenario: Scenario) => Judge;

/** The node whose store is the folder that holds the index in this state. */
export function folderOf({ scratch }: Run, state: IndexState): string {
  return join(scratch, state);
}

export async function prepare(run: Run): Promise<Prepared> {
  const scenarios = run.profile === "quick" ? [PLAIN, LIVED_IN, FILTERED] : [PLAIN, PRECISE, LIVED_IN, FILTERED];
  const { dataset, sizes } = run;
  const [all, filtered] = [
    await Judge.of(dataset, sizes.recallQueries, false),
    await Judge.of(dataset, sizes.recallQueries, true),
  ];
  const judgeOf: JudgeOf = ({ question }) => (question.isFiltered ? filtered : all);
  const tuned = await prepareSerac(run, scenarios, judgeOf);
  const peers = await prepareLance(run, scenarios, judgeOf);
  const cases = scenarios.map((scenario): ColdCase => {
    const { setting: effort, recall } = tuned.get(scenario)!;
    const engine = { name: "serac", prefix: scenario.state, effort } as const;
    const serac = entrantOf(`Serac, effort ${effort}`, { ...engine, defersProbe: true }, recall);
    const server = entrantOf(`Serac as a server, effort ${effort}`, { ...engine, defersProbe: false }, recall);
    return { title: scenario.title, question: scenario.question, serac, server, peers: peers.get(scenario)! };
  });
  return { cases, tuned };
}

function entrantOf(title: string, engine: ColdEntrant["engine"], recall: number): ColdEntrant {
  return { title, engine, recall, open: [], fresh: [] };
}

async function prepareSerac(run: Run, scenarios: readonly Scenario[], judgeOf: JudgeOf): Promise<Prepared["tuned"]> {
  const tuned = new Map<Scenario, { setting: number; recall: number }>();
  async function bringTo(state: IndexState, work: (engine: Engine) => Promise<void>): Promise<void> {
    run.onProgress(`Building Serac's ${state} index`);
    const engine = await openNode(folderOf(run, state), { background: false });
    try {
      await work(engine);
      for (const scenario of scenarios.filter((each) => each.state === state)) {
        const { question, recall } = scenario;
        const choice = await judgeOf(scenario).choose(EFFORTS, recall, (effort) =>
          seracSearch(engine, question, effort),
        );
        if (!choice) throw new Error(`Serac does not reach a recall of ${recall} at any effort`);
        tuned.set(scenario, choice);
      }
      await upload(join(folderOf(run, state), "store"), run.endpoint, state);
    } finally {
      await engine.close();
    }
  }
  await bringTo("lived-in", (engine) => loadLivedIn(engine, run.dataset));
  cpSync(folderOf(run, "lived-in"), folderOf(run, "optimized"), { recursive: true });
  await bringTo("optimized", (engine) => engine.optimize(NAME));
  return tuned;
}

async function prepareLance(
  run: Run,
  scenarios: readonly Scenario[],
  judgeOf: JudgeOf,
): Promise<Map<Scenario, ColdEntrant[]>> {
  const peerFolder = await installPeer("lancedb", { cacheFolder: CACHE_FOLDER, onProgress: run.onProgress });
  const peers = new Map(scenarios.map((scenario): [Scenario, ColdEntrant[]] => [scenario, []]));
  for (const type of run.sizes.lanceIndexes) {
    const { title, settings } = LANCE_INDEXES[type];
    run.onProgress(`Building LanceDB's ${title} index`);
    const [folder, prefix] = [join(run.scratch, type), type];
    const table = await buildLance(loadLance(peerFolder).lance, folder, run.dataset, type);
    for (const scenario of scenarios) {
      const { question, recall } = scenario;
      const choice = await judgeOf(scenario).choose(settings, recall, (setting) =>
        lanceSearch(table, question, setting),
      );
      if (!choice) continue;
      const { setting } = choice;
      const words = Object.entries(setting).map((entry) => entry.join(" "));
      const engine = { name: "lancedb", prefix, setting, peerFolder } as const;
      peers.get(scenario)!.push(entrantOf([`LanceDB ${title}`, ...words].join(", "), engine, choice.recall));
    }
    table.close();
    await upload(folder, run.endpoint, prefix);
  }
  return peers;
}
