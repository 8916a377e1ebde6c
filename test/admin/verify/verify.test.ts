import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { verifyStore } from "../../../src/admin/verify/verify-store.js";
import { checksum } from "../../../src/base/bytes.js";
import { randomBelow, seededRandom } from "../../../src/base/random.js";
import type { Engine } from "../../../src/engine/engine.js";
import { witnessKey } from "../../../src/storage/witness.js";
import { indexKey } from "../../../src/vectors/layout.js";
import { changeRoot } from "../../../src/vectors/maintenance/commit.js";
import type { SegmentRef } from "../../../src/vectors/root.js";
import { DOCS, failure } from "../../engine/test-node.js";
import { testEngine, testFolder } from "../../support/engines.js";
import {
  answerOf,
  AREAS,
  FILES,
  HOUR,
  keysOf,
  LINKED,
  livedInStore,
  ORDERS,
  rowsOf,
  type Step,
  type World,
} from "./lived-in-store.js";

const matching = async ({ store }: World, pattern: RegExp) => (await keysOf(store)).filter((key) => pattern.test(key));

async function removeAll(world: World, pattern: RegExp) {
  for (const key of await matching(world, pattern)) await world.store.delete(key);
}

async function expectAnswers({ answers }: World, engine: Engine, reads: readonly Step[] = AREAS.index.reads) {
  for (const read of reads) expect(await answerOf(read, engine)).toBe(answers.get(read));
}

it("writes nothing unless it is to repair", async () => {
  const world = await livedInStore();
  await removeAll(world, /\.segment$|^witnesses/);
  const refuse = () => Promise.reject(new Error("a write"));
  Object.assign(world.store, { put: refuse, putIf: refuse, delete: refuse });
  const { findings } = await verifyStore(await world.open());
  expect(new Set(findings.map(({ kind }) => kind))).toEqual(new Set(["segment", "past segment"]));
});

it("looks only at the index or the bucket that it is given, and refuses one that does not exist", async () => {
  const world = await livedInStore();
  await removeAll(world, /\.graph$|\/files\/bodies\/|^tables\/data.*-deletes/);
  const engine = await world.open();
  const kindsIn = async (scope: object) => [
    ...new Set((await verifyStore(engine, scope)).findings.map(({ kind }) => kind)),
  ];
  expect(await kindsIn({ index: LINKED })).toEqual([]);
  expect(await kindsIn({ bucket: "spare" })).toEqual([]);
  expect(await kindsIn({ index: DOCS })).toEqual(["graph"]);
  expect(await kindsIn({ bucket: DOCS.bucket })).toEqual(["graph"]);
  expect(await kindsIn({ bucket: FILES })).toEqual(["body"]);
  expect(await kindsIn({ bucket: ORDERS.bucket })).toEqual(["table file"]);
  for (const scope of [{ bucket: "nowhere" }, { index: { ...DOCS, index: "gone" } }])
    await expect(verifyStore(engine, scope)).rejects.toMatchObject(failure("not_found"));
});

