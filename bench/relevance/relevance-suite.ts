import { join } from "node:path";
import { formatNumber } from "../../dist/bench/report/format.js";
import type { Section, Table, Verdict } from "../../dist/bench/report/report.js";
import { mean, verdict } from "../../dist/bench/report/spread.js";
import { loadSciFact } from "../datasets/scifact.js";
import { loadStormEvents, stormCollection } from "../datasets/storm-events.js";
import type { SuiteContext } from "../suite.js";
import { OFF_TOPIC } from "./identifiers.js";
import { type CollectionScores, measureCollection, type SetScores, WAY_NAMES } from "./measure-collection.js";

const PUBLISHED = { keyword: 0.679, vector: 0.645 };
const TOLERANCE = 0.015;
const MIN_HYBRID = 0.71;
const WAY_TITLES = ["Keyword", "Vector", "Hybrid", "Hybrid by ranks"];

/** The quality of text search through Serac's own API, with the default models and settings. */
export async function relevanceSuite(context: SuiteContext): Promise<Section[]> {
  const collections = [loadSciFact(context.datasets), stormCollection(loadStormEvents(context.datasets))];
  const results: CollectionScores[] = [];
  for (const collection of collections)
    results.push(await measureCollection(join(context.scratch, collection.name), collection, context));
  const method = [
    results.map(({ name, documents }) => `${name} has ${formatNumber(documents)} documents.`).join(" "),
    "The lead is the hybrid's over the better of its two sides, give or take two standard errors.",
  ];
  return [
    {
      id: "relevance",
      title: "Relevance",
      method,
      charts: [],
      tables: [qualityTable(results), identifierTable(results)],
      verdicts: judge(results),
      data: { results },
    },
  ];
}

/** The noise is two standard errors of the mean of the queries' differences. */
function leadOf({ scores }: SetScores): { lead: number; noise: number } {
  const better = mean(scores.keyword) > mean(scores.vector) ? scores.keyword : scores.vector;
  const gaps = scores.hybrid.map((score, i) => score - better[i]!);
  const lead = mean(gaps);
  return { lead, noise: 2 * Math.sqrt(mean(gaps.map((gap) => (gap - lead) ** 2)) / Math.max(1, gaps.length - 1)) };
}

const firstShare = (scores: readonly number[]): number => mean(scores.map((score) => Number(score === 1)));

function judge(results: readonly CollectionScores[]): Verdict[] {
  const { scores } = results[0]!.sets[0]!;
  return [
    ...(["keyword", "vector"] as const).map((way) =>
      verdict(
        `SciFact, ${way}: within ${TOLERANCE} of the published ${PUBLISHED[way]}`,
        mean(scores[way]),
        (ndcg) => Math.abs(ndcg - PUBLISHED[way]) <= TOLERANCE,
      ),
    ),
    verdict(`SciFact, hybrid: ${MIN_HYBRID} or more`, mean(scores.hybrid), (ndcg) => ndcg >= MIN_HYBRID),
    ...results.flatMap(({ name, sets, identifiers }) => [
      ...sets.map((set) => {
        const { lead, noise } = leadOf(set);
        const target = `${name}, ${set.name}: the hybrid's lead is above -${noise.toFixed(3)}, its noise`;
        return verdict(target, lead, () => lead >= -noise);
      }),
      ...identifiers
        .filter((set) => set.name !== OFF_TOPIC)
        .map((set) =>
          verdict(
            `${name}, an identifier ${set.name}: the share of hybrid queries that put its row first is 1`,
            firstShare(set.scores.hybrid),
            (share) => share === 1,
          ),
        ),
    ]),
  ];
}

function qualityTable(results: readonly CollectionScores[]): Table {
  const rows = results.flatMap(({ name, sets }) =>
    sets.map((set) => {
      const { lead, noise } = leadOf(set);
      const { queries, before, after } = set.reranked;
      return [
        `${name}, ${set.name}`,
        set.scores.hybrid.length,
        ...WAY_NAMES.map((way) => mean(set.scores[way])),
        `${lead.toFixed(3)} ± ${noise.toFixed(3)}`,
        `${before.toFixed(3)} to ${after.toFixed(3)}, on ${queries}`,
      ];
    }),
  );
  return { title: "nDCG@10", columns: ["Queries", "Count", ...WAY_TITLES, "Lead", "Hybrid, reranked"], rows };
}

function identifierTable(results: readonly CollectionScores[]): Table {
  const rows = results.flatMap(({ name, identifiers }) =>
    identifiers.map((set) => [name, set.name, ...WAY_NAMES.map((way) => 100 * firstShare(set.scores[way]))]),
  );
  const title = "How often the one row that holds an identifier is first, in percent";
  return { title, columns: ["Collection", "The identifier is", ...WAY_TITLES], rows };
}
