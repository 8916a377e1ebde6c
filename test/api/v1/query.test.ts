import { describe, expect, it } from "vitest";
import { tinyRerankScore } from "../../support/tiny-model.js";
import { api, BIG_ID, failure, incident, incidents, invalid, keysOf, NAME, PATH, SCHEMA } from "./fixtures.js";

const text = "database connections exhausted";
const LAST_90_DAYS = "opened > now() - interval '90 days'";

describe("a query", () => {
  it("finds incidents like this one, for one customer, in the last 90 days, and explains how", async () => {
    const { query, keys, post } = await incidents();
    const request = { text, where: `customer = :c AND ${LAST_90_DAYS}`, params: { c: "acme" } };
    expect(await keys(request)).toEqual(["a", "d"]);
    await post(`${PATH}/flush`);
    const { body } = await query({ ...request, explain: true, maxStalenessMs: 0 });
    expect(keysOf(body)).toEqual(["a", "d"]);
    expect(body.plan).toMatchObject({ mode: "hybrid", matchingRows: 2, memtable: { rows: 0 } });
    expect(body.plan.prunedFiles).toBeGreaterThanOrEqual(2);
  });

  it("searches by keywords, by meaning or by both, weighted as it is told", async () => {
    const { query, keys } = await incidents();
    const { hits } = (await query({ text: "ERR_CONN_RESET", mode: "keyword", select: [] })).body;
    expect(hits).toEqual([{ key: "d", score: expect.any(Number), metadata: {} }]);
    const [nearest] = (await query({ text, mode: "vector", effort: "exact" })).body.hits;
    expect([nearest.key, nearest.score]).toEqual(["a", undefined]);

    const [{ vector }] = (await query({ where: "customer = 'initech'", includeVectors: true })).body.hits;
    const both = { text: "ERR_CONN_RESET", vector, topK: 1, effort: 2 };
    expect(await keys({ ...both, fusion: { vectorWeight: 0.9 } })).toEqual(["e"]);
    expect(await keys({ ...both, fusion: { method: "ranks", vectorWeight: 0 } })).toEqual(["d"]);
  });

  it("takes a stored row for its vector, and can bound, group, diversify and rerank its hits", async () => {
    const { query, keys } = await incidents();
    expect(await keys({ like: "a", topK: 2 })).toEqual(["b", "c"]);
    expect(await keys({ like: "a", maxDistance: 0.2 })).toEqual(["b"]);
    expect(await keys({ text, groupBy: "customer" })).toEqual(["a", "c", "e"]);
    expect(await keys({ text, groupBy: "customer", groupSize: 2 })).toEqual(["a", "b", "c", "e"]);
    expect(await keys({ text, topK: 2, mmr: { lambda: 0.1, candidates: 5 } })).toEqual([
      "a",
      expect.stringMatching(/[de]/),
    ]);
    for (const rerank of [true, { candidates: 5 }]) {
      const { hits } = (await query({ text, topK: 1, rerank })).body;
      expect(hits).toMatchObject([{ key: "e", score: expect.closeTo(tinyRerankScore(1)) }]);
    }
  });

  it("with nothing to search for lists rows by key, a page at a time", async () => {
    const { query } = await incidents();
    const request = { filter: { customer: "acme" }, select: ["customer"], topK: 2 };
    const first = (await query(request)).body;
    expect(keysOf(first)).toEqual(["a", "b"]);
    expect((await query({ ...request, cursor: first.nextCursor })).body).toEqual({
      hits: [{ key: "d", metadata: { customer: "acme" } }],
    });
  });

  it("keeps a 64-bit parameter exact, and never reads a parameter as SQL", async () => {
    const { keys, post } = await incidents();
    expect(await keys({ where: "accountId = :id", params: { id: BIG_ID } })).toEqual(["a"]);
    const c = "x' OR '1' = '1";
    await post(`${PATH}/upsert`, { rows: [incident("odd", "text", c)] });
    expect(await keys({ where: "customer = :c", params: { c } })).toEqual(["odd"]);
  });

  it("ranks by the dot product in an index that has that metric", async () => {
    const { post, query } = await api({ dimension: 2, metric: "dot" });
    await post(`${PATH}/upsert`, { rows: [1, 3].map((x) => ({ key: `k${x}`, vector: [x, 0] })) });
    expect((await query({ vector: [1, 0] })).body.hits).toMatchObject([{ key: "k3", distance: -3 }, { key: "k1" }]);
  });
});

