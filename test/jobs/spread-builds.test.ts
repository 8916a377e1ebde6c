import { existsSync, readdirSync, readlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { SeracError } from "../../src/base/errors.js";
import { MemoryGate } from "../../src/jobs/memory-gate.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { definitionOf, DOCS, failure, listEveryRow, putAndFlush, storedKeys } from "../engine/test-node.js";
import { gate } from "../engine/watched-store.js";
import { uniformVectors } from "../query/datasets.js";
import { testEngine, testFolder } from "../support/engines.js";

const DIMENSION = 4096;
/** Enough for several workers to share the job. */
const ROWS = uniformVectors(560, DIMENSION).map((vector, n) => ({ key: `${1000 + n}`, vector, metadata: { n } }));

async function engineIn(cacheFolder: string, store = new MemoryStore()) {
  const settings = { maxFileBytes: MIB };
  const engine = await testEngine({ store, cacheFolder, diskCacheBytes: 0, buildThreads: 2, settings });
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(DOCS, definitionOf({ dimension: DIMENSION }));
  return engine;
}

/** Those that this process holds open. Only Linux tells. */
function spillFiles(folder: string) {
  return readdirSync("/proc/self/fd")
    .flatMap((fd) => (existsSync(`/proc/self/fd/${fd}`) ? readlinkSync(`/proc/self/fd/${fd}`) : []))
    .filter((path) => path.startsWith(join(folder, "spill")));
}

it.runIf(process.platform === "linux")(
  "builds over a file that has no name, and leaves nothing of it or of a build that fails",
  async () => {
    const [folder, store] = [testFolder(), new MemoryStore()];
    const engine = await engineIn(folder, store);
    await putAndFlush(engine, ROWS);
    await engine.delete(DOCS, [ROWS[7].key]);
    await putAndFlush(engine, ROWS.slice(500));
    const before = await storedKeys(store, /\.parquet$/);
    let seen: string[][] = [];
    const put = store.put.bind(store);
    store.put = async (key, body) => {
      if (!key.endsWith("-3.parquet")) return put(key, body);
      seen = [readdirSync(join(folder, "spill")), spillFiles(folder)];
      throw new SeracError("unavailable", "no room");
    };
    await expect(engine.optimize(DOCS)).rejects.toMatchObject(failure("unavailable", "no room"));
    expect(seen).toEqual([[], [expect.stringContaining("(deleted)")]]);
    expect([await storedKeys(store, /\.parquet$/), spillFiles(folder)]).toEqual([before, []]);

    store.put = put;
    await engine.optimize(DOCS);
    expect([(await engine.status(DOCS)).segments, spillFiles(folder)]).toMatchObject([[{ rows: 559 }], []]);
    const digest = (rows: { key: string; vector?: Float32Array; metadata?: object }[]) =>
      rows.map(({ key, vector, metadata }) => [key, vector?.reduce((sum, value) => sum + value), metadata]);
    expect(digest(await listEveryRow(engine, { vector: true, metadata: true }))).toEqual(digest(ROWS.toSpliced(7, 1)));
    expect((await engine.search(DOCS, { vector: ROWS[300].vector, topK: 1 })).hits).toMatchObject([{ key: "1300" }]);
  },
);

it("flushes in memory when it cannot spill, and says why it cannot merge", async () => {
  const folder = testFolder();
  writeFileSync(join(folder, "spill"), "");
  const engine = await engineIn(folder);
  await putAndFlush(engine, ROWS);
  await putAndFlush(engine, ROWS.slice(0, 1));
  await expect(engine.optimize(DOCS)).rejects.toMatchObject(failure("unavailable", "choose another cache folder"));
  expect(await engine.status(DOCS)).toMatchObject({ rows: 560, unflushedChanges: 0 });
});

it("admits jobs in order while their memory fits, and one that never would alone", async () => {
  const memory = new MemoryGate(10);
  const started: number[] = [];
  const jobs = [4, 5, 20, 1].map((bytes) => {
    const end = gate();
    return { end, done: memory.hold(bytes, () => (started.push(bytes), end.opened)) };
  });
  const counts: number[] = [];
  for (const { end, done } of jobs) {
    await new Promise(setImmediate);
    counts.push(started.length);
    end.open();
    await done;
  }
  expect([started, counts]).toEqual([
    [4, 5, 20, 1],
    [2, 2, 3, 4],
  ]);
});
