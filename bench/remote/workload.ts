// What both engines store and are asked.
import type { Dataset } from "../../dist/bench/data/dataset.js";
import { groundTruth, type GroundTruth, recallOf } from "../../dist/bench/data/ground-truth.js";
import { firstRows, readAll } from "../../dist/bench/data/vector-file.js";
import { TOP_K } from "../suite.js";

const SHELVES = "abcdefghij";
const WANTED_SHELF = "d";
/** A tenth of the rows pass. Both engines take it as it is. */
export const FILTER = `shelf = '${WANTED_SHELF}'`;
/** No segment's bounds allow it, so a query with it reads the root and the log, and nothing else. */
export const IMPOSSIBLE_FILTER = "shelf = 'z'";

export interface Question {
  readonly returnsMetadata: boolean;
  readonly isFiltered: boolean;
}

/** Returns the numbers of the nearest rows. */
export type Search = (vector: Float32Array) => Promise<number[]>;

export function metadataOf(row: number): { shelf: string; title: string } {
  return {
    shelf: SHELVES[row % SHELVES.length]!,
    title: `Passage ${row} of the benchmark, under a title of an ordinary length`,
  };
}

/** Chooses settings on the tuning queries, and measures their recall on the others. */
export class Judge {
  private readonly tuning: GroundTruth;
  private readonly reported: GroundTruth;

  private constructor(tuning: GroundTruth, reported: GroundTruth) {
    this.tuning = tuning;
    this.reported = reported;
  }

  static async of({ rows, metric, ...sets }: Dataset, queryCount: number, isFiltered: boolean): Promise<Judge> {
    const passing = [...Array(rows.count).keys()].filter((row) => metadataOf(row).shelf === WANTED_SHELF);
    const among = isFiltered ? () => passing : undefined;
    const truthOf = (queries: Dataset["queries"]): Promise<GroundTruth> =>
      groundTruth({ rows, queries: firstRows(queries, queryCount), metric, topK: TOP_K, among });
    return new Judge(await truthOf(sets.tuningQueries), await truthOf(sets.queries));
  }

  /** The first of the settings, cheapest first, that reaches the recall; undefined if the last does not. */
  async choose<Setting>(
    settings: readonly Setting[],
    wanted: number,
    searchAt: (setting: Setting) => Search,
  ): Promise<{ setting: Setting; recall: number } | undefined> {
    let [low, high] = [0, settings.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((await recallAt(this.tuning, searchAt(settings[middle]!))) >= wanted) high = middle;
      else low = middle + 1;
    }
    const setting = settings[low];
    return setting === undefined ? undefined : { setting, recall: await recallAt(this.reported, searchAt(setting)) };
  }
}

async function recallAt(truth: GroundTruth, search: Search): Promise<number> {
  const answers = [];
  for (const query of readAll(truth.queries)) answers.push(await search(query));
  return recallOf(truth, answers);
}
