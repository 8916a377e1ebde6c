import { tableFromArrays, tableToIPC } from "apache-arrow";
import { describe, expect, it } from "vitest";
import { api, failure, invalid, PATH as PLAIN_PATH } from "./fixtures.js";

const SOURCE = { bucket: "lake", table: "sales.photos" };
const INDEX = "/indexes/shop/photos";
const LINK = `${INDEX}/link`;

describe("a link through /v1", () => {
  it("is made, synced, shown and ended", async () => {
    const { engine, url, call, post, get } = await api({ dimension: 2 });
    const { tables } = engine.lakehouse;
    await tables.create({ ...SOURCE, columns: ["id int, v list<float>"] });
    const { snapshot } = await tables.append({ ...SOURCE, rows: [{ id: 1, v: [1, 0] }, { id: 2 }] });
    const request = { source: SOURCE, vector: "v", key: ["id"] };

    expect(await call("PUT", LINK, { ...request, vectr: "v" })).toMatchObject(invalid('nearest name is "vector"'));
    expect(await call("PUT", LINK, { ...request, source: { table: "a.b" } })).toMatchObject(invalid("source"));
    expect(await get(LINK)).toMatchObject({ status: 404 });
    expect(await get(`${PLAIN_PATH}/link`)).toMatchObject(failure(404, "not_found", "follows no table"));
    expect(await call("PUT", LINK, request)).toMatchObject({
      status: 200,
      body: { state: "behind", rows: 0, newest: { id: snapshot }, lag: { files: 1 } },
    });
    const synced = await post(`${LINK}/sync`);
    expect(synced.body).toMatchObject({
      state: "synced",
      synced: { id: snapshot },
      rows: 1,
      skipped: { rows: 1 },
    });
    expect((await get(LINK)).body).toEqual(synced.body);

    const upsert = () => post(`${INDEX}/upsert`, { rows: [{ key: "mine", vector: [0, 1] }] });
    expect(await upsert()).toMatchObject(failure(409, "conflict", "follows a table"));
    const loaded = await fetch(`${url}/v1${INDEX}/load`, {
      method: "POST",
      headers: { "content-type": "application/vnd.apache.arrow.stream" },
      body: tableToIPC(tableFromArrays({ key: ["mine"], text: ["mine"] })),
    });
    expect([loaded.status, await loaded.text()]).toEqual([409, expect.stringContaining("follows a table")]);
    expect((await call("DELETE", LINK)).status).toBe(204);
    expect((await upsert()).status).toBe(200);
  });
});
