import { expect, it } from "vitest";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../../src/base/json.js";
import { connect } from "../../../src/client/index.js";
import { testServer } from "../../support/servers.js";
import { send } from "../wire.js";

const ORDERS = "/tables/lake/shop.orders";
const DEFINITION = { bucket: "lake", table: "shop.orders", columns: "id long not null, place struct<zip int>" };

async function lake() {
  const server = await testServer();
  const call = async (method: string, path: string, body?: Json) => {
    const request = { method, body: body === undefined ? undefined : stringifyJson(body) };
    const { status, text } = await send(server.url, `/v1${path}`, request);
    return { status, body: (text === "" ? {} : parseJson(text)) as JsonObject };
  };
  return { ...server, call };
}

it("gives back a row of every type as it was sent", async () => {
  const { call } = await lake();
  const types = {
    id: ["long", 2n ** 63n - 1n],
    ok: ["boolean", false],
    f: ["float", 0.1],
    d: ["double", "NaN"],
    price: ["decimal(38, 2)", `-${"9".repeat(36)}.99`],
    day: ["date", "1969-12-31"],
    time: ["time", "23:59:59.999999"],
    at: ["timestamptz", "2024-03-01T08:30:00.000001Z"],
    u: ["uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7"],
    fixed: ["fixed[2]", "00ff"],
    "a.b": ["binary", ""],
    ["__proto__"]: [
      "map<string, list<struct<n int>>>",
      { ["__proto__"]: [{ n: 1 }, null, { n: null }], b: null, c: [] },
    ],
  } satisfies Record<string, [string, Json]>;
  const columns = Object.entries(types).map(([name, [type]]) => ({ name, type }));
  const row = Object.fromEntries(Object.entries(types).map(([name, [, value]]) => [name, value]));
  const blank = Object.fromEntries(columns.map(({ name }) => [name, null]));
  expect(await call("POST", "/tables", { ...DEFINITION, columns })).toMatchObject({ status: 201, body: { columns } });
  expect(await call("POST", `${ORDERS}/append`, { rows: [row, {}] })).toMatchObject({
    body: { appended: 2, files: 1 },
  });
  expect(stringifyJson((await call("POST", `${ORDERS}/scan`)).body.rows)).toBe(stringifyJson([row, blank]));
});

it("lists, renames, tags and drops a table, whatever its names hold", async () => {
  const { call } = await lake();
  const table = 'a b."x.y"."100% ""q""/é"';
  const path = `/tables/lake/${encodeURIComponent(table)}`;
  await call("POST", "/tables", DEFINITION);
  await call("POST", "/tables", { ...DEFINITION, bucket: "other" });
  expect((await call("POST", `${ORDERS}/rename`, { to: table })).status).toBe(200);
  expect((await call("GET", "/tables/lake")).body.tables).toMatchObject([{ bucket: "lake", table }]);
  const { snapshot } = (await call("POST", `${path}/append`, { rows: [{ id: 1 }] })).body;
  const tag = `${path}/tags/${encodeURIComponent("v1/final?")}`;
  expect((await call("PUT", tag, { snapshot })).body.snapshot).toMatchObject({ id: snapshot, tags: ["v1/final?"] });
  expect((await call("DELETE", tag)).status).toBe(204);
  expect(await call("DELETE", path)).toEqual({ status: 200, body: { keepsFiles: false } });
  expect((await call("GET", "/tables")).body.tables).toMatchObject([{ bucket: "other" }]);
});

