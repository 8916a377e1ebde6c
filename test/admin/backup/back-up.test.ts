import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { latestNumber, readEntries, readManifest } from "../../../src/admin/backup/manifest.js";
import { PIECE_BYTES } from "../../../src/admin/backup/pieces.js";
import { verifyStore } from "../../../src/admin/verify/verify-store.js";
import type { Engine } from "../../../src/engine/engine.js";
import { openEngine } from "../../../src/engine/open-engine.js";
import { LocalStore } from "../../../src/storage/local-store.js";
import type { Store } from "../../../src/storage/store.js";
import { failure } from "../../engine/test-node.js";
import { gate } from "../../engine/watched-store.js";
import { testFolder } from "../../support/engines.js";
import {
  CHUNKS,
  contentsAfterUse,
  LINKED,
  ORDERS,
  PARTS,
  readSample,
  SAMPLE_CONTENTS,
  storeAt,
  textOf,
  untilIndexed,
  useSample,
} from "./sample-store.js";
import {
  commandsOn,
  expectSound,
  filled,
  flipBit,
  FOLDER,
  digestsOf,
  keysIn,
  objectsOf,
  S3,
  sampleAt,
  watched,
} from "./test-backup.js";

const entriesIn = async (place: Store) => readEntries(place, await readManifest(place, await latestNumber(place)));

