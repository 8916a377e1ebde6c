import { cpSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { copyKey, readEntries, readManifest } from "../../../src/admin/backup/manifest.js";
import { verifyStore } from "../../../src/admin/verify/verify-store.js";
import { SeracError } from "../../../src/base/errors.js";
import { openEngine } from "../../../src/engine/open-engine.js";
import { LocalStore } from "../../../src/storage/local-store.js";
import type { Store } from "../../../src/storage/store.js";
import { SteppedClock } from "../../engine/stepped-clock.js";
import { failure } from "../../engine/test-node.js";
import { testFolder } from "../../support/engines.js";
import { icebergFilesNaming } from "./iceberg-files.js";
import {
  contentsAfterUse,
  ORDERS,
  PARTS,
  readSample,
  SAMPLE_CONTENTS,
  storeAt,
  useSample,
  writeSample,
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

const AFTER_USE = contentsAfterUse(SAMPLE_CONTENTS);
const open = (store: Store) => openEngine({ store, cacheFolder: testFolder(), background: false });

describe("a restored store", () => {
  it.each([
    [FOLDER, "s3://vault/new"],
    [S3, "file:///other"],
    [S3, "s3://lake/copy"],
    [S3, S3],
  ])("from %s at %s reads as the original did, takes writes, and names the old place nowhere", async (from, to) => {
    const { backUp, restoreTo, on, clock } = await sampleAt(from);
    await backUp();
    const restored = await restoreTo(to);
    expect(await on(restored, readSample)).toEqual(SAMPLE_CONTENTS);
    await on(restored, expectSound);
    expect((await icebergFilesNaming(restored, `${from}/`)).length > 0).toBe(from === to);
    expect(await useSample(restored, clock)).toEqual(AFTER_USE);
    await on(restored, expectSound);
  });

  it("can be backed up and restored in its turn", async () => {
    const first = await sampleAt(S3);
    await first.backUp();
    const second = commandsOn(await first.restoreTo("file:///other"), first.clock);
    await second.backUp();
    expect(await second.on(await second.restoreTo(S3), readSample)).toEqual(SAMPLE_CONTENTS);
  });

  it("does not purge a dropped table's files in the old place, nor get them", async () => {
    const { store, backUp, restoreTo, on, clock } = await sampleAt(S3);
    await on(store, async ({ lakehouse: { tables } }) => {
      await tables.create({ ...ORDERS, table: "sales.dropped", columns: ["id long"] });
      await tables.drop({ ...ORDERS, table: "sales.dropped" });
    });
    await backUp();
    const warnings: string[] = [];
    const restored = await restoreTo("s3://lake/copy", { onWarning: (message) => warnings.push(message) });
    expect(warnings).toEqual([expect.stringContaining("to which no table leads")]);
    await clock.advance(2 * 3_600_000);
    const dueAtMs = (any: Store) =>
      on(
        any,
        async ({ lakehouse: { catalog } }) =>
          await catalog.ledger.read(async (records) => {
            for await (const [, purge] of records.scan<{ dueAtMs: number }>({ prefix: "purge/" })) return purge.dueAtMs;
          }),
      );
    expect([await dueAtMs(store), await dueAtMs(restored)]).toEqual([expect.any(Number), undefined]);
  });

  it("is not answered from blocks that a node cached of the same keys at the same URL", async () => {
    const { store, on, clock } = await sampleAt(FOLDER);
    const cacheFolder = testFolder();
    // Its delete files still name the folder, and the restore gives them other bytes.
    const moved = await filled(storeAt(S3, clock), await objectsOf(store));
    expect(await on(moved, readSample, { cacheFolder })).toEqual(SAMPLE_CONTENTS);
    const { backUp, restoreTo } = commandsOn(moved, clock);
    await backUp();
    const restored = await restoreTo(S3);
    const [deletes] = await keysIn(restored, /^vectors.*-deletes/);
    expect((await restored.get(deletes))!.bytes).not.toEqual((await moved.get(deletes))!.bytes);
    expect(await on(restored, readSample, { cacheFolder })).toEqual(SAMPLE_CONTENTS);
  });
});

describe("a restore", () => {
  it.each([
    [S3, "file:///other"],
    [S3, "s3://vault"],
  ])("from %s to %s that is cut off at any point cannot be opened, and goes on from there", async (from, to) => {
    const { backUp, restoreTo, on, clock } = await sampleAt(from);
    await backUp();
    const target = storeAt(to, clock);
    let cuts = 0;
    for (let isDone = false; !isDone; cuts++) {
      let writes = 12 + 9 * cuts;
      const dying = watched(target, (operation) => {
        if (operation.startsWith("put") && writes-- <= 0) throw new Error("killed");
      });
      isDone = await restoreTo(dying).then(
        () => true,
        (error) => (expect(error.message).toBe("killed"), false),
      );
      if (!isDone) await expect(open(target)).rejects.toMatchObject(failure("conflict", "has not ended"));
    }
    expect(cuts).toBeGreaterThan(4);
    expect(await on(target, readSample)).toEqual(SAMPLE_CONTENTS);
    await on(target, expectSound);
  });

  it("names any copy that is damaged or missing, and leaves no store that opens", async () => {
    const { place, backUp, restoreTo, clock } = await sampleAt(S3);
    await backUp();
    const keys = await keysIn(place, /^(copies|pages|manifests)\//);
    const entries = await readEntries(place, await readManifest(place, 1));
    const originals = new Map(Array.from(entries.values(), (entry) => [copyKey(entry), entry.key]));
    for (const [i, key] of keys.entries()) {
      const { bytes } = (await place.get(key))!;
      if (i % 3 === 0 || key.startsWith("manifests")) await flipBit(place, key);
      else await (i % 3 === 1 ? place.delete(key) : place.put(key, bytes.subarray(1)));
      // A real restore is slower than a dry run, so only some get one.
      const [dryRun, target] = [i % 8 > 0, storeAt(S3, clock)];
      await expect(restoreTo(target, { dryRun }), key).rejects.toMatchObject({
        code: "corrupt",
        objectKey: expect.toBeOneOf([key, originals.get(key)]),
      });
      const left = await keysIn(target, /./);
      expect(left.length === 0 || (!dryRun && left.includes("not-a-store.json"))).toBe(true);
      await place.put(key, bytes);
    }
  });

  it("puts single objects back into their store, but no root", async () => {
    const { store, backUp, restoreTo, on } = await sampleAt(S3);
    await backUp();
    for (const key of await keysIn(store, /\.parquet$|bodies/)) await flipBit(store, key);
    const objects = (await on(store, verifyStore)).findings.map(({ object }) => object);
    expect(objects.length).toBeGreaterThan(10);
    const before = await digestsOf(store);
    const refusals = {
      "vectors/indexes/shop/parts.json": failure("invalid", "is a root"),
      "vectors/none": failure("not_found"),
    };
    for (const [key, refusal] of Object.entries(refusals))
      await expect(restoreTo(store, { objects: [...objects, key] })).rejects.toMatchObject(refusal);
    await expect(restoreTo(FOLDER, { objects })).rejects.toMatchObject(failure("invalid", "only there"));
    await restoreTo(store, { objects, dryRun: true });
    expect(await digestsOf(store)).toEqual(before);
    await restoreTo(store, { objects });
    expect(await on(store, readSample)).toEqual(SAMPLE_CONTENTS);
    await on(store, expectSound);
  });

  it("takes the key that verify advises for a table's file in a hidden bucket", async () => {
    const { store, backUp, restoreTo, on } = await sampleAt(FOLDER);
    await backUp();
    const advised = async () =>
      (await on(store, verifyStore)).findings.flatMap(({ kind, advice }) =>
        kind === "table file" ? /--object (\S+)"/.exec(advice)![1] : [],
      );
    for (const key of await keysIn(store, /^tables\/files\/.*\/bodies\//)) await flipBit(store, key);
    let rounds = 0;
    for (let objects; (objects = await advised()).length > 0; rounds++) await restoreTo(store, { objects });
    expect(rounds).toBeGreaterThan(2);
    expect((await on(store, readSample)).orders).toEqual(SAMPLE_CONTENTS.orders);
  });

  it("puts back the keys, a vector bucket's root and a log entry only where they are damaged", async () => {
    const { store, backUp, restoreTo, on } = await sampleAt(S3);
    await backUp();
    const entries = await keysIn(store, /^objects\/data\/files\/ledger\/log\//);
    const objects = ["access/keys.json", "vectors/buckets/shop.json", entries.at(-1)!];
    const warnings: string[] = [];
    const putBack = () => restoreTo(store, { objects, onWarning: (message) => warnings.push(message) });
    for (const harm of [flipBit, (_: Store, key: string) => store.delete(key)]) {
      for (const key of objects) await harm(store, key);
      await putBack();
      expect(await on(store, readSample)).toEqual(SAMPLE_CONTENTS);
    }
    expect(warnings.splice(0)).toEqual(Array(4).fill(expect.stringContaining("repeat the revocations")));

    // Neither a revocation nor a purge is undone.
    await on(store, async ({ keys, objects }) => {
      await keys.revoke((await keys.list())[0].id);
      await (await objects.ledgerOf("files")).scrub();
    });
    const before = await digestsOf(store);
    await putBack();
    expect(await digestsOf(store)).toEqual(before);
    expect(warnings).toEqual(Array(3).fill(expect.stringContaining("left as it is")));
  });

  it("refuses a store that is not empty, a place with no complete backup, and the rest of another backup", async () => {
    const { store, place, backUp, restoreTo, clock } = await sampleAt(FOLDER);
    await expect(restoreTo("file:///new")).rejects.toMatchObject(failure("not_found", "holds no backup"));
    const denied = (operation: string, key: string) =>
      operation === "put" && !key.startsWith("probe") && Promise.reject(new SeracError("forbidden", "denied"));
    await expect(backUp({ place: watched(place, denied) })).rejects.toThrow("denied");
    await expect(restoreTo("file:///new")).rejects.toMatchObject(failure("not_found", "no complete backup"));

    await backUp();
    const before = await digestsOf(store);
    await expect(restoreTo(store)).rejects.toMatchObject(failure("invalid", "needs an empty store"));
    await expect(restoreTo(place)).rejects.toMatchObject(failure("invalid", "needs an empty store"));
    await expect(restoreTo(`${place.url}/inside`)).rejects.toMatchObject(failure("invalid", "lies within"));
    expect(await digestsOf(store)).toEqual(before);

    const begun = storeAt("file:///new", clock);
    await expect(restoreTo(watched(begun, denied))).rejects.toThrow("denied");
    await backUp();
    await expect(restoreTo(begun)).rejects.toMatchObject(failure("invalid", "a part of another backup"));
  });

  it("refuses to move a table whose metadata lies partly elsewhere, and restores it at its own URL", async () => {
    const { store, backUp, restoreTo, on, clock } = await sampleAt(S3);
    await on(store, async ({ objects, lakehouse: { tables } }) => {
      await objects.buckets.create("warehouse");
      await tables.alter({ ...ORDERS, set: { "write.metadata.path": "s3://warehouse/metadata" } });
    });
    await backUp();
    const target = storeAt(FOLDER, clock);
    await expect(restoreTo(target)).rejects.toMatchObject(
      failure("unsupported", 'table "lake/sales.orders" cannot move'),
    );
    expect(await keysIn(target, /./)).toEqual([]);
    expect(await on(await restoreTo(S3), readSample)).toEqual(SAMPLE_CONTENTS);
  });

  it("keeps a table in a bucket of the user's, and refuses an S3 bucket whose name would hide it", async () => {
    const { store, backUp, restoreTo, on, clock } = await sampleAt(FOLDER);
    const name = { ...ORDERS, table: "sales.mine" };
    await on(store, async ({ objects, lakehouse: { tables } }) => {
      await objects.buckets.create("warehouse");
      await tables.create({ ...name, columns: ["id long"], location: "s3://warehouse/mine" });
      await tables.append({ ...name, rows: [{ id: 1 }] });
    });
    expect((await backUp()).notCopied).toEqual([]);
    const hiding = storeAt("s3://warehouse/serac", clock);
    await expect(restoreTo(hiding)).rejects.toMatchObject(failure("conflict", 'a bucket named "warehouse"'));
    expect(await keysIn(hiding, /./)).toEqual([]);
    const { rows } = await on(await restoreTo(S3), ({ lakehouse }) => lakehouse.tables.scan(name));
    expect(rows.map(({ id }) => Number(id))).toEqual([1]);
  });
});

describe("a store that was simply copied", () => {
  it("works from another folder, and changes nothing in the old one", async () => {
    const [folder, clock] = [testFolder(), new SteppedClock()];
    const [original, copy] = ["original", "copy"].map((name) => new LocalStore(join(folder, name)));
    // Written in memory, which spares a sync for each of its many writes.
    const sample = storeAt(original.url, clock);
    await writeSample(sample, clock);
    await filled(original, await objectsOf(sample));
    cpSync(join(folder, "original"), join(folder, "copy"), { recursive: true });
    const before = await digestsOf(original);
    expect(await useSample(copy, clock, { lakehouse: { allowedLocations: [folder] } })).toEqual(AFTER_USE);
    expect(await digestsOf(original)).toEqual(before);
  });

  it.each(["s3://lake/test", "s3://vault/test", "file:///other"])(
    "from S3 to %s serves its indexes, refuses its tables with advice, and that advice works",
    async (url) => {
      const { store, on, clock } = await sampleAt(S3);
      const copy = await filled(storeAt(url, clock), await objectsOf(store));
      // Even the operator's leave does not let a copy reach the original's tables.
      const lakehouse = {
        allowedLocations: url.includes("lake") ? ["s3://lake"] : [],
        s3: { endpoint: "http://127.0.0.1:9" },
      };
      await on(
        copy,
        async (engine) => {
          expect((await engine.count(PARTS)).count).toBe(SAMPLE_CONTENTS.rows);
          const advice = failure("invalid", 'new paths with "serac backup" and "serac restore"');
          await expect(engine.lakehouse.tables.scan(ORDERS)).rejects.toMatchObject(advice);
        },
        { lakehouse },
      );
      const { backUp, restoreTo } = commandsOn(copy, clock);
      await backUp();
      expect(await on(await restoreTo(url), readSample)).toEqual(SAMPLE_CONTENTS);
    },
  );
});
