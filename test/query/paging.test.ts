import { expect, it } from "vitest";
import type { Engine } from "../../src/engine/engine.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import { DOCS, failure, keysOf, numberedRows, putAndFlush, testNode } from "../engine/test-node.js";
import { ask, indexedNode, ORIGIN, type Query } from "../engine/test-service.js";
import { clusteredVectors } from "../support/engines.js";

const MINUTE_MS = 60_000;

/** Three distances and two scores among 600 rows. */
const tiedRows = (version: number) =>
  Array.from({ length: 600 }, (_, i) => ({
    key: `row-${(i * 7919) % 600}`,
    vector: [(i + version) % 3, 1, 0, 0],
    metadata: { version, pair: i >> 1, text: (i + version) % 2 ? "disk full" : "disk is nearly full now" },
  }));

async function allPages(nodes: Engine[], request: Query, between: (page: number) => Promise<unknown>) {
  const hits = [];
  for (let page = 0, cursor; page === 0 || cursor; page++) {
    const reply = await ask(nodes[page % nodes.length], { ...request, cursor });
    hits.push(...reply.hits);
    cursor = reply.nextCursor;
    await between(page);
  }
  return hits;
}

it.each([
  ["a vector query", { vector: ORIGIN }, 600],
  ["a keyword query", { text: "disk", mode: "keyword" }, 600],
  ["a hybrid query", { text: "disk", vector: ORIGIN }, 600],
  ["a diverse query", { vector: ORIGIN, mmr: true }, 600],
  ["a grouped query", { vector: ORIGIN, groupBy: "pair" }, 300],
  ["a listing", { where: "version = 0" }, 600],
] as const)(
  "gives each tied row of %s once, while two nodes upsert, flush and merge them",
  async (_, request, count) => {
    const first = await indexedNode({ textField: "text" });
    const second = await testNode({ store: first.parts.vectors.store });
    await putAndFlush(first, tiedRows(0).slice(0, 550));
    await first.put(DOCS, tiedRows(0).slice(500));

    const hits = await allPages([first, second], { ...request, topK: 70 }, async (page) => {
      await second.put(DOCS, [...tiedRows(page + 1).slice(page * 50), { key: `new-${page}`, vector: ORIGIN }]);
      if (page % 3 === 1) await first.flush(DOCS);
      if (page === 5) await second.optimize(DOCS);
    });
    const identities = hits.map(({ key, metadata }) => ("groupBy" in request ? metadata.pair : key));
    expect([hits.length, new Set(identities).size]).toEqual([count, count]);
    expect(new Set(hits.map(({ metadata }) => metadata.version))).toEqual(new Set([0]));
  },
);

it("keeps a group within its size over all the pages, though each page fuses other rows of it", async () => {
  const engine = await indexedNode({ textField: "text" });
  const rows = clusteredVectors(900, 4).map((vector, i) => {
    return {
      key: `${i}`,
      vector,
      metadata: { group: i % 150, text: `${"disk ".repeat(1 + (i % 7))}${"x ".repeat(i % 11)}` },
    };
  });
  await putAndFlush(engine, rows);
  const request = { vector: ORIGIN, text: "disk", groupBy: "group", groupSize: 2, topK: 40 };
  const groups = (await allPages([engine], request, async () => {})).map(({ metadata }) => Number(metadata.group));
  expect(groups.sort((a, b) => a - b)).toEqual(Array.from({ length: 300 }, (_, i) => i >> 1));
});

it("orders the pages of an exact query as one long answer, and ends without an empty page", async () => {
  const engine = await indexedNode();
  await putAndFlush(engine, tiedRows(0));
  let pages = 0;
  const request = { vector: ORIGIN, effort: "exact" } as const;
  const hits = await allPages([engine], { ...request, topK: 100 }, async () => pages++);
  expect(hits).toEqual((await ask(engine, { ...request, topK: 600 })).hits);
  expect(pages).toBe(6);
});

it("keeps now() as it was on the first page", async () => {
  const clock = new SteppedClock();
  const engine = await indexedNode({}, { clock });
  const opened = new Date(clock.now()).toISOString();
  await engine.put(
    DOCS,
    numberedRows(0, 4).map((row) => ({ ...row, metadata: { opened } })),
  );
  const request = { where: "opened > now() - interval '1 minute'", topK: 1 };
  expect(await allPages([engine], request, () => clock.advance(MINUTE_MS))).toHaveLength(4);
  expect((await ask(engine, request)).hits).toEqual([]);
});

it("says that a cursor has expired once its log is trimmed, unless it rests on a snapshot", async () => {
  const clock = new SteppedClock();
  const engine = await indexedNode({}, { clock });
  const request = { vector: ORIGIN, topK: 2 };
  await putAndFlush(engine, numberedRows(0, 3));
  const onSnapshot = (await ask(engine, request)).nextCursor;
  await engine.put(DOCS, numberedRows(3, 4));
  const onLog = (await ask(engine, request)).nextCursor;
  await engine.put(DOCS, numberedRows(4, 5));
  await engine.optimize(DOCS);
  await clock.advance(6 * MINUTE_MS);
  await engine.optimize(DOCS);

  expect(keysOf((await ask(engine, { ...request, cursor: onSnapshot })).hits)).toEqual(["row-00002"]);
  await expect(ask(engine, { ...request, cursor: onLog })).rejects.toMatchObject(failure("invalid", "has expired"));
});

it("refuses a cursor that is damaged, is another query's, or is that of an index since made again", async () => {
  const engine = await indexedNode();
  await engine.put(DOCS, numberedRows(0, 30));
  const cursor = (await ask(engine, { vector: ORIGIN })).nextCursor!;
  for (const damaged of ["", "abc", cursor.slice(0, -1), cursor.slice(5), `${cursor}.x`])
    await expect(ask(engine, { vector: ORIGIN, cursor: damaged })).rejects.toMatchObject(failure("invalid", "damaged"));
  for (const other of [{ vector: [1, 0, 0, 0] }, { vector: ORIGIN, where: "n > 3" }])
    await expect(ask(engine, { ...other, cursor })).rejects.toMatchObject(failure("invalid", "another query"));

  await engine.dropIndex(DOCS);
  const again = await indexedNode({}, { store: engine.parts.vectors.store });
  await again.put(DOCS, numberedRows(0, 30));
  await expect(ask(again, { vector: ORIGIN, cursor })).rejects.toMatchObject(failure("invalid", "has expired"));
});
