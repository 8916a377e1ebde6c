import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { Overdue } from "../../src/base/deadline.js";
import type { Engine } from "../../src/engine/engine.js";
import { readSource } from "../../src/engine/rag-source.js";
import { Service } from "../../src/engine/service.js";
import { SteppedClock } from "./stepped-clock.js";
import { copyInto, DOCS, failure, lazily, numberedRows, restart, testNode } from "./test-node.js";
import { ask, indexedNode, ORIGIN } from "./test-service.js";
import { gate, WatchedStore } from "./watched-store.js";

const queryTimeoutMs = 5000;
const OVERDUE = failure("invalid", "time limit of 5 s");
const TABLE = { bucket: DOCS.bucket, table: "crm.people" };
const SUBQUERY = "n IN (SELECT id FROM crm.people WHERE id >= 0)";

/** Each look at it finds that time has passed, and no timer fires, so only the work's own checks can end it. */
class HurryingClock extends SteppedClock {
  stepMs = 0;
  looks = 0;
  private aheadMs = 0;

  override now() {
    this.looks++;
    return super.now() + (this.aheadMs += this.stepMs);
  }
}

const filledStore = lazily(async () => {
  const engine = await indexedNode({ textField: "text" });
  const rows = numberedRows(0, 10_000).map((row, n) => ({ ...row, metadata: { n, text: `w${n % 7}`, id: `r${n}` } }));
  await engine.put(DOCS, rows);
  await engine.flush(DOCS);
  return engine.parts.vectors.store;
});

async function addTable(engine: Engine, files: number) {
  await engine.lakehouse.tables.create({ ...TABLE, columns: ["id long"] });
  for (let id = 0; id < files; id++) await engine.lakehouse.tables.append({ ...TABLE, rows: [{ id }] });
}

describe("a read that runs past the time limit", () => {
  const manyPatterns = Array.from({ length: 40 }, (_, n) => `id LIKE '%${n}%x%'`).join(" OR ");

  it.each<[string, (engine: Engine) => Promise<unknown>]>([
    ["a filter", (engine) => ask(engine, { where: manyPatterns })],
    [
      "a restricted filter",
      (engine) => ask(engine.viewedBy({ restriction: { labels: [], filters: [] } }), { where: manyPatterns }),
    ],
    ["a batch", (engine) => new Service(engine).queryBatch({ queries: [{ ...DOCS, where: manyPatterns }] })],
    ["facets", (engine) => engine.count({ ...DOCS, facets: ["id", "n"] })],
    ["a recall", (engine) => engine.measureRecall(DOCS, { topK: 10, samples: 50 })],
    ["a table scan", (engine) => engine.lakehouse.tables.scan(TABLE)],
    ["a subquery", (engine) => engine.count({ ...DOCS, where: SUBQUERY })],
    ["the subquery of a delete", (engine) => engine.deleteWhere(DOCS, { where: SUBQUERY })],
  ])("ends by itself, and is answered when it has the time: %s", async (name, read) => {
    const clock = new HurryingClock();
    const engine = await testNode({
      store: await copyInto(new WatchedStore(), await filledStore()),
      clock,
      queryTimeoutMs,
    });
    if (/table|subquery/.test(name)) await addTable(engine, 12);
    await engine.count(DOCS);
    clock.stepMs = queryTimeoutMs / 10;
    await expect(read(engine)).rejects.toMatchObject(OVERDUE);
    // Work that went on would keep asking the time.
    for (let turn = 0; turn < 5; turn++) await nextTurn();
    const { looks } = clock;
    for (let turn = 0; turn < 20; turn++) await nextTurn();
    expect(clock.looks).toBe(looks);
    clock.stepMs = 0;
    await read(engine);
  });

  it("ends a listing that finds only hidden objects", async () => {
    const clock = new HurryingClock();
    const engine = await testNode({ clock, queryTimeoutMs });
    await engine.objects.buckets.create("files");
    const hidden = { bucket: "files", body: Buffer.alloc(0), tags: [["security-label", "x"] as const] };
    await Promise.all(Array.from({ length: 300 }, (_, n) => engine.objects.put({ ...hidden, key: `k${n}` })));
    const list = () => engine.viewedBy({ restriction: { labels: [], filters: [] } }).objects.list({ bucket: "files" });
    expect((await list()).items).toEqual([]);
    clock.stepMs = queryTimeoutMs;
    await expect(list()).rejects.toMatchObject(OVERDUE);
  });

  it("is not taken for a source that the index lacks", async () => {
    const engine = await indexedNode({ textField: "text" });
    const query = engine.queryWithRoot.bind(engine);
    engine.queryWithRoot = (request) =>
      request.where?.includes("_key") ? query(request) : Promise.reject(new Overdue(queryTimeoutMs));
    await expect(readSource(engine, { ...DOCS, source: "a.txt" })).rejects.toMatchObject(OVERDUE);
  });

  it("is refused on time while it waits for the store, and reads nothing more afterwards", async () => {
    const [store, clock] = [await copyInto(new WatchedStore(), await filledStore()), new SteppedClock()];
    const engine = await testNode({ store, clock, queryTimeoutMs });
    await engine.count(DOCS);
    const held = gate();
    const read: string[] = [];
    store.before = (_, key) => (read.push(key), held.opened);
    const outcomes: unknown[] = [];
    const search = () =>
      engine.search(DOCS, { vector: ORIGIN, topK: 1, effort: "exact" }).catch((error) => outcomes.push(error));
    void search();
    await clock.advance(2000);
    void search();
    await clock.advance(2999);
    expect(outcomes).toEqual([]);
    await clock.advance(1);
    expect(outcomes).toMatchObject([OVERDUE]);
    await clock.advance(2000);
    expect(outcomes).toMatchObject([OVERDUE, OVERDUE]);
    held.open();
    await clock.advance(1000);
    expect(read.filter((key) => key.endsWith(".parquet"))).toEqual([]);
  });

  it("does not take with it a later query that shares its subquery", async () => {
    const [store, clock] = [new WatchedStore(), new SteppedClock()];
    const first = await indexedNode({}, { store, clock });
    await first.put(DOCS, numberedRows(0, 3));
    await addTable(first, 1);
    const engine = await restart(first, { queryTimeoutMs });
    const count = () => engine.count({ ...DOCS, where: SUBQUERY });
    const held = gate();
    const { sources } = engine.lakehouse;
    const read = sources.read.bind(sources);
    sources.read = (source, use, options) =>
      read(source, (table) => use({ ...table, plan: (filter) => held.opened.then(() => table.plan(filter)) }), options);
    const early = expect(count()).rejects.toMatchObject(OVERDUE);
    await clock.advance(4000);
    const late = count();
    await clock.advance(1000);
    await early;
    held.open();
    expect(await late).toMatchObject({ count: 1 });
  });
});

it("sets one timer for any number of fast queries", async () => {
  const clock = new SteppedClock();
  const engine = await indexedNode({}, { clock, queryTimeoutMs });
  const before = clock.pendingTimers;
  for (let i = 0; i < 20; i++) await engine.count(DOCS);
  expect(clock.pendingTimers).toBe(before + 1);
  await clock.advance(queryTimeoutMs);
  expect(clock.pendingTimers).toBe(before);
});
