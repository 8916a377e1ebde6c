import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { KEYS_KEY } from "../../../src/access/key-file.js";
import { SeracError } from "../../../src/base/errors.js";
import { seededRandom } from "../../../src/base/random.js";
import { SteppedClock } from "../../engine/stepped-clock.js";
import { testNode } from "../../engine/test-node.js";
import { gate, WatchedStore } from "../../engine/watched-store.js";
import { testEngine, testFolder } from "../../support/engines.js";
import { testKey } from "../../support/keys.js";
import { send } from "../wire.js";
import { monitored } from "./fixtures.js";

const READY = [200, { status: "ready" }];
const unready = (reason: string) => [503, { status: "unready", reason }];
const readiness = (url: string) => send(url, "/readyz").then(({ status, json }) => [status, json()]);

async function served() {
  const [store, clock] = [new WatchedStore(), new SteppedClock()];
  const engine = await testNode({ store, clock });
  return { store, clock, engine, ...(await monitored(engine, "info")) };
}

it("asks the store at most once a second, says no while that fails, and recovers", async () => {
  const { url, store, clock, lines } = await served();
  let asked = 0;
  store.before = (_, key) => key === "ready" && asked++;
  expect(await Promise.all([url, url, url].map(readiness))).toEqual([READY, READY, READY]);
  expect(asked).toBe(1);

  store.before = () => Promise.reject(new SeracError("unavailable", "the store is away"));
  await clock.advance(1000);
  expect(await readiness(url)).toEqual(unready("store"));
  expect((await send(url, "/healthz")).status).toBe(200);
  store.before = () => {};
  await clock.advance(1000);
  expect(await readiness(url)).toEqual(READY);
  expect(lines().filter(({ event }) => event === "store")).toMatchObject([
    { level: "error", message: expect.stringContaining("is away") },
    { level: "info" },
  ]);
});

it("does not wait for a store that is silent, neither to say no nor to recover", async () => {
  const { url, store, clock } = await served();
  const asked = gate();
  store.before = (_, key) => key === "ready" && (asked.open(), gate().opened);
  const answer = readiness(url);
  await asked.opened;
  await clock.advance(2000);
  expect(await answer).toEqual(unready("store"));
  store.before = () => {};
  await clock.advance(1000);
  expect(await readiness(url)).toEqual(READY);
});

it("says no while a store's folder is gone", async () => {
  const [store, clock] = [join(testFolder(), "store"), new SteppedClock()];
  const { url } = await monitored(await testEngine({ store, runtime: { clock, random: seededRandom(1) } }));
  renameSync(store, `${store}.moved`);
  expect(await readiness(url)).toEqual(unready("store"));
  renameSync(`${store}.moved`, store);
  await clock.advance(1000);
  expect(await readiness(url)).toEqual(READY);
});

it("says no while its keys cannot be read", async () => {
  const { url, store, engine } = await served();
  await testKey(engine);
  const { bytes } = (await store.get(KEYS_KEY))!;
  await store.put(KEYS_KEY, Buffer.from("damaged"));
  await expect(engine.keys.load()).rejects.toThrow(KEYS_KEY);
  expect(await readiness(url)).toEqual(unready("keys"));
  await store.put(KEYS_KEY, bytes).then(() => engine.keys.load());
  expect(await readiness(url)).toEqual(READY);
});

it("says no once a stop is announced, and serves on", async () => {
  const { url, server } = await served();
  server.announceStop();
  expect(await readiness(url)).toEqual(unready("draining"));
  expect((await send(url, "/v1/indexes")).status).toBe(200);
});
