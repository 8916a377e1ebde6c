import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../../src/base/errors.js";
import { type Random, randomBelow, sampleBelow } from "../../src/base/random.js";
import type { Engine } from "../../src/engine/engine.js";
import { exactDistance, nearestRows } from "../support/brute-force.js";
import { markerOf, type ModelRow, NAME, type ObservedStore, type State } from "./model.js";

export const DEFINITION = { dimension: 4, metric: "euclidean", nonFilterableFields: [] } as const;
const KEY_COUNT = 120;
const COLOURS = ["red", "green", "blue", undefined];

type Operation = (engine: Engine, store: ObservedStore, random: Random) => Promise<unknown>;

const pick = <T>(random: Random, items: readonly T[]) => items[randomBelow(random, items.length)];
const someKeys = (random: Random, most: number) =>
  Array.from(sampleBelow(random, KEY_COUNT, 1 + randomBelow(random, most)), (n) => `k${n}`);
/** Small whole numbers, so that distances are exact and often tie. */
const someVector = (random: Random) => Array.from({ length: DEFINITION.dimension }, () => randomBelow(random, 9) - 4);

async function write(store: ObservedStore, puts: ModelRow[], deletes: string[], send: () => Promise<void>) {
  const record = { id: store.writes.length, puts, deletes, applied: false, refused: false };
  store.writes.push(record);
  try {
    await send();
  } catch (error) {
    record.refused = !hasCode(error, "unknown_outcome");
    assert(!(record.refused && record.applied), `write ${record.id} was applied, and its caller heard: ${error}`);
    throw error;
  }
  assert(record.applied, `write ${record.id} was acknowledged and is not in the log`);
}

/** Checks that the answer is right for some state that held while the read ran. */
async function read<T>(
  store: ObservedStore,
  what: string,
  ask: () => Promise<T>,
  isRight: (answer: T, rows: NonNullable<State>) => boolean,
) {
  const first = store.states.length - 1;
  let answer: T;
  try {
    answer = await ask();
  } catch (error) {
    if (hasCode(error, "not_found"))
      assert(store.states.slice(first).includes(undefined), `${what} missed an index that exists`);
    throw error;
  }
  assert(
    store.states.slice(first).some((rows) => rows && isRight(answer, rows)),
    `${what} gave an answer that was never right while it ran: ${JSON.stringify(answer).slice(0, 600)}`,
  );
}

const plain = (rows: { key: string; vector?: Float32Array; metadata?: unknown }[]) =>
  rows.map((row) => ({ ...row, vector: [...row.vector!] }));

const put: Operation = (engine, store, random) => {
  const rows = someKeys(random, 16).map((key): ModelRow => {
    const colour = pick(random, COLOURS);
    return {
      key,
      vector: someVector(random),
      metadata: { write: store.writes.length, size: randomBelow(random, 10), ...(colour && { colour }) },
    };
  });
  return write(store, rows, [], () => engine.put(NAME, rows));
};

const remove: Operation = (engine, store, random) => {
  const keys = [...someKeys(random, 10), markerOf(store.writes.length)];
  return write(store, [], keys, () => engine.delete(NAME, keys));
};

const get: Operation = (engine, store, random) => {
  const keys = someKeys(random, 30);
  const ask = async () => plain(await engine.get(NAME, keys, { vector: true, metadata: true }));
  return read(store, "get", ask, (answer, rows) =>
    isDeepStrictEqual(
      answer,
      keys.flatMap((key) => rows.get(key) ?? []),
    ),
  );
};

export const listEverything: Operation = (engine, store) => {
  const ask = async () => plain((await engine.list(NAME, { limit: KEY_COUNT, vector: true, metadata: true })).rows);
  return read(store, "list", ask, (answer, rows) =>
    isDeepStrictEqual(
      answer,
      [...rows.keys()].sort().map((key) => rows.get(key)),
    ),
  );
};

/** Each filter beside its meaning. Most have several conditions, since rows go missing where results are combined. */
function someFilter(random: Random): [object | undefined, (metadata: ModelRow["metadata"]) => boolean] {
  const [colour, size] = [pick(random, ["red", "green", "blue"]), randomBelow(random, 10)];
  return pick<ReturnType<typeof someFilter>>(random, [
    [undefined, () => true],
    [{ colour, size: { $gte: size } }, (row) => row.colour === colour && row.size >= size],
    [
      { colour: { $ne: colour }, size: { $gt: 1, $lte: size } },
      (row) => row.colour !== colour && row.size > 1 && row.size <= size,
    ],
    [
      { $or: [{ colour: { $exists: false } }, { size: { $in: [size, 3] } }] },
      (row) => !row.colour || row.size === size || row.size === 3,
    ],
  ]);
}

const query: Operation = (engine, store, random) => {
  const [filter, passes] = someFilter(random);
  const [vector, topK, plan] = [
    someVector(random),
    pick(random, [1, 5, 20, 200]),
    pick(random, [undefined, "exact", "scan", "graph"]),
  ];
  // At the highest effort every plan must be exact. At the default it may miss a row, but never the count.
  const effort = pick(random, [1, 1000]);
  const ask = async () =>
    (await engine.search(NAME, { vector, topK, filter, plan, effort, returnMetadata: true })).hits;
  return read(store, `query ${JSON.stringify({ filter, plan, effort })}`, ask, (hits, rows) => {
    const best = nearestRows(
      "euclidean",
      vector,
      [...rows.values()].filter((row) => passes(row.metadata)),
      topK,
    );
    const isTrue = (hit: (typeof hits)[number], rank: number) => {
      const row = rows.get(hit.key);
      if (!row || !passes(row.metadata) || !isDeepStrictEqual(hit.metadata, row.metadata)) return false;
      return (
        hit.distance === exactDistance("euclidean", vector, row.vector) &&
        (effort === 1 || hit.distance === best[rank].distance)
      );
    };
    return (
      hits.length === best.length && new Set(hits.map((hit) => hit.key)).size === best.length && hits.every(isTrue)
    );
  });
};

export const createIndex: Operation = (engine) => engine.indexes.create(NAME, DEFINITION);

const WEIGHTED: [name: string, weight: number, operation: Operation][] = [
  ["put", 28, put],
  ["delete", 10, remove],
  ["get", 10, get],
  ["list", 12, listEverything],
  ["query", 25, query],
  ["flush", 6, (engine) => engine.flush(NAME)],
  ["optimize", 5, (engine) => engine.optimize(NAME)],
  ["create", 3.6, createIndex],
  ["drop", 0.4, (engine) => engine.dropIndex(NAME)],
];

export function chooseOperation(random: Random) {
  let left = random() * WEIGHTED.reduce((sum, [, weight]) => sum + weight, 0);
  const [name, , run] = WEIGHTED.find(([, weight]) => (left -= weight) < 0)!;
  return { name, run };
}