it("answers a batch in order, or refuses it whole", async () => {
  const { post } = await incidents();
  const batch = (...queries: object[]) =>
    post("/query/batch", { queries: queries.map((each) => ({ ...NAME, ...each })) });
  const { results } = (await batch({ text, topK: 1 }, { where: "customer = 'globex'" })).body;
  expect(results.map(keysOf)).toEqual([["a"], ["c"]]);
  expect(await batch({ text }, { txt: text })).toMatchObject(
    invalid('"queries[1]" has an unknown property "txt"; the nearest name is "text"'),
  );
  expect(await batch({ text }, { text, index: "none" })).toMatchObject(failure(404, "not_found", '"none"'));
});

it("counts rows and their facets under a condition", async () => {
  const { post } = await incidents();
  expect((await post(`${PATH}/count`)).body).toEqual({ count: 5 });
  expect((await post(`${PATH}/count`, { where: LAST_90_DAYS, facets: ["customer"], facetSize: 1 })).body).toEqual({
    count: 3,
    facets: [{ field: "customer", values: [{ value: "acme", count: 2 }], distinct: 2, missing: 0 }],
  });
});

describe("a field that no row has", () => {
  const where = "custmer IS NULL";
  const nearest = 'the nearest name is "customer"';

  it("is NULL, with a warning that has the nearest name", async () => {
    const { body } = await (await incidents()).query({ where });
    expect([body.hits.length, body.warnings]).toEqual([5, [expect.stringContaining(nearest)]]);
  });

  it("is an error under a strict schema", async () => {
    const { query, post } = await incidents({ ...SCHEMA, strict: true });
    expect(await query({ where })).toMatchObject(invalid(nearest));
    const rows = [{ key: "f", text, metadata: { custmer: "acme" } }];
    expect(await post(`${PATH}/upsert`, { rows })).toMatchObject(invalid(nearest));
  });
});

it("refuses a bad condition with its cause, on every route that takes one, and changes nothing", async () => {
  const { post, query } = await incidents();
  const before = (await query({ where: "true" })).text;
  const cases: [object, RegExp][] = [
    [{ wehre: "true" }, /unknown property "wehre"; the nearest name is "where"/],
    [{ where: null }, /"where" must be a string, not null/],
    [{ where: "" }, /expected a condition/],
    [{ where: "customer = = 'acme'" }, /position 12/],
    [{ where: "customer > 5" }, /"customer".*string/],
    [{ where: "opened > 'last week'" }, /last week/],
    [{ where: "customer = :c" }, /:c|"c"/],
    [{ where: "customer = :c", params: { c: {} } }, /:c|"c"/],
    [{ where: "customer = :c", params: ["acme"] }, /"params" must be an object, not an array/],
    [{ where: `${"(".repeat(20_000)}accountId = 1${")".repeat(20_000)}` }, /nest|deep/],
    [
      {
        filter: Array(40)
          .fill(0)
          .reduce((inner) => ({ $and: [inner] }), { accountId: 1 }),
      },
      /nest|deep/,
    ],
  ];
  const routes: [string, object][] = [
    ["/query", { ...NAME, text }],
    [`${PATH}/count`, {}],
    [`${PATH}/update`, { set: { seen: true } }],
    [`${PATH}/delete`, {}],
    [`${PATH}/replace`, { rows: [] }],
  ];
  for (const [path, rest] of routes) {
    for (const [selector, cause] of cases) {
      const { status, body } = await post(path, { ...rest, ...selector });
      expect([status, body.error?.message], `${path} ${cause}`).toEqual([400, expect.stringMatching(cause)]);
    }
  }
  expect((await query({ where: "true" })).text).toBe(before);
});
