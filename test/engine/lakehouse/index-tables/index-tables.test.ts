import { cp } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { EngineOptions } from "../../../../src/engine/open-engine.js";
import { MemoryStore } from "../../../../src/storage/memory-store.js";
import { FileContent, isLive } from "../../../../src/tables/manifest.js";
import { entriesOf, manifestsOf, type OpenTable } from "../../../../src/tables/open-table.js";
import { readPositionDeletes } from "../../../../src/tables/position-deletes.js";
import { currentSnapshot } from "../../../../src/tables/table-metadata.js";
import { expectRefusal, testS3Client } from "../../../api/s3/fixtures.js";
import { testEngine, testFolder } from "../../../support/engines.js";
import { testServer } from "../../../support/servers.js";

const NAME = { bucket: "lake", index: "notes" };

/** Twenty rows in two partitions, of which three are deleted. */
async function setUp(options: Partial<EngineOptions> = {}) {
  const served = await testServer(options);
  const { engine } = served;
  await engine.buckets.create(NAME.bucket);
  await engine.indexes.create(NAME, {
    dimension: 2,
    metric: "euclidean",
    nonFilterableFields: [],
    schema: {
      columns: [{ name: "team", type: "string" }],
      partitionBy: [{ column: "team", transform: "identity" }],
      strict: false,
    },
  });
  const row = (i: number) => ({ key: `k${i}`, vector: [i, 1], metadata: { team: i % 2 ? "db" : "net" } });
  await engine.put(
    NAME,
    Array.from({ length: 20 }, (_, i) => row(i)),
  );
  await engine.flush(NAME);
  await engine.delete(NAME, ["k2", "k3", "k4"]);
  await engine.flush(NAME);
  return { ...served, indexTables: engine.lakehouse.indexTables };
}

/** Decoding holds each manifest to the length that its list records. */
async function partsOf({ files, metadata, metadataLocation }: OpenTable) {
  const snapshot = currentSnapshot(metadata)!;
  const manifests = await manifestsOf(files, snapshot);
  const entries = (await Promise.all(manifests.map((manifest) => entriesOf(files, manifest)))).flat();
  const live = entries.filter(isLive).map((entry) => entry.data_file);
  const paths = [
    metadataLocation,
    snapshot["manifest-list"],
    ...manifests.map((manifest) => manifest.manifest_path),
    ...live.map((file) => file.file_path),
  ];
  return { live, paths };
}

function addressOf(path: string) {
  const [, , Bucket, ...key] = path.split("/");
  return { Bucket, Key: key.join("/") };
}