it("refuses a bad request with its cause, and leaves the table as it was", async () => {
  const { call } = await lake();
  await call("POST", "/tables", DEFINITION);
  await call("POST", `${ORDERS}/append`, { rows: [{ id: 1 }] });
  const before = [await call("GET", ORDERS), await call("GET", "/tables")];
  const fresh = { ...DEFINITION, bucket: "fresh" };
  const cases: [string, Json, number, string][] = [
    ["/tables", DEFINITION, 409, "exists"],
    ["/tables", { ...fresh, table: "orders" }, 400, "has no namespace"],
    ["/tables", { ...fresh, columns: [] }, 400, "needs a column"],
    ["/tables", { ...fresh, columns: [{ name: "a" }] }, 400, '"columns[0]" must be a string such as'],
    ["/tables", { ...fresh, identifiers: ["place.zip"] }, 400, "cannot identify rows"],
    ["/tables", { ...fresh, properties: { "format-version": "9" } }, 400, "no format version"],
    ["/tables", { ...fresh, location: "file:///not-allowed" }, 400, "not-allowed"],
    ["/append", { rows: [{ id: 2 }, { id: 3, place: { zip: "x" } }] }, 400, 'row 2, column "place.zip", is "x"'],
    ["/append", { rows: [{ id: 2 }, {}] }, 400, 'row 2, column "id", is required'],
    ["/append", { rows: [{ id: 2, plaec: null }] }, 400, 'the nearest name is "place"'],
    ["/append", { rows: [7] }, 400, "row 1 is 7"],
    ["/append", {}, 400, 'give the "rows"'],
    ["/delete", {}, 400, '"where" is missing'],
    ["/delete", { where: "" }, 400, ""],
    ["/delete", { where: "idd = 1" }, 400, 'the nearest name is "id"'],
    ["/alter", { columns: [{ action: "add", column: "a", type: "int" }], partitionBy: ["day(a)"] }, 400, "by day"],
    ["/alter", { columns: [{ action: "retype", column: "id" }] }, 400, "needs the action"],
    ["/alter", { set: { "write.data.path": "file:///not-allowed" } }, 400, "not-allowed"],
    ["/alter", { set: { "write.target-file-size-bytes": "1GB" } }, 400, "a whole number of bytes"],
    ["/scan", { limit: 0 }, 400, "from 1 to 100000"],
    ["/scan", { ref: "main", asOf: "2020-01-01" }, 400, "only one of"],
    ["/scan", { asOf: "2020-01-01" }, 404, "no snapshot as of"],
    ["/rollback", {}, 400, "say where"],
    ["/rollback", { snapshot: "12" }, 404, "no snapshot 12"],
  ];
  for (const [path, request, status, message] of cases) {
    expect(
      await call("POST", path === "/tables" ? path : ORDERS + path, request),
      stringifyJson(request),
    ).toMatchObject({
      status,
      body: { error: { message: expect.stringContaining(message) } },
    });
  }
  expect((await call("PUT", `${ORDERS}/tags/2024-01-01`)).status).toBe(400);
  expect((await call("DELETE", `${ORDERS}/branches/main`)).status).toBe(400);
  expect((await call("GET", "/tables/fresh")).status).toBe(404);
  expect([await call("GET", ORDERS), await call("GET", "/tables")]).toEqual(before);
});

it("reads an index's table, and refuses to write to it", async () => {
  const { call, url } = await lake();
  const [client, index] = [connect(url), { bucket: "docs", index: "notes" }];
  await client.createIndex({ ...index, dimension: 2, metric: "euclidean" });
  await client.upsert({ ...index, rows: ["a", "b"].map((key) => ({ key, vector: [1, 2] })) });
  await client.flush(index);
  const path = "/tables/docs/vectors.notes";
  const { body } = await call("POST", `${path}/scan`, { where: "key = 'b'", select: ["key", "vector"] });
  expect(body.rows).toEqual([{ key: "b", vector: [1, 2] }]);
  expect((await call("GET", `${path}/snapshots`)).body.snapshots).toHaveLength(1);
  const refusal = { status: 400, body: { error: { message: expect.stringContaining("read-only") } } };
  expect(await call("POST", `${path}/delete`, { where: "true" })).toMatchObject(refusal);
  expect(await call("DELETE", path)).toMatchObject(refusal);
  expect(await call("POST", "/tables", { ...DEFINITION, bucket: "docs", table: "vectors.notes" })).toMatchObject(
    refusal,
  );
  expect(await call("GET", `${path}/health`)).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining("serac optimize") } },
  });
});

it("takes epoch milliseconds for asOf, as an index does", async () => {
  const { call } = await lake();
  await call("POST", "/tables", DEFINITION);
  await call("POST", `${ORDERS}/append`, { rows: [{ id: 1 }] });
  const scan = async (asOf: number) => (await call("POST", `${ORDERS}/scan`, { asOf, select: ["id"] })).body;
  expect(await scan(Date.UTC(9000, 0))).toMatchObject({ rows: [{ id: 1 }] });
  expect(await scan(Date.UTC(1999, 0))).toMatchObject({
    error: { message: expect.stringContaining("as of 1999-01-01") },
  });
});

it.each<[string, Json, string]>([
  ["alter", { set: { retries: 2 } }, '"set.retries" must be a string'],
  ["maintenance", { compaction: { enable: false } }, 'unknown property "enable"; the nearest name is "enabled"'],
  ["maintenance", { compaction: { targetFileSizeMB: 0 } }, "must be above 0, not 0"],
  ["maintenance", { compaction: { maxBacklogFiles: 1.5 } }, "must be a whole number, not 1.5"],
])("says what is wrong in a request to %s of %j", async (route, body, message) => {
  const { call } = await lake();
  expect(await call("POST", `${ORDERS}/${route}`, body)).toMatchObject({
    status: 400,
    body: { error: { message: expect.stringContaining(message) } },
  });
});
