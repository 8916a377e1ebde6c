import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, it } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import { seededRandom } from "../../../src/base/random.js";
import { Subprocess } from "../../../src/base/subprocess.js";
import { CountingStore } from "../../../src/storage/counting-store.js";
import { followingNode, ModelTable, reviews, SOURCE } from "../../engine/lakehouse/links/model-table.js";
import { withPolicy } from "../../engine/policies/test-bucket.js";
import { SteppedClock } from "../../engine/stepped-clock.js";
import * as nodes from "../../engine/test-node.js";
import { gate, WatchedStore } from "../../engine/watched-store.js";
import { testEngine } from "../../support/engines.js";
import { send } from "../wire.js";
import { eventually, monitored } from "./fixtures.js";

const { DOCS, definitionOf, nodeWithIndex, numberedRows } = nodes;
const QUERY = JSON.stringify({ ...DOCS, vector: [0, 0, 0, 0] });

async function engineOn(store: WatchedStore, clock?: SteppedClock) {
  const engine = await testEngine({ store, runtime: clock && { clock, random: seededRandom(1) } });
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(DOCS, definitionOf());
  return engine;
}

it("counts and times requests by protocol, operation and status, and refusals by cause", async () => {
  const { url, scrape } = await monitored(await nodeWithIndex());
  for (const body of [QUERY, QUERY, "{"]) await send(url, "/v1/query", { body });
  await send(url, "/ListVectorBuckets", { body: "{}" });
  await send(url, "/v1/query", {
    body: QUERY,
    headers: { "content-length": String(2 ** 32), connection: "close" },
  }).catch(() => {});
  await eventually(async () =>
    expect(await scrape()).toMatchObject({
      'serac_requests_total{protocol="v1",operation="query",status="200"}': 2,
      'serac_requests_total{protocol="v1",operation="query",status="400"}': 1,
      'serac_requests_total{protocol="s3vectors",operation="ListVectorBuckets",status="200"}': 1,
      'serac_request_duration_seconds_count{protocol="v1",operation="query"}': 3,
      'serac_refusals_total{cause="too_large"}': 1,
      serac_requests_in_flight: 1,
    }),
  );
});

it("follows rows from the write queue through the log and a build into the caches", async () => {
  const [store, clock, slot] = [new WatchedStore(), new SteppedClock(), gate()];
  const engine = await engineOn(store, clock);
  const { url, scrape } = await monitored(engine);
  const before = await scrape();
  store.before = (operation) => operation === "putIf" && slot.opened;
  const writes = [engine.put(DOCS, numberedRows(0, 20)), engine.put(DOCS, numberedRows(20, 30))];
  await eventually(async () => expect((await scrape())['serac_queue_depth{queue="writes"}']).toBe(2));
  slot.open();
  await Promise.all(writes);
  await clock.advance(7000);
  const written = await scrape();
  expect(written).toMatchObject({
    'serac_queue_depth{queue="writes"}': 0,
    serac_unflushed_changes: 30,
    serac_unflushed_age_seconds: 7,
    serac_open_indexes: 1,
  });
  for (const series of [
    'serac_store_requests_total{kind="putIf"}',
    'serac_store_bytes_total{direction="written"}',
    'serac_store_request_duration_seconds_count{kind="putIf"}',
    "serac_memtable_bytes",
  ])
    expect(written[series], series).toBeGreaterThan(before[series] ?? 0);

  const flushed = engine.flush(DOCS);
  while (engine.backlog().builds === 0) await nextTurn();
  await flushed;
  for (let i = 0; i < 2; i++) await send(url, "/v1/query", { body: QUERY });
  const warm = await scrape();
  expect(warm).toMatchObject({
    serac_unflushed_changes: 0,
    serac_unflushed_age_seconds: 0,
    'serac_queue_depth{queue="builds"}': 0,
    'serac_cache_misses_total{tier="memory"}': 1,
  });
  for (const tier of ["memory", "disk"])
    for (const name of ["serac_cache_hits_total", "serac_cache_bytes"])
      expect(warm[`${name}{tier="${tier}"}`], `${name} ${tier}`).toBeGreaterThan(0);
});