describe("an index as a table", () => {
  it("names only paths of its own bucket, with the sizes of what is served there", async () => {
    const table = await (await setUp()).indexTables.load(NAME);
    const { live, paths } = await partsOf(table);
    expect(table.metadata.location).toMatch(/^s3:\/\/index-.*--table-s3$/);
    for (const path of paths) expect(path.startsWith(`${table.metadata.location}/`), path).toBe(true);
    for (const file of live) {
      expect(await table.files.read(file.file_path)).toHaveLength(file.file_size_in_bytes);
      expect((await table.files.stat(file.file_path))?.sizeBytes).toBe(file.file_size_in_bytes);
    }
    const deletes = live.filter((file) => file.content === FileContent.positionDeletes);
    let deleted = 0;
    for (const { file_path, referenced_data_file: target, lower_bounds, upper_bounds } of deletes) {
      expect(paths).toContain(target);
      expect([lower_bounds, upper_bounds].map((bounds) => bounds?.[0].value.toString())).toEqual([target, target]);
      const bytes = await table.files.read(file_path);
      expect(Buffer.from(bytes).includes("memory://")).toBe(false);
      deleted += (await readPositionDeletes(bytes)).length;
    }
    expect([deletes.length, deleted]).toEqual([2, 3]);
  });

  it("has the same bytes on another node, even after the store has moved", async () => {
    const [here, there] = [join(testFolder(), "here"), join(testFolder(), "somewhere else")];
    const table = await (await setUp({ store: here })).indexTables.load(NAME);
    await cp(here, there, { recursive: true });
    const { files } = (await testEngine({ store: there })).lakehouse.indexTables;
    for (const path of (await partsOf(table)).paths.reverse()) {
      expect(Buffer.from(await files.read(path)).equals(await table.files.read(path)), path).toBe(true);
    }
  });

  it("serves nothing that a purge has erased", async () => {
    const { engine, indexTables, url } = await setUp();
    const before = await indexTables.load(NAME);
    const { paths } = await partsOf(before);
    for (const path of paths) await before.files.read(path);
    await engine.erase(NAME, ["k"]);
    for (const path of paths) {
      await expect(before.files.read(path), path).rejects.toMatchObject({ code: "corrupt" });
      await expectRefusal(testS3Client(url).getObject(addressOf(path)), "NoSuchKey", 404);
    }
    expect((await indexTables.load(NAME)).metadataLocation).not.toBe(before.metadataLocation);
  });

  it("is read by range through the S3 API, which changes nothing there and shows nothing else", async () => {
    const { indexTables, url, engine } = await setUp();
    const table = await indexTables.load(NAME);
    const s3 = testS3Client(url);
    for (const path of (await partsOf(table)).paths) {
      const bytes = await table.files.read(path);
      expect((await s3.headObject(addressOf(path))).ContentLength).toBe(bytes.length);
      const { Body } = await s3.getObject({ ...addressOf(path), Range: "bytes=-20" });
      expect(await Body?.transformToByteArray()).toEqual(new Uint8Array(bytes.subarray(-20)));
    }
    const at = addressOf(table.metadataLocation);
    const { Bucket } = at;
    await s3.headBucket({ Bucket });
    await expectRefusal(s3.putObject({ ...at, Body: "x" }), "AccessDenied", 403, "shows an index as a table");
    await expectRefusal(s3.deleteObject(at), "AccessDenied", 403);
    await expectRefusal(s3.createBucket({ Bucket }), "AccessDenied", 403);
    await expectRefusal(s3.listObjectsV2({ Bucket }), "AccessDenied", 403);
    const { objects } = await engine.parts.vectors.store.list("vectors/data/");
    const log = objects.find(({ key }) => key.includes("/log/"))!.key.replace(/.*\/log\//, "log/");
    for (const Key of [log, `../${log}`]) await expectRefusal(s3.getObject({ Bucket, Key }), "NoSuchKey", 404);
    await expect(table.files.delete(table.metadataLocation)).rejects.toThrow("can only be read");
    await expect(engine.lakehouse.locations.check(table.metadataLocation)).rejects.toMatchObject({ code: "invalid" });
  });

  it("is given as it is on S3, for reading alone", async () => {
    const store = Object.assign(new MemoryStore(), { url: "s3://lake/serac" });
    const table = await (await setUp({ store })).indexTables.load(NAME);
    for (const path of (await partsOf(table)).paths) expect(path).toMatch(/^s3:\/\/lake\/serac\/vectors\/data\//);
    await expect(table.files.delete(table.metadataLocation)).rejects.toThrow("can only be read");
    await expect(table.files.read("s3://lake/serac/vectors/buckets/lake.json")).rejects.toThrow("not in the index's");
  });

  it("is found by its bucket and name, and by no other", async () => {
    const { indexTables } = await setUp();
    const found = await Promise.all(["lake", "pond", "No_Name"].map((bucket) => indexTables.hasBucket(bucket)));
    expect(found).toEqual([true, false, false]);
    expect(await indexTables.list("lake", { limit: 10 })).toEqual({ items: ["notes"] });
    for (const index of ["other", "No_Name"]) {
      await expect(indexTables.load({ ...NAME, index })).rejects.toMatchObject({ code: "not_found" });
    }
  });
});
