import { join } from "node:path";
import type { Engine } from "../../engine/engine.js";
import { openEngine } from "../../engine/open-engine.js";
import type { SearchRequest } from "../../query/search.js";
import { CountingStore } from "../../storage/counting-store.js";
import { openStore } from "../../storage/open-store.js";
import type { Store } from "../../storage/store.js";
import type { RowInput } from "../../vectors/row.js";
import { readBatches } from "../data/vector-file.js";
import { type BuildNotes, type Contender, type PlacedIndex, TOP_K } from "./contender.js";
import { groupField, groupOf, metadataOf } from "./groups.js";

const NAME = { bucket: "bench", index: "bench" };
const ROWS_PER_PUT = 1000;
/** Where an index that is in use was flushed. No four parts are of a size, so they are not merged. */
const FLUSHED_AT_SHARES = [0.64, 0.88, 0.96, 1];
const TAIL_ROWS = 1000;
const MAX_TAIL_SHARE = 0.1;

/** Without background work, so that every query meets the same state. */
function open({ folder }: PlacedIndex, store: string | Store = join(folder, "store")): Promise<Engine> {
  return openEngine({ store, cacheFolder: join(folder, "cache"), background: false });
}

function* inputs({ rows, options }: PlacedIndex, from: number, to: number): Generator<RowInput[]> {
  let next = 0;
  for (const vectors of readBatches({ ...rows, count: to }, ROWS_PER_PUT)) {
    const batch = vectors.flatMap((vector) => {
      const row = next++;
      if (row < from) return [];
      return { key: String(row), vector, metadata: options.state === "bare" ? undefined : metadataOf(row) };
    });
    if (batch.length > 0) yield batch;
  }
}

async function put(engine: Engine, index: PlacedIndex, from: number, to: number): Promise<void> {
  for (const batch of inputs(index, from, to)) await engine.put(NAME, batch);
}

async function loadOptimized(engine: Engine, index: PlacedIndex): Promise<void> {
  await put(engine, index, 0, index.rows.count);
  await engine.optimize(NAME);
}

async function loadInUse(engine: Engine, index: PlacedIndex): Promise<void> {
  const { count } = index.rows;
  const flushed = count - Math.min(TAIL_ROWS, Math.floor(count * MAX_TAIL_SHARE));
  let from = 0;
  for (const share of FLUSHED_AT_SHARES) {
    const to = Math.round(flushed * share);
    await put(engine, index, from, to);
    await engine.optimize(NAME, "tiers");
    from = to;
  }
  await put(engine, index, flushed, count);
}

async function notesOn(engine: Engine): Promise<BuildNotes> {
  const { segments, unflushedChanges } = await engine.status(NAME);
  // Loaded here, so that it takes no memory in a process that serves.
  const { measureStorage } = await import("../../engine/stats/stats.js");
  const { parts, indexes, objects } = engine;
  const { history, log } = (await measureStorage({ vectors: parts.vectors, indexes, objects }, NAME)).indexes[0]!.parts;
  return {
    remark: `rows by segment: ${segments.map(({ rows }) => rows).join(", ")}; unflushed: ${unflushedChanges}`,
    expiringBytes: history + (unflushedChanges === 0 ? log : 0),
  };
}

/** The whole engine with its default settings, on a folder. */
export const contender: Contender = {
  async build(index, timed) {
    const engine = await open(index);
    try {
      await engine.buckets.create(NAME.bucket);
      const { rows, metric, options } = index;
      await engine.indexes.create(NAME, { dimension: rows.dimension, metric, nonFilterableFields: [] });
      await timed(() => (options.state === "in use" ? loadInUse : loadOptimized)(engine, index));
      return await notesOn(engine);
    } finally {
      await engine.close();
    }
  },

  async open(index) {
    const store = new CountingStore(await openStore(join(index.folder, "store")));
    const engine = await open(index, store);
    const returnMetadata = index.options.state === "in use";
    return {
      prepare(queries, { effort = 1, maxStalenessMs = 0 }, oneIn) {
        const requests = queries.map((vector, query): SearchRequest => ({
          vector,
          topK: TOP_K,
          effort: Number(effort),
          maxStalenessMs: Number(maxStalenessMs),
          returnMetadata,
          ...(oneIn && { where: `${groupField(oneIn)} = :wanted`, params: { wanted: groupOf(query, oneIn) } }),
        }));
        return async (query) => (await engine.search(NAME, requests[query]!)).hits.map(({ key }) => Number(key));
      },
      requests() {
        const { get, put, putIf, list } = store.counters.requests;
        return { gets: get, putsAndLists: put + putIf + list };
      },
    };
  },
};
