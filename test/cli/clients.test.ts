import { expect, it, onTestFinished } from "vitest";
import { HttpClient } from "../../src/cli/http-client.js";
import { Reporter } from "../../src/cli/reporter.js";
import { StoreClient } from "../../src/cli/store-client.js";
import type { Operations } from "../../src/engine/operations.js";
import { testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";

const NAME = { bucket: "shop", index: "notes" };
const ID = 2n ** 63n - 1n;
const row = (key: string, x: number) => ({ key, vector: Float32Array.of(x, 0), metadata: { id: ID, x } });

const CLIENTS: Record<string, () => Promise<Operations>> = {
  "a server": async () => new HttpClient(`${(await testServer()).url}/`),
  "a store": async () => {
    const client = new StoreClient({ store: testFolder(), cacheFolder: testFolder() }, new Reporter());
    onTestFinished(() => client.close());
    return client;
  },
};

it.each(Object.keys(CLIENTS))("the client of %s performs every operation", async (kind) => {
  const serac = await CLIENTS[kind]();
  await expect(serac.count(NAME)).rejects.toMatchObject({ code: "not_found" });
  expect(await serac.createIndex({ ...NAME, dimension: 2, metric: "euclidean" })).toMatchObject({ rows: 0 });
  expect(await serac.upsert({ ...NAME, rows: [row("a", 1), row("b", 2), row("c", 3)] })).toMatchObject({ upserted: 3 });
  expect(await serac.flush(NAME)).toMatchObject({ unflushedChanges: 0 });

  const tag = "v1.0";
  const snapshot = await serac.createTag({ ...NAME, tag });
  expect(await serac.snapshots(NAME)).toEqual({ snapshots: [snapshot] });
  expect(await serac.update({ ...NAME, keys: ["a"], set: { x: 0 } })).toEqual({ updated: 1 });
  expect(await serac.delete({ ...NAME, where: "x = 0" })).toEqual({ deleted: 1 });
  expect(await serac.replace({ ...NAME, where: "x > 2", rows: [row("d", 4)] })).toMatchObject({ deleted: 1 });
  expect(await serac.count({ ...NAME, where: "id = :id", params: { id: ID } })).toEqual({ count: 2 });

  const query = { ...NAME, vector: Float32Array.of(0, 0), topK: 1 };
  const now = { hits: [{ key: "b", distance: 4, metadata: { id: ID, x: 2 } }] };
  expect(await serac.query(query)).toMatchObject(now);
  expect(await serac.queryBatch({ queries: [query, { ...query, asOf: BigInt(snapshot.id) }] })).toMatchObject({
    results: [now, { hits: [{ key: "a" }], snapshot }],
  });

  expect(await serac.deleteTag({ ...NAME, tag })).toBeUndefined();
  await expect(serac.createTag({ ...NAME, tag: "", asOf: 0 })).rejects.toMatchObject({ name: "SeracError" });
  expect(await serac.optimize({ ...NAME, merge: "full" })).toEqual(await serac.status(NAME));
});

it.each(["..", "a/b?c#d", "é 😀"])("the tag %j reaches the server as it is", async (tag) => {
  const serac = await CLIENTS["a server"]();
  await serac.createIndex({ ...NAME, dimension: 2 });
  await expect(serac.deleteTag({ ...NAME, tag })).rejects.toThrow(JSON.stringify(tag));
});
