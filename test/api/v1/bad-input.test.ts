import { expect, it } from "vitest";
import { ODD_JSON, replacements } from "../odd-json.js";
import { api, invalid, NAME, PATH, SCHEMA } from "./fixtures.js";

it("names the nearest property for a misspelt one, at any depth and on any route", async () => {
  const { call } = await api({ dimension: 2 });
  const column = { name: "a", type: "long" };
  const cases: [method: string, path: string, body: object, cause: string, nearest: string][] = [
    ["POST", "/query", { bucket: "shop", indx: "notes" }, 'body has an unknown property "indx"', "index"],
    ["POST", "/query", { ...NAME, group_by: "a" }, '"group_by"', "groupBy"],
    ["POST", "/query", { ...NAME, fusion: { weight: 1 } }, '"fusion" has', "method|vectorWeight"],
    ["POST", "/query", { ...NAME, mmr: { lamda: 1 } }, '"mmr" has', "lambda"],
    ["POST", "/query", { ...NAME, rerank: { candidate: 1 } }, '"rerank" has', "candidates"],
    ["POST", "/query", { ...NAME, ["__proto__"]: {} }, '"__proto__"', "\\w+"],
    ["POST", "/query/batch", { querys: [] }, '"querys"', "queries"],
    ["POST", "/indexes", { ...NAME, schema: { columns: [], partitionedBy: [] } }, '"schema" has', "partitionBy"],
    ["POST", "/indexes", { ...NAME, schema: { columns: [column, { name: "b", typ: "" }] } }, "columns[1]", "type"],
    ["POST", `${PATH}/count`, { facet: ["a"] }, '"facet"', "facets"],
    ["POST", `${PATH}/update`, { keys: ["a"], Set: {} }, '"Set"', "set"],
    ["POST", `${PATH}/delete`, { key: "a" }, '"key"', "keys"],
    ["POST", `${PATH}/replace`, { rows: [{ key: "a", meta_data: {} }] }, '"rows[0]" has', "metadata"],
    ["PUT", `${PATH}/tags/v1`, { asof: 1 }, '"asof"', "asOf"],
  ];
  for (const [method, path, body, cause, nearest] of cases) {
    const reply = await call(method, path, body);
    expect(reply, cause).toMatchObject(invalid(cause));
    expect(reply.body.error.message).toMatch(new RegExp(`the nearest name is "(${nearest})"`));
  }
  expect(await call("DELETE", `${PATH}/tags/v1`, { force: true })).toMatchObject(invalid('"force"; it takes none'));
});

it("says what a property of the wrong type must be", async () => {
  const { query } = await api({ dimension: 2 });
  const cases: [object, string][] = [
    [{ index: undefined }, '"index" is missing, and must be a string'],
    [{ topK: "3" }, '"topK" must be a number, not the string "3"'],
    [{ vector: [1, 0], topK: 2n ** 64n }, "topK must be a whole number"],
    [{ mode: "bm25" }, '"mode" must be "vector" or "keyword" or "hybrid", not the string "bm25"'],
    [{ select: "a" }, '"select" must be an array, not the string "a"'],
    [{ select: ["a", 1] }, '"select[1]" must be a string, not 1'],
    [{ effort: "high" }, '"effort" must be a number or "exact"'],
    [{ asOf: true }, '"asOf" must be a time, a snapshot id or a tag, not true'],
    [{ mmr: 0.5 }, '"mmr" must be a boolean or an object, not 0.5'],
    [{ mmr: { lambda: "1" } }, '"mmr.lambda" must be a number'],
    [{ explain: "true" }, '"explain" must be a boolean'],
  ];
  for (const [request, cause] of cases) expect(await query(request)).toMatchObject(invalid(cause));
});

it("gives no server error for any odd value, in any place of any request", { timeout: 120_000 }, async () => {
  const { call, post, notices } = await api({ dimension: 2, textField: "text", schema: SCHEMA });
  const rows = [{ key: "a", text: "disk", vector: [1, 0], metadata: { accountId: 1 } }];
  await post(`${PATH}/upsert`, { rows });
  await call("PUT", `${PATH}/tags/v1`);
  const selector = { where: "accountId = :n", params: { n: 1, unused: 2 } };
  const requests: [string, object][] = [
    ["/query", { ...NAME, ...selector, text: "disk", vector: [1, 1], fusion: { vectorWeight: 0.5 }, asOf: "v1" }],
    [
      "/query",
      { ...NAME, like: "a", effort: 2, maxDistance: 1, mmr: { lambda: 1, candidates: 20 }, maxStalenessMs: 0 },
    ],
    ["/query", { ...NAME, text: "disk", mode: "keyword", groupBy: "customer", groupSize: 1, select: ["opened"] }],
    ["/query/batch", { queries: [{ ...NAME, filter: { customer: "a" }, topK: 1, cursor: "x" }] }],
    ["/indexes", { ...NAME, dimension: 2, textField: "text", language: "none", historyHours: 1, schema: SCHEMA }],
    [`${PATH}/count`, { facets: ["customer"], facetSize: 1 }],
    [`${PATH}/update`, { keys: ["a"], set: { n: 1 }, unset: ["m"] }],
    [`${PATH}/replace`, { ...selector, rows }],
    [`${PATH}/delete`, { keys: ["b"] }],
    [`${PATH}/tags/v2`, { asOf: "v1" }],
  ];
  for (const [path, request] of requests) {
    for (const body of ODD_JSON.flatMap((json) => replacements(request, json))) {
      const { status } = await call(path.includes("/tags/") ? "PUT" : "POST", path, body);
      expect.soft([200, 400, 404, 409], `${path} ${body.slice(0, 300)}: ${notices.at(-1)}`).toContain(status);
    }
  }
  expect((await post(`${PATH}/flush`)).status).toBe(200);
});
