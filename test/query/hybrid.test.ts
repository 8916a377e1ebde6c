import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { Service } from "../../src/engine/service.js";
import {
  atEveryStage,
  DOCS,
  failure,
  keysOf,
  putAndFlush,
  restart,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { ask, indexedNode, keysFor, ORIGIN } from "../engine/test-service.js";
import { WatchedStore } from "../engine/watched-store.js";

const WORDS = ["disk", "pool", "cache", "queue", "socket", "thread", "lock", "heap"];

function randomRows(count: number, seed: number) {
  const random = seededRandom(seed);
  const words = () => Array.from({ length: 1 + random() * 9 }, () => WORDS[Math.floor(random() ** 2 * 8)]).join(" ");
  return Array.from({ length: count }, (_, i) => ({
    key: `row-${i}`,
    vector: [random(), random(), 0, 0],
    metadata: { text: words(), title: words(), n: i },
  }));
}

/** BM25 as its paper has it, for texts of plain words. */
function plainScores(texts: string[], query: string) {
  const documents = texts.map((text) => text.split(" "));
  const mean = documents.flat().length / documents.length;
  return documents.map((words) =>
    query.split(" ").reduce((sum, term) => {
      const holders = documents.filter((each) => each.includes(term)).length;
      const times = words.filter((word) => word === term).length;
      const rarity = Math.log(1 + (documents.length - holders + 0.5) / (holders + 0.5));
      return sum + (rarity * times) / (times + 1.2 * (0.25 + (0.75 * words.length) / mean));
    }, 0),
  );
}

describe("keyword search", () => {
  it("scores by the live rows of all segments and the memtable, whatever the predicate", async () => {
    const engine = await indexedNode({ textField: "text" });
    const [old, newer] = [randomRows(300, 1), randomRows(120, 2)];
    await putAndFlush(engine, old.slice(0, 200));
    await putAndFlush(engine, old.slice(200));
    await putAndFlush(engine, newer.slice(0, 60));
    await engine.put(DOCS, newer.slice(40));
    await engine.delete(DOCS, ["row-100", "row-250"]);
    const live = [...newer, ...old.slice(120)].filter(({ key }) => key !== "row-100" && key !== "row-250");
    const scores = plainScores(
      live.map((row) => row.metadata.text),
      "lock heap",
    );
    const expected = live.flatMap(({ key, metadata }, i) =>
      scores[i] > 0 && metadata.n < 150 ? [[key, scores[i]]] : [],
    );

    await atEveryStage(engine, async (node, stage) => {
      const { hits } = await ask(node, { text: "Locks, heap!", mode: "keyword", where: "n < 150", topK: 1000 });
      const scale = hits[0].score! / Math.max(...expected.map(([, score]) => Number(score)));
      expect(Object.fromEntries(hits.map(({ key, score }) => [key, score! / scale])), stage).toEqual(
        Object.fromEntries(expected.map(([key, score]) => [key, expect.closeTo(Number(score), 6)])),
      );
      expect(hits.map((hit) => hit.score)).toEqual(hits.map((hit) => hit.score!).sort((a, b) => b - a));
    });
  });

  it("finds the best sums over several fields, and serves a field that is set up late at once", async () => {
    const engine = await indexedNode({ textField: "text" });
    const other = await testNode({ store: engine.parts.vectors.store });
    await putAndFlush(engine, randomRows(400, 3));
    const keywords = [
      { field: "text", text: "heap lock" },
      { field: "title", text: "thread socket" },
    ];
    await expect(other.search(DOCS, { keywords, topK: 5 })).rejects.toMatchObject(
      failure("invalid", '"title" is not set up'),
    );

    await engine.changeTextFields(DOCS, (fields) => [...fields, { field: "title", language: "none" }]);
    const all = (await other.search(DOCS, { keywords, topK: 400 })).hits;
    expect(all[0].keywordScores!.every((score) => score > 0)).toBe(true);
    expect((await other.search(DOCS, { keywords, topK: 5 })).hits).toEqual(all.slice(0, 5));
    await engine.optimize(DOCS);
    expect(await storedKeys(engine.parts.vectors.store, /\.segment$/)).toHaveLength(2);
    expect((await (await restart(engine)).search(DOCS, { keywords, topK: 400 })).hits).toEqual(all);
  });

  it("reads the default text of an index that names no text field, or says that there is none", async () => {
    const engine = await indexedNode();
    await putAndFlush(engine, [{ key: "bare", vector: ORIGIN }]);
    const request = { text: "disks", mode: "keyword" } as const;
    await expect(ask(engine, request)).rejects.toMatchObject(failure("invalid", "has no text field"));
    await new Service(engine).upsert({ ...DOCS, rows: [{ key: "a", vector: ORIGIN, text: "a disk" }] });
    await atEveryStage(engine, async (node) =>
      expect((await ask(node, request)).hits).toMatchObject([{ key: "a", text: "a disk" }]),
    );
  });

  it("keeps an upsert's text in the field that it searches, and never drops the index's own", async () => {
    const engine = await indexedNode();
    await engine.changeTextFields(DOCS, () => [{ field: "title", language: "none" }]);
    await new Service(engine).upsert({ ...DOCS, rows: [{ key: "a", vector: ORIGIN, text: "zebra" }] });
    expect((await ask(engine, { text: "zebra", mode: "keyword" })).hits).toMatchObject([
      { metadata: { title: "zebra" } },
    ]);
    const own = await indexedNode({ textField: "text", language: "german" });
    await expect(own.changeTextFields(DOCS, () => [])).rejects.toMatchObject(failure("conflict", "stays searchable"));
  });

  it("names a segment whose postings are damaged, and optimize mends it", async () => {
    const engine = await indexedNode({ textField: "text" });
    const { store } = engine.parts.vectors;
    await putAndFlush(engine, randomRows(50, 4));
    const request = { text: WORDS.join(" "), mode: "keyword" } as const;
    const expected = await keysFor(engine, request);
    const [key] = await storedKeys(store, /\.segment$/);
    const bytes = Uint8Array.from((await store.get(key))!.bytes);
    await store.put(key, bytes.fill(0xff, bytes.length - 40));
    const fresh = await restart(engine);
    await expect(ask(fresh, request)).rejects.toMatchObject(failure("corrupt", key));
    await fresh.optimize(DOCS);
    expect(await keysFor(fresh, request)).toEqual(expected);
  });

  it("takes a bounded number of round trips from a cold node, however many segments there are", async () => {
    const store = new WatchedStore();
    const engine = await indexedNode({ textField: "text" }, { store });
    const rows = randomRows(300, 5);
    for (let from = 0; from < 300; from += 100) await putAndFlush(engine, rows.slice(from, from + 100));
    const cold = await restart(engine);
    // The root, the log, the segments, the heads of their postings, dictionaries, postings, and the hits' metadata.
    expect(await store.roundTripsOf(() => ask(cold, { text: "disk", mode: "keyword" }))).toBeLessThanOrEqual(7);
  });
});

describe("a hybrid query", () => {
  const rows = [
    ...randomRows(300, 6).map((row) => ({ ...row, metadata: { text: `conn reset by ${row.metadata.text}` } })),
    { key: "near", vector: ORIGIN, metadata: { text: "the peer hung up" } },
    {
      key: "code",
      vector: [0.4, 0.4, 0.3, 0],
      metadata: { text: "the log shows ERR_CONN_RESET again, long after the deploy" },
    },
  ];
  const request = { text: "ERR_CONN_RESET", vector: ORIGIN };

  it("puts first the one row with an error code, though a hundred others are nearer", async () => {
    const engine = await indexedNode({ textField: "text" });
    await engine.put(DOCS, rows);
    await atEveryStage(engine, async (node, stage) => {
      expect(await keysFor(node, { vector: ORIGIN, topK: 50 })).not.toContain("code");
      const { hits } = await ask(node, request);
      expect(hits[0], stage).toMatchObject({ key: "code", distance: expect.closeTo(0.41, 5) });
      expect(hits.every(({ score }) => score! >= 0 && score! <= 1)).toBe(true);
    });
  });

  it("follows one side alone at the extreme weights, and adds reciprocal ranks if asked", async () => {
    const engine = await indexedNode({ textField: "text" });
    await putAndFlush(engine, rows);
    const byVector = await keysFor(engine, { vector: ORIGIN, topK: 100 });
    const byKeyword = await keysFor(engine, { text: request.text, mode: "keyword", topK: 100 });
    expect(await keysFor(engine, { ...request, fusion: { vectorWeight: 1 } })).toEqual(byVector.slice(0, 10));
    expect(await keysFor(engine, { ...request, fusion: { vectorWeight: 0 } })).toEqual(byKeyword.slice(0, 10));
    const { hits } = await ask(engine, { ...request, fusion: { method: "ranks" }, topK: 30 });
    const share = (list: string[], key: string) => (list.includes(key) ? 1 / (61 + list.indexOf(key)) : 0);
    for (const { key, score } of hits) expect(score).toBeCloseTo(share(byVector, key) + share(byKeyword, key), 12);
  });

  it("drops keyword matches past the distance threshold, and fills up from the vectors when no word matches", async () => {
    const engine = await indexedNode({ textField: "text" });
    await putAndFlush(engine, rows);
    const { hits } = await ask(engine, { ...request, maxDistance: 0.05, topK: 100 });
    expect(keysOf(hits).sort()).toEqual(
      (await keysFor(engine, { vector: ORIGIN, maxDistance: 0.05, topK: 100 })).sort(),
    );
    expect(await keysFor(engine, { vector: ORIGIN, text: "zebra ?!" })).toEqual(
      await keysFor(engine, { vector: ORIGIN }),
    );
  });
});
