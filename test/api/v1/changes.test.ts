import { expect, it } from "vitest";
import { api, failure, incident, incidents, invalid, PATH, SCHEMA } from "./fixtures.js";

it("reports the schema, language and history that an index was made with", async () => {
  const definition = { language: "french", historyHours: 48, metric: "dot" };
  const { created, get } = await api({ ...definition, schema: SCHEMA });
  const columns = expect.arrayContaining(SCHEMA.columns);
  expect(created).toMatchObject({
    status: 201,
    body: { ...definition, schema: { ...SCHEMA, columns, strict: false } },
  });
  expect((await get(PATH)).body).toEqual(created.body);
});

it("refuses a row whose value does not fit its declared type", async () => {
  const { post, keys } = await api({ schema: SCHEMA });
  const rows = [incident("a", "fine", "acme"), { key: "b", text: "bad", metadata: { opened: "yesterday" } }];
  expect(await post(`${PATH}/upsert`, { rows })).toMatchObject(invalid('"yesterday" in field "opened"'));
  expect(await keys()).toEqual([]);
});

it("updates the metadata of the rows that keys and a condition select", async () => {
  const { post, query } = await incidents();
  const change = {
    keys: ["a", "c"],
    where: "customer = 'acme'",
    set: { ["__proto__"]: 1 },
    unset: ["opened", "accountId"],
  };
  expect((await post(`${PATH}/update`, change)).body).toEqual({ updated: 1 });
  const { hits } = (await query({ where: "__proto__ = 1" })).body;
  expect(hits).toEqual([
    { key: "a", text: hits[0].text, metadata: { customer: "acme", text: hits[0].text, ["__proto__"]: 1 } },
  ]);
});

it("deletes by key or by condition, and never everything for want of either", async () => {
  const { post, keys } = await incidents();
  expect(await post(`${PATH}/delete`)).toMatchObject(invalid("say which rows"));
  expect(await post(`${PATH}/delete?where=false`, { keys: ["a"] })).toMatchObject(invalid('parameter "where"'));
  await post(`${PATH}/delete`, { keys: [] });
  expect((await post(`${PATH}/delete`, { keys: ["e", "none"] })).body).toEqual({ deleted: 1 });
  expect((await post(`${PATH}/delete`, { where: "customer = :c", params: { c: "acme" } })).body).toEqual({
    deleted: 3,
  });
  expect(await keys()).toEqual(["c"]);
});

it("replaces all the rows that a condition selects, with rows that pass it", async () => {
  const { post, keys } = await incidents();
  const replace = (...rows: object[]) => post(`${PATH}/replace`, { where: "customer = 'acme'", rows });
  expect(await replace(incident("stray", "text", "globex"))).toMatchObject(invalid('"stray"'));
  const { body } = await replace(incident("a", "rewritten", "acme"), incident("f", "added", "acme"));
  expect(body).toEqual({ upserted: 2, truncated: 0, deleted: 2 });
  expect(await keys()).toEqual(["a", "c", "e", "f"]);
});

it("answers as of a tag, a snapshot's id or a time, and names the snapshot", async () => {
  const { call, post, get, query, keys } = await incidents();
  const tagged = (await call("PUT", `${PATH}/tags/before`)).body;
  expect(tagged).toMatchObject({ rows: 5, tags: ["before"] });
  await post(`${PATH}/delete`, { keys: ["a"] });
  await post(`${PATH}/flush`);
  expect((await get(`${PATH}/snapshots`)).body.snapshots).toMatchObject([tagged, { rows: 4, tags: [] }]);

  for (const asOf of ["before", tagged.id, BigInt(tagged.id), tagged.timestamp, Date.parse(tagged.timestamp)]) {
    expect((await query({ asOf, where: "true", topK: 1 })).body, String(asOf)).toMatchObject({
      hits: [{ key: "a" }],
      snapshot: tagged,
    });
  }
  expect((await post(`${PATH}/count`, { asOf: "before" })).body).toEqual({ count: 5, snapshot: tagged });
  expect(await keys()).toEqual(["b", "c", "d", "e"]);

  expect((await call("PUT", `${PATH}/tags/also`, { asOf: BigInt(tagged.id) })).body.id).toBe(tagged.id);
  expect(await call("DELETE", `${PATH}/tags/before`)).toMatchObject({ status: 204, text: "" });
  expect(await query({ asOf: "before", where: "true" })).toMatchObject(failure(404, "not_found", '"before"'));
});