describe("a backup", () => {
  it("only reads its store, copies only what is new, and keeps nothing that it no longer needs", async () => {
    const { store, place, backUp, restoreTo, on, clock } = await sampleAt(S3);
    const readOnly = watched(store, (operation) => expect(["get", "head", "list"]).toContain(operation));
    const first = await backUp({ store: readOnly });
    expect(first.copied).toEqual({ objects: first.objects, bytes: first.bytes });
    expect((await backUp()).copied).toEqual({ objects: 0, bytes: 0 });

    await useSample(store, clock);
    const { objects, copied } = await backUp();
    expect(copied.objects).toBeLessThan(objects);
    expect(await keysIn(place, /^copies\//)).toHaveLength(objects);
    expect(await keysIn(place, /^(?!copies)/)).toEqual([
      "manifests/0000000003.json",
      "not-a-store.json",
      expect.stringMatching(/^pages/),
    ]);
    expect(await on(await restoreTo(S3), readSample)).toEqual(contentsAfterUse(SAMPLE_CONTENTS));
  });

  it("that is interrupted leaves the last one whole, and the next run goes on from there", async () => {
    const { store, place, backUp, restoreTo, on, clock } = await sampleAt(FOLDER);
    await backUp();
    await useSample(store, clock);
    const { copied: whole } = await backUp({ place: await filled(storeAt(place.url), await objectsOf(place)) });
    let stopped = 0;
    for (let run = 0; run < 3; run++) {
      const stop = new AbortController();
      const onProgress = ({ objects }: { objects: number }) => objects === 5 && (stop.abort(), stopped++);
      await expect(backUp({ signal: stop.signal, onProgress, parallel: 1 })).rejects.toThrow("aborted");
      expect(await on(await restoreTo(FOLDER), readSample)).toEqual(SAMPLE_CONTENTS);
    }
    expect(stopped).toBeGreaterThanOrEqual(3);
    expect((await backUp()).copied.objects).toBeLessThanOrEqual(whole.objects - 15);
    expect(await on(await restoreTo(FOLDER), readSample)).toEqual(contentsAfterUse(SAMPLE_CONTENTS));
  });

  it("that another overtakes gives way, even once that one's manifest is gone", async () => {
    for (const overtakers of [1, 2]) {
      const { place, backUp, restoreTo, on } = await sampleAt(FOLDER);
      const [arrived, released] = [gate(), gate()];
      const slow = backUp({
        place: watched(
          place,
          (operation, key) => operation === "putIf" && key.startsWith("manifests") && (arrived.open(), released.opened),
        ),
      });
      await arrived.opened;
      for (let i = 0; i < overtakers; i++) await backUp();
      released.open();
      await expect(slow).rejects.toMatchObject(failure("conflict", "another backup"));
      expect(await on(await restoreTo(FOLDER), readSample)).toEqual(SAMPLE_CONTENTS);
    }
  });

  it("outlasts every grace period, and ends at a later moment", async () => {
    const { store, backUp, restoreTo, on, clock } = await sampleAt(S3);
    let using: Promise<unknown> | undefined;
    const slow = watched(
      store,
      (_, key) => /\.(parquet|segment)$|bodies/.test(key) && (using ??= useSample(store, clock)),
    );
    await backUp({ store: slow });
    const restored = await restoreTo(FOLDER);
    expect(await on(restored, (engine) => engine.count({ ...PARTS, where: "team = 'odd'" }))).toMatchObject({
      count: 124,
    });
    await on(restored, expectSound);
  });

  it("queues again the objects that were indexed after its look at their index", async () => {
    const { store, backUp, restoreTo, on, clock } = await sampleAt(FOLDER);
    let changing: Promise<unknown> | undefined;
    let reads = 0;
    const change = () =>
      on(
        store,
        async (engine) => {
          await engine.objects.put({ bucket: "files", key: "new.txt", body: Buffer.from("late") });
          await engine.objects.delete({ bucket: "files", key: "a.txt" });
          await untilIndexed(engine, clock, "files");
        },
        { background: true },
      );
    const racing = watched(store, (_, key) => {
      if (key === "vectors/indexes/shop/chunks.json") reads++;
      return reads >= 2 && key === "objects/buckets/files.json" && (changing ??= change());
    });
    await backUp({ store: racing });
    const restored = await restoreTo(FOLDER);
    const chunks = () =>
      on(restored, async (engine) =>
        (await engine.query({ ...CHUNKS, where: "true" })).hits.map(({ text }) => text).sort(),
      );
    const status = await on(restored, ({ policies }) => policies.bucketStatus({ bucket: "files", key: "new.txt" }));
    expect([status.state, await chunks()]).toEqual(["pending", ["alpha", "beta", "on hold", "one part"]]);
    await on(restored, (engine) => untilIndexed(engine, clock, "files"), { background: true });
    expect(await chunks()).toEqual(["late", "on hold", "one part"]);
  });

  it("takes in a bucket that began to feed an index before its look at that index", async () => {
    const { store, backUp, restoreTo, on, clock } = await sampleAt(FOLDER);
    let joining: Promise<unknown> | undefined;
    const join = async (engine: Engine) => {
      await engine.objects.buckets.create("late");
      await engine.policies.setEmbeddingPolicy({ bucket: "late", vectorBucket: CHUNKS.bucket, index: CHUNKS.index });
      await engine.objects.put({ bucket: "late", key: "b.txt", body: Buffer.from("newcomer") });
      await untilIndexed(engine, clock, "late");
    };
    const racing = watched(
      store,
      (_, key) => key.endsWith("/chunks.json") && (joining ??= on(store, join, { background: true })),
    );
    await backUp({ store: racing });
    await on(await restoreTo(FOLDER), async (engine) => {
      expect((await engine.count({ ...CHUNKS, where: "origin = 'late'" })).count).toBe(1);
      expect(await textOf(engine, "late", "b.txt")).toBe("newcomer");
    });
  });

  it("looks at an index again if its link has moved on since the end of its log was found", async () => {
    const { store, backUp, restoreTo, on } = await sampleAt(FOLDER);
    const follow = async ({ lakehouse }: Engine) => {
      await lakehouse.tables.append({ ...ORDERS, rows: [{ id: 9, embedding: [9, 0] }] });
      await lakehouse.links.sync(LINKED);
    };
    let reads = 0;
    await backUp({
      store: watched(store, (_, key) => key.startsWith("vectors/links/") && ++reads === 2 && on(store, follow)),
    });
    const { link, linked, orders } = await on(await restoreTo(FOLDER), readSample);
    expect({ link, linked, orders }).toEqual({ link: "synced", linked: ["3", "4", "5", "9"], orders: [3, 4, 5, 9] });
  });

  it("moves a large object in pieces, both ways", async () => {
    const { store, place, backUp, restoreTo, on } = await sampleAt(FOLDER);
    const text = "0123456789abcdef".repeat((2.5 * PIECE_BYTES) / 16);
    await on(store, async ({ objects }) => {
      await objects.buckets.create("large");
      for (const key of ["whole", "empty"])
        await objects.put({ bucket: "large", key, body: Buffer.from(key === "whole" ? text : "") });
    });
    const inPieces = (any: Store): Store => ({
      ...watched(any, () => {}),
      async get(key, range) {
        const stored = await any.get(key, range);
        expect(stored?.bytes.length ?? 0).toBeLessThan(1.01 * PIECE_BYTES);
        return stored;
      },
    });
    await backUp({ store: inPieces(store) });
    const restored = await restoreTo(FOLDER, { place: inPieces(place) });
    expect((await on(restored, (engine) => textOf(engine, "large", "whole"))) === text).toBe(true);
    expect(await on(restored, (engine) => textOf(engine, "large", "empty"))).toBe("");
  });

  it("goes on once a dropped table's hidden bucket has been removed", async () => {
    const { store, backUp, restoreTo, on } = await sampleAt(FOLDER);
    const name = { ...ORDERS, table: "sales.brief" };
    const { location } = await on(store, ({ lakehouse }) => lakehouse.tables.create({ ...name, columns: ["id long"] }));
    await backUp();
    await on(store, ({ lakehouse }) => lakehouse.tables.drop(name));
    const traces = await keysIn(store, new RegExp(location.slice("s3://".length)));
    const removing = watched(
      store,
      (_, key) => key === "tables/catalog.json" && Promise.all(traces.map((each) => store.delete(each))),
    );
    await backUp({ store: removing });
    await backUp();
    expect(await on(await restoreTo(S3), readSample)).toEqual(SAMPLE_CONTENTS);
  });

  it("names a table that lies outside the store, and leaves it alone", async () => {
    const { store, backUp, on } = await sampleAt(FOLDER);
    const folder = testFolder();
    const lakehouse = { allowedLocations: [folder] };
    const name = { ...ORDERS, table: "sales.outside" };
    await on(
      store,
      (engine) => engine.lakehouse.tables.create({ ...name, columns: ["id long"], location: `${folder}/t` }),
      { lakehouse },
    );
    expect((await backUp()).notCopied).toEqual([
      { name: "table lake/sales.outside", location: expect.stringContaining(`${folder}/t`) },
    ]);
  });
});

describe("damage", () => {
  it.each([FOLDER, S3])("to any object of %s that a backup needs is named, and never passed on", async (url) => {
    const { store, place, backUp, clock } = await sampleAt(url);
    await backUp();
    const kinds = new Map(
      [...(await entriesIn(place)).keys()].map((key) => [
        key.replace(/[0-9a-f-]{8,}|\d+/g, "").replace(/bodies.*/, ""),
        key,
      ]),
    );
    expect(kinds.size).toBeGreaterThan(25);
    for (const key of kinds.values()) {
      const { bytes } = (await store.get(key))!;
      // A log's last entries are missed only once a root records them, and a table may be done with an earlier file.
      const mayGo = /ledger\/log\/|^tables\/data.*(json|avro)$/.test(key);
      for (const harm of mayGo ? [flipBit] : [flipBit, () => store.delete(key)]) {
        await harm(store, key);
        const fresh = commandsOn(store, clock);
        await expect(fresh.backUp(), key).rejects.toMatchObject(failure("corrupt", key.slice(key.lastIndexOf("/"))));
        expect(await latestNumber(fresh.place)).toBe(0);
        await store.put(key, bytes);
      }
    }
  });

  it("to a file that was copied before does not reach the backup", async () => {
    const { store, backUp, restoreTo, on } = await sampleAt(S3);
    await backUp();
    for (const [i, key] of (await keysIn(store, /\.(parquet|segment|graph|avro)$|bodies/)).entries())
      await (i % 2 ? flipBit(store, key) : store.delete(key));
    await backUp();
    const restored = await restoreTo(FOLDER);
    expect(await on(restored, readSample)).toEqual(SAMPLE_CONTENTS);
    await on(restored, expectSound);
  });

  it("to a file can be done without, but not damage to a root", async () => {
    const { store, place, backUp, restoreTo, on } = await sampleAt(FOLDER);
    const [graph] = await keysIn(store, /\.graph$/);
    await flipBit(store, graph);
    await expect(backUp()).rejects.toMatchObject(failure("corrupt", "--skip-damaged"));
    expect((await backUp({ skipDamaged: true })).damage).toEqual([expect.stringContaining(graph)]);
    const { findings } = await on(await restoreTo(S3), verifyStore);
    expect(findings.map(({ object }) => object)).toEqual([graph]);

    await flipBit(store, "vectors/indexes/shop/parts.json");
    await expect(backUp({ skipDamaged: true })).rejects.toMatchObject(
      failure("corrupt", "the last complete backup stays"),
    );
    expect(await latestNumber(place)).toBe(1);
  });

  it("to the backup is mended by the next: a lost copy or manifest always, a flipped bit on a recheck", async () => {
    const { place, backUp, restoreTo, on } = await sampleAt(S3);
    await backUp();
    const copyOf = async (pattern: RegExp) => {
      const { copy } = [...(await entriesIn(place)).values()].find(({ key }) => pattern.test(key))!;
      return (await keysIn(place, new RegExp(copy)))[0];
    };
    await place.delete(await copyOf(/\.segment$/));
    for (const pattern of [/\.graph$/, /\.run$/, /\.state$/]) await flipBit(place, await copyOf(pattern));
    const warnings: string[] = [];
    const onWarning = (message: string) => void warnings.push(message);
    await backUp({ onWarning });
    await expect(restoreTo(S3)).rejects.toMatchObject(failure("corrupt", ".graph"));
    await backUp({ onWarning, recheck: true });
    await on(await restoreTo(S3), expectSound);

    await flipBit(place, (await keysIn(place, /^manifests/))[0]);
    await backUp({ onWarning });
    expect(await on(await restoreTo(S3), readSample)).toEqual(SAMPLE_CONTENTS);
    expect(warnings).toEqual([".segment", ".graph", "copied again"].map((words) => expect.stringContaining(words)));
  });
});

describe("a backup's place", () => {
  it("is refused if it holds anything else, another store's backup, or lies within the store", async () => {
    const { store, place, backUp } = await sampleAt(FOLDER);
    const folder = testFolder();
    const onDisk = await filled(
      new LocalStore(join(folder, "store")),
      new Map([...(await objectsOf(store))].slice(0, 3)),
    );
    mkdirSync(join(folder, "photos"));
    writeFileSync(join(folder, "photos", "IMG 1.JPG"), "");
    symlinkSync(join(folder, "store"), join(folder, "link"));
    const refusals = {
      photos: "IMG 1.JPG",
      store: "is no backup",
      ".": "is no backup",
      "store/b": "lies within",
      "link/b": "lies within",
    };
    for (const [name, words] of Object.entries(refusals))
      await expect(backUp({ store: onDisk, place: new LocalStore(join(folder, name)) }), name).rejects.toMatchObject(
        failure("invalid", words),
      );
    expect(readdirSync(join(folder, "photos"))).toEqual(["IMG 1.JPG"]);
    expect(readdirSync(join(folder, "store"))).not.toContain("b");

    await backUp();
    await expect(backUp({ store: onDisk })).rejects.toMatchObject(failure("invalid", `is a backup of "${FOLDER}"`));
    await expect(backUp({ store: place, place: storeAt(S3) })).rejects.toMatchObject(
      failure("conflict", "is a backup"),
    );
    await expect(backUp({ store: storeAt(FOLDER) })).rejects.toMatchObject(failure("not_found", "no Serac data"));
  });

  it("may have the store's URL on another server", async () => {
    const { backUp } = await sampleAt(S3);
    expect((await backUp({ place: storeAt(S3) })).objects).toBeGreaterThan(0);
  });

  it("is not given up to a store that was emptied and begun again", async () => {
    const { place, backUp, on, clock } = await sampleAt(FOLDER);
    await backUp();
    const [before, newborn] = [await digestsOf(place), storeAt(FOLDER, clock)];
    await on(newborn, ({ buckets }) => buckets.create("shop"));
    await expect(backUp({ store: newborn })).rejects.toMatchObject(failure("conflict", "damaged or another store"));
    expect(await digestsOf(place)).toEqual(before);
  });

  it("is not served by mistake", async () => {
    const { place, backUp } = await sampleAt(FOLDER);
    await backUp();
    const before = await digestsOf(place);
    await expect(openEngine({ store: place, cacheFolder: testFolder() })).rejects.toMatchObject(
      failure("conflict", "serac restore"),
    );
    expect(await digestsOf(place)).toEqual(before);
  });
});