it("has as many series for many indexes as for one, counts closed ones' lag, and asks the store nothing", async () => {
  const store = new CountingStore(new WatchedStore());
  const options = { store, background: true, clock: new SteppedClock(), openLimits: { indexes: 4 } };
  const { url, scrape } = await monitored(await nodes.testNode(options));
  const addIndex = async (index: string) => {
    await send(url, "/v1/indexes", { body: JSON.stringify({ bucket: "shop", index, dimension: 1 }) });
    await send(url, `/v1/indexes/shop/${index}/upsert`, { body: '{"rows":[{"key":"a","vector":[1]}]}' });
    await send(url, `/v1/${index}`);
  };
  await addIndex("first").then(scrape);
  const series = Object.keys(await scrape());
  for (let i = 0; i < 40; i++) await addIndex(`index-${i}`);
  const requests = { ...store.counters.requests };
  const figures = await scrape();
  expect(store.counters.requests).toEqual(requests);
  expect(Object.keys(figures)).toEqual(series);
  expect(figures).toMatchObject({ serac_unflushed_indexes: 41, serac_unflushed_changes: 41 });
  expect(figures.serac_open_indexes).toBeLessThan(6);
});

it("shows the objects that wait to be embedded", async () => {
  const { engine, small, put, settle } = await withPolicy();
  const { scrape } = await monitored(engine);
  const model = gate();
  small.before = () => model.opened;
  for (const key of ["a.txt", "b.txt"]) await put(key, `text of ${key}`);
  await settle();
  expect(await scrape()).toMatchObject({ serac_unembedded_objects: 2, 'serac_queue_depth{queue="embedding"}': 2 });
  model.open();
  await settle();
  expect(await scrape()).toMatchObject({ serac_unembedded_objects: 0, 'serac_queue_depth{queue="embedding"}': 0 });
});

it("knows since when a link is behind, until it has caught up", async () => {
  const table = new ModelTable();
  table.append(reviews(0, 3));
  const { links, embedder } = await followingNode(table);
  await links.link({ ...DOCS, source: SOURCE, text: "text", key: ["id"] });
  const [asked, model, startMs] = [gate(), gate(), Date.now()];
  embedder.before = () => (asked.open(), model.opened);
  const synced = links.sync(DOCS);
  await asked.opened;
  expect(links.behindSinceMs().map((ms) => ms >= startMs)).toEqual([true]);
  model.open();
  await synced;
  expect(links.behindSinceMs()).toEqual([]);
});

it("counts store errors, background failures, dead workers, and each damaged object once", async () => {
  const store = new WatchedStore();
  const engine = await engineOn(store);
  const { url, scrape, lines } = await monitored(engine);
  store.before = () => Promise.reject(new SeracError("unavailable", "the store is away"));
  expect((await send(url, "/v1/query", { body: QUERY })).status).toBe(503);
  store.before = () => {};
  const [root] = await nodes.storedKeys(store, /docs/);
  await store.put(root, Buffer.from("damaged"));
  for (let i = 0; i < 2; i++) expect((await send(url, "/v1/query", { body: QUERY })).status).toBe(500);
  engine.parts.optimizer.onError("flush of shop/docs", new Error("no"));
  const worker = () =>
    new Promise((onEnd) =>
      new Subprocess({ entry: "#extraction-main", env: {}, onMessage() {}, onEnd }).kill("a test"),
    );
  await worker();
  await new Subprocess({ entry: "#extraction-main", env: {}, onMessage() {}, onEnd() {} }).stop();

  expect(await scrape()).toMatchObject({
    'serac_store_errors_total{kind="get"}': 1,
    'serac_background_failures_total{task="flush"}': 1,
    'serac_worker_restarts_total{worker="extraction"}': 1,
    serac_damaged_objects_total: 1,
  });
  expect(lines().filter(({ event }) => event === "damage")).toMatchObject([{ object: root }]);
});
