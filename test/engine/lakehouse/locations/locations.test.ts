import { mkdir, readdir, readFile, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { systemRuntime } from "../../../../src/base/runtime.js";
import { parseAllowedLocation } from "../../../../src/engine/lakehouse/locations/allowed-locations.js";
import type { EngineOptions } from "../../../../src/engine/open-engine.js";
import { MemoryStore } from "../../../../src/storage/memory-store.js";
import { listAll } from "../../../../src/storage/store.js";
import type { FileSystem } from "../../../../src/tables/files/file-system.js";
import { testEngine, testFolder } from "../../../support/engines.js";

const ID = "01936b1e-7c00-7000-8000-000000000001";
const BYTES = new Uint8Array([1, 2, 3]);

async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

const pathsIn = async (files: FileSystem, folder: string, after?: string) =>
  (await collect(files.list(folder, after))).map(({ path }) => path);

async function setUp(options: Partial<EngineOptions> = {}) {
  const engine = await testEngine({ store: new MemoryStore(), background: false, ...options });
  const { locations } = engine.lakehouse;
  const expectRefused = async (path: string, message: string) => {
    const { files } = locations;
    const attempts = [
      () => locations.check(path),
      () => files.read(path),
      () => files.stat(path),
      () => files.write(path, BYTES),
      () => files.delete(path),
      () => collect(files.list(path)),
    ];
    for (const attempt of attempts) {
      await expect(attempt(), `${path} ${String(attempt)}`).rejects.toMatchObject({
        code: "invalid",
        message: expect.stringContaining(message),
      });
    }
  };
  return { engine, locations, files: locations.files, store: engine.parts.vectors.store, expectRefused };
}

/** Nothing here makes a request to S3: the store's own files go through the store. */
function storeOnS3() {
  return Object.assign(new MemoryStore(), { url: "s3://lake/serac" });
}

describe("a new table on a store that only this node can reach", () => {
  it("has a hidden bucket, whose files are read by range, listed in pages and deleted without a LIST", async () => {
    const { engine, locations, files, store } = await setUp();
    const location = await locations.newLocation(ID);
    expect(location).toBe(`s3://${ID}--table-s3`);
    await locations.check(location);
    const big = Uint8Array.from({ length: 200_000 }, (_, i) => i % 251);
    await files.write(`${location}/data/Name=a b/big`, big);
    const names = Array.from({ length: 1010 }, (_, i) => `${location}/metadata/${String(i).padStart(4, "0")}`);
    await Promise.all(names.map((name) => files.write(name, BYTES)));
    const lists = store.counters.requests.list;

    const spelled = `s3a://${ID}--table-s3/data/Name=a b/big`;
    expect(await files.read(spelled, { offset: 65_000, length: 1000 })).toEqual(big.slice(65_000, 66_000));
    expect(await files.read(spelled, { offset: 199_990, length: 100 })).toEqual(big.slice(199_990));
    expect(await files.read(spelled, { offset: 300_000, length: 1 })).toEqual(new Uint8Array());
    expect(await files.stat(spelled)).toMatchObject({ sizeBytes: 200_000, modifiedAtMs: expect.any(Number) });
    expect(await pathsIn(files, `${location}/metadata`)).toEqual(names);
    expect(await pathsIn(files, location, names[1007])).toEqual(names.slice(1008));
    await files.delete(spelled);
    expect(await files.stat(spelled)).toBeUndefined();
    await expect(files.read(spelled)).rejects.toMatchObject({ code: "corrupt", objectKey: spelled });
    expect(store.counters.requests.list).toBe(lists);
    expect(await engine.objects.buckets.list()).toEqual([]);
    expect(await engine.objects.namesEverUsed()).toEqual([]);
  });

  it("names a damaged file by its path in the table", async () => {
    const { locations, files, store } = await setUp();
    const path = `${await locations.newLocation(ID)}/data/a.parquet`;
    await files.write(path, BYTES);
    const { key } = (await collect(listAll(store, "tables/"))).find((object) => object.key.includes("/bodies/"))!;
    await store.put(
      key,
      Uint8Array.from((await store.get(key))!.bytes, (byte, i) => (i === 9 ? 0 : byte)),
    );
    await expect(files.read(path)).rejects.toMatchObject({ code: "corrupt", objectKey: path });
  });

  it("keeps its bucket while a file is left, and then takes no more", async () => {
    const { engine, locations, files } = await setUp();
    const location = await locations.newLocation(ID);
    await files.write(`${location}/a`, BYTES);
    await engine.objects.put({ bucket: `${ID}--table-s3`, key: "b//../c", body: BYTES });
    await files.delete((await pathsIn(files, location))[1]);
    await engine.objects.put({ bucket: `${ID}--table-s3`, key: "data/", body: new Uint8Array() });
    await locations.release(location);
    expect(await files.read(`${location}/a`)).toEqual(BYTES);
    await files.delete(`${location}/a`);
    await locations.release(location);
    await locations.release(location);
    await expect(files.write(`${location}/a`, BYTES)).rejects.toMatchObject({ code: "invalid" });
    await expect(locations.check(location)).rejects.toMatchObject({ code: "invalid" });
    expect(await pathsIn(files, location)).toEqual([]);
  });

  it("leaves nothing in the store once it is released and its upkeep is done", async () => {
    let nowMs = Date.now();
    const runtime = { ...systemRuntime, clock: { ...systemRuntime.clock, now: () => nowMs } };
    const { engine, locations, files, store } = await setUp({ runtime });
    const [location, kept] = [await locations.newLocation(ID), await locations.newLocation(ID.replace(/1$/, "2"))];
    await files.write(`${location}/a`, BYTES);
    await files.delete(`${location}/a`);
    await locations.release(location);
    const keys = async () => (await collect(listAll(store, ""))).filter(({ key }) => key.includes(ID));
    const restart = async () => (await setUp({ store, runtime })).locations.resume();
    await restart();
    expect((await keys()).some(({ key }) => key.includes("/bodies/"))).toBe(true);
    nowMs += 3 * 86_400_000;
    await engine.objects.upkeep(`${ID}--table-s3`);
    await restart();
    expect(await keys()).toEqual([]);
    await files.write(`${kept}/a`, BYTES);
  });

  it("has its deleted files collected in the background", async () => {
    const { locations, files, store } = await setUp({ background: true, settings: { retentionMs: 0 } });
    const path = `${await locations.newLocation(ID)}/a`;
    await files.write(path, BYTES);
    await files.delete(path);
    const bodies = async () => (await collect(listAll(store, ""))).filter(({ key }) => key.includes("/bodies/"));
    await expect.poll(bodies, { timeout: 20_000 }).toEqual([]);
  });

  it("is reached through our own S3 API, at the address that the client used", async () => {
    const { locations } = await setUp();
    expect(locations.clientConfig(await locations.newLocation(ID), "http://localhost:9999/iceberg")).toMatchObject({
      "s3.endpoint": "http://localhost:9999",
      "s3.path-style-access": "true",
      "s3.access-key-id": "serac",
    });
  });
});

describe("a new table on S3", () => {
  it("lies in the store, and nothing else of the store can be reached", async () => {
    const { locations, files, store, expectRefused } = await setUp({ store: storeOnS3() });
    const location = await locations.newLocation(ID);
    expect(location).toBe(`s3://lake/serac/tables/data/${ID}`);
    await locations.check(location);
    await files.write(`${location}/a`, BYTES);
    expect((await store.get(`tables/data/${ID}/a`))?.bytes).toEqual(BYTES);
    for (const key of ["vectors/x", "objects", "tables/catalog.json", "tables/data", "tables/data/"]) {
      await expectRefused(`s3://lake/serac/${key}`, "is among Serac's own data");
    }
    await expectRefused("s3://lake/serac/other", "--allow-location");
    await expectRefused("s3://lake/serac-2/tables/data/x", "--allow-location");
    await expectRefused(`${location}/../../catalog.json`, '".."');
  });

  it("keeps Serac's own data from an allowed prefix around it", async () => {
    const { locations, expectRefused } = await setUp({ store: storeOnS3(), allowedLocations: ["s3://lake/"] });
    await locations.check("s3a://lake/warehouse/t");
    await expectRefused("s3://lake/serac/vectors/x", "is among Serac's own data");
    await expectRefused("s3://lake", "holds Serac's own data");
    await expectRefused("s3://lake/warehouse/../serac/vectors/x", '".."');
  });

  it("tells a client where the server is, and no secret", async () => {
    const s3 = { endpoint: "http://user:secret@127.0.0.1:9000/", region: "eu-west-1" };
    const { locations } = await setUp({ store: storeOnS3(), s3 });
    expect(locations.clientConfig(await locations.newLocation(ID), "http://localhost:1")).toEqual({
      "s3.endpoint": "http://127.0.0.1:9000",
      "s3.path-style-access": "true",
      "s3.region": "eu-west-1",
      "client.region": "eu-west-1",
    });
  });
});

describe("other locations", () => {
  it("are refused with the flag that allows them", async () => {
    const { expectRefused } = await setUp();
    const folder = await testFolder();
    for (const path of [`${folder}/t`, `file://${folder}/t`, "s3://absent/t", "gs://b/t", "t", "memory://store/x"]) {
      await expectRefused(path, "--allow-location");
    }
    expect(await readdir(folder)).toEqual([]);
  });

  it("include a user's bucket, unless an allowed prefix has its name", async () => {
    const { engine, locations, files } = await setUp({ allowedLocations: ["s3://taken/lake"] });
    for (const bucket of ["mine", "taken"]) await engine.objects.buckets.create(bucket);
    await locations.check("s3://mine/t");
    await files.write("s3://mine/t/a", BYTES);
    expect((await engine.objects.head({ bucket: "mine", key: "t/a" })).version.size).toBe(3);
    await expect(locations.outsideFiles.read("s3://mine/t/a")).rejects.toThrow("--allow-location");
    await expect(files.write("s3://taken/t/a", BYTES)).rejects.toThrow("--allow-location");
    await expect(locations.check("s3://taken/lakehouse")).rejects.toThrow("--allow-location");
    expect(locations.clientConfig("s3://taken/lake/t", "http://localhost:1")).not.toHaveProperty("s3.access-key-id");
    await files.delete("s3://mine/t/a");
    await locations.release("s3://mine");
    await engine.objects.buckets.get("mine");
  });

  it("include an allowed folder, but not the store within it, by any name", async () => {
    const folder = await testFolder();
    await mkdir(join(folder, "real/store/vectors"), { recursive: true });
    await writeFile(join(folder, "real/store/vectors/x"), "ours");
    await symlink(join(folder, "real"), join(folder, "lake"));
    await symlink(join(folder, "real/store/vectors"), join(folder, "real/link"));
    const allowedLocations = [join(folder, "lake")];
    const { locations, files, expectRefused } = await setUp({ store: join(folder, "real/store"), allowedLocations });
    await locations.check(`file:${folder}/lake/t`);
    await files.write(`file:${folder}/lake/t/Name=a%2Fb/x`, BYTES);
    expect(await readdir(join(folder, "real/t"))).toEqual(["Name=a%2Fb"]);
    expect(locations.clientConfig(`file:${folder}/lake/t`, "http://localhost:1")).toEqual({});
    await expectRefused(`${folder}/lake/store/vectors/x`, "is among Serac's own data");
    await expectRefused(`${folder}/lake/store/tables/data/t`, "is among Serac's own data");
    await expectRefused(`${folder}/lake/link/x`, "is among Serac's own data");
    await expectRefused(`${folder}/lake`, "holds Serac's own data");
    await expectRefused(`${folder}/lake2/t`, "--allow-location");
    expect(await readFile(join(folder, "real/store/vectors/x"), "utf8")).toBe("ours");
  });

  it.each(["gs://bucket/lake", "s3://", "s3://bucket/a/../b", "file://host/lake", ""])(
    "cannot include %j",
    (location) => expect(() => parseAllowedLocation(location)).toThrow(JSON.stringify(location)),
  );
});