it("finds, when quick, what is missing or short, and reads no large object", async () => {
  const world = await livedInStore();
  const { store } = world;
  const large = /\.(segment|graph|parquet)$|\/bodies\//;
  const { objects } = await verifyStore(await world.open());
  const get = store.get.bind(store);
  store.get = (key, range) => (large.test(key) ? Promise.reject(new Error(`read ${key}`)) : get(key, range));
  const [[graph], [body]] = [await matching(world, /\.graph$/), await matching(world, /\/bodies\//)];
  await store.delete(graph);
  await store.put(body, Uint8Array.of(1));
  const report = await verifyStore(await world.open(), { quick: true });
  expect([report.findings.map(({ object }) => object), report.objects]).toEqual([[graph, body], objects - 2]);
});

it.each([
  ["an index", /\.segment$/, "index"],
  ["a bucket", /\/files\/.*\.run$/, "objects"],
  ["a bucket's bodies", /\/files\/bodies\//, "objects"],
  ["a table", /^tables\/data\/.*\.avro$/, "tables"],
  ["a link", /\/link-data\//, "tables"],
] as const)("raises no alarm when a server replaces and deletes the files of %s under it", async (_, pattern, area) => {
  const world = await livedInStore();
  const { store, clock } = world;
  const server = await world.open();
  const before = await matching(world, pattern);
  const churn = async () => {
    const { objects } = server;
    for (const { key, versionId } of (await objects.listVersions({ bucket: FILES })).items)
      await objects.delete({ bucket: FILES, key, versionId });
    await objects.put({ bucket: FILES, key: "large", body: Uint8Array.of(1) });
    for (const write of AREAS[area].writes.toSpliced(2, area === "tables" ? 1 : 0)) await write(server);
    for (const hours of [30 * 24, 2]) {
      await clock.advance(hours * HOUR);
      for (const cleanUp of AREAS[area].cleanups) await cleanUp(server);
    }
  };
  const engine = await world.open();
  const [get, head] = [store.get.bind(store), store.head.bind(store)];
  let churning: Promise<void> | undefined;
  const ambush = async (key: string) => {
    if (!pattern.test(key)) return;
    Object.assign(store, { get, head });
    await (churning ??= churn());
  };
  store.get = (key, range) => ambush(key).then(() => get(key, range));
  store.head = (key) => ambush(key).then(() => head(key));
  expect((await verifyStore(engine)).findings).toEqual([]);
  const after = await matching(world, pattern);
  expect(before.filter((key) => !after.includes(key))).not.toEqual([]);
});

describe("what has the right checksum and still disagrees with the table", () => {
  async function revised(revise: (world: World, segments: readonly SegmentRef[]) => Promise<SegmentRef[]>) {
    const world = await livedInStore();
    const engine = await world.open();
    await changeRoot(await engine.indexes.open(DOCS), async (root) => ({
      ...root,
      segments: await revise(world, root.segments),
    }));
    return (await verifyStore(engine)).findings.map(({ kind, problem }) => `${kind}: ${problem}`).join("\n");
  }

  it("is found in a segment", async () => {
    const found = await revised(async (_, [first, ...rest]) => [
      { ...first, files: first.files.toReversed() },
      ...rest,
    ]);
    expect(found).toMatch(/^segment: .* disagrees with the row of key/m);
  });

  it("is found in a copy of deletes", async () => {
    const found = await revised(async ({ store }, segments) => {
      const segment = segments.find(({ deleteSummary }) => deleteSummary)!;
      const bytes = (await store.get(segment.deleteSummary!.key))!.bytes.slice(0, -4);
      await store.put(segment.deleteSummary!.key, bytes);
      return segments.with(segments.indexOf(segment), {
        ...segment,
        deleteSummary: { ...segment.deleteSummary!, size: bytes.length, checksum: checksum(bytes) },
      });
    });
    expect(found).toMatch(/^copy of deletes: .* disagrees/);
  });

  it("is found in the manifests", async () => {
    expect(await revised(async (_, segments) => segments.slice(1))).toMatch(/^manifest list: .* the segments have/);
  });
});

describe("a repair", () => {
  it.each([
    ["all of its segments folder", /\/segments\/|^witnesses/],
    ["all its manifests and segments", /^vectors.*\.(avro|segment)$/],
  ])("mends an index that has lost %s, history included", async (_, pattern) => {
    const world = await livedInStore();
    await removeAll(world, pattern);
    const { findings, repaired } = await verifyStore(await world.open(), { repair: true });
    expect([findings, repaired.length > 5]).toEqual([[], true]);
    await expectAnswers(world, await world.open());
    expect(await world.store.head(witnessKey(indexKey(DOCS.bucket, DOCS.index)))).toBeDefined();
  });

  it("mends the present from the root and the data files alone", async () => {
    const world = await livedInStore();
    await removeAll(world, /^vectors\/data\/.*\/(segments|metadata)\//);
    expect((await verifyStore(await world.open(), { repair: true })).findings).toEqual([]);
    await expectAnswers(world, await world.open(), AREAS.index.reads.toSpliced(3, 1));
  });

  it("leaves a segment whose data is damaged too, and says why", async () => {
    const world = await livedInStore();
    const engine = await world.open();
    const [{ key, files }] = (await engine.indexes.open(DOCS)).root.segments;
    await world.store.delete(key);
    await world.store.put(files[0].key, Uint8Array.of(1));
    const before = await keysOf(world.store);
    const { findings, repaired, repairFailures } = await verifyStore(engine, { repair: true });
    expect([findings.map(({ object }) => object), repaired]).toEqual([[key, files[0].key], []]);
    expect(repairFailures.join()).toContain(files[0].key);
    expect(await keysOf(world.store)).toEqual(before);
  });

  it("loses none of the writes that come while it builds", async () => {
    const world = await livedInStore();
    const server = await world.open();
    await expectAnswers(world, server);
    await removeAll(world, /\.segment$/);
    let next = 200;
    const beforeJob = async (kind: string) => {
      if (kind === "deletes") return;
      await server.put(DOCS, rowsOf(next, ++next));
      await server.delete(DOCS, ["row-7"]);
      await server.flush(DOCS).catch(() => {});
    };
    expect((await verifyStore(await world.open({ beforeJob }), { repair: true })).findings).toEqual([]);
    const rows = await (await world.open()).get(DOCS, ["row-7", ...rowsOf(200, next).map(({ key }) => key)], {});
    expect([rows.length, next > 202]).toEqual([next - 200, true]);
  });
});

describe("the disk cache", () => {
  const random = seededRandom(1);
  const flipped = (bytes: Buffer, within: number) => {
    const at = randomBelow(random, within);
    return bytes.fill(bytes[at] ^ (1 << randomBelow(random, 8)), at, at + 1);
  };
  const DAMAGES: Record<string, (path: string) => void> = {
    "a flipped bit": (path) => writeFileSync(path, flipped(readFileSync(path), 32)),
    "a cut": (path) => writeFileSync(path, readFileSync(path).subarray(0, 45)),
    "a cut to nothing": (path) => writeFileSync(path, ""),
    "its removal": (path) => rmSync(path),
    "other bytes": (path) => writeFileSync(path, readFileSync(path).reverse()),
  };

  async function cached() {
    const world = await livedInStore();
    const cacheFolder = testFolder();
    const open = () => testEngine({ store: world.store, cacheFolder, diskCacheBytes: 2 ** 22 });
    const engine = await open();
    await expectAnswers(world, engine);
    return { world, open, engine, folder: join(cacheFolder, "blocks") };
  }

  it.each(["blocks.v1", "records.v1"])(
    "changes no answer by any damage to %s, in use or between runs",
    async (name) => {
      const { world, open, folder, ...first } = await cached();
      let { engine } = first;
      expect(readdirSync(folder)).toEqual(["blocks.v1", "records.v1"]);
      for (const damage of Object.values(DAMAGES)) {
        await engine.close();
        damage(join(folder, name));
        await expectAnswers(world, (engine = await open()));
        await engine.close();
        await expectAnswers(world, (engine = await open()));
        damage(join(folder, name));
        await expectAnswers(world, engine);
        await engine.close();
        await expectAnswers(world, (engine = await open()));
      }
    },
  );

  it("loses its damaged blocks to a repair", async () => {
    const { open, engine, folder } = await cached();
    await engine.close();
    DAMAGES["a flipped bit"](join(folder, "blocks.v1"));
    const next = await open();
    for (const dropped of [1, 0]) expect((await verifyStore(next, { repair: true })).droppedCacheBlocks).toBe(dropped);
  });
});
