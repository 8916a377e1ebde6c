import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { testFolder } from "../../support/engines.js";
import { api, failure, NAME, PATH } from "./fixtures.js";

describe("an index of text", () => {
  it("is made with its bucket, once, and records its model and text field", async () => {
    const { created, post } = await api({ textField: "body" });
    expect(created).toMatchObject({
      status: 201,
      body: { ...NAME, model: "all-MiniLM-L6-v2", textField: "body", dimension: 384, metric: "cosine", rows: 0 },
    });
    expect(await post("/indexes", NAME)).toMatchObject(failure(409, "conflict", "already exists"));
    expect((await post("/indexes", { ...NAME, index: "more" })).status).toBe(201);
  });

  it("answers a question under a filter, with each hit's text", async () => {
    const { post } = await api({ textField: "body" });
    const rows = [
      { key: "a", text: "the disk is full", metadata: { team: "x" } },
      { key: "b", text: "the certificate expired", metadata: { team: "x" } },
      { key: "c", text: "certificate expired", metadata: { team: "y" } },
    ];
    expect((await post(`${PATH}/upsert`, { rows })).body).toEqual({ upserted: 3, truncated: 0 });
    const { body } = await post("/query", { ...NAME, text: "certificate expired", filter: { team: "x" }, topK: 1 });
    const { text } = rows[1];
    expect(body).toEqual({
      nextCursor: expect.any(String),
      hits: [
        {
          key: "b",
          distance: expect.any(Number),
          score: expect.any(Number),
          text,
          metadata: { team: "x", body: text },
        },
      ],
    });
  });

  it("tells when a text outran the window, and when the model was assumed", async () => {
    const { post } = await api({ dimension: 384 });
    const text = "word ".repeat(400);
    const assumed = expect.stringContaining("names no model");
    const { body } = await post(`${PATH}/upsert`, { rows: [{ key: "a", text }] });
    expect(body).toEqual({ upserted: 1, truncated: 1, warnings: [assumed] });
    expect((await post("/query", { ...NAME, text })).body.warnings).toEqual([
      assumed,
      expect.stringContaining("window"),
    ]);
  });
});

describe("an index of vectors", () => {
  const definition = { dimension: 2, metric: "euclidean" };

  it("gives ten hits by default, and shows its table after a flush and an optimize", async () => {
    const { post, get } = await api(definition, testFolder());
    const rows = Array.from({ length: 12 }, (_, n) => ({ key: `k${n}`, vector: [n, 0], metadata: { n } }));
    await post(`${PATH}/upsert`, { rows });
    const { hits } = (await post("/query", { ...NAME, vector: [0, 0] })).body;
    expect(hits).toEqual(rows.slice(0, 10).map(({ key, metadata }, n) => ({ key, distance: n * n, metadata })));

    expect((await get(PATH)).body).toMatchObject({ rows: 12, unflushedChanges: 12, segments: [] });
    expect((await post(`${PATH}/flush`)).body).toMatchObject({ unflushedChanges: 0, segments: [{ rows: 12 }] });
    await post(`${PATH}/upsert`, { rows: [{ key: "last", vector: [1, 1] }] });
    const { segments, table } = (await post(`${PATH}/optimize`)).body;
    expect(segments).toMatchObject([{ rows: 13 }]);
    expect(table.columns).toEqual([{ field: "n", name: "n", type: "double" }]);
    expect(existsSync(table.metadataLocation.replace("file://", ""))).toBe(true);
  });

  it("keeps 64-bit integers and any field name, in metadata and in filters", async () => {
    const { post } = await api(definition);
    const fields = '{"__proto__":9007199254740993,"constructor":"c","a.b":true}';
    const rows = `[{"key":"a","vector":[10000000000000001,0],"metadata":${fields}},{"key":"b","vector":[0,0]}]`;
    await post(`${PATH}/upsert`, `{"rows":${rows}}`);
    const { text, body } = await post("/query", `{"bucket":"shop","index":"notes","vector":[0,0],"filter":${fields}}`);
    expect(body.hits).toHaveLength(1);
    expect(text).toContain(`"metadata":${fields}`);
  });

  it("refuses a bad query with its cause", async () => {
    const { post } = await api(definition);
    const cases: [object, string][] = [
      [{ vector: [1, 2], topk: 3 }, 'unknown property "topk"; the nearest name is "topK"'],
      [{ vector: [1, "2"] }, '"vector[1]" must be a number'],
      [{ vector: [1] }, "has 1 dimensions"],
      [{ vector: [1, 2], topK: 1.5 }, "topK must be a whole number"],
      [{ vector: [1, 2], filter: { a: { $like: 1 } } }, 'unknown operator "$like"'],
      [{ vector: [1, 2], index: "../x" }, 'index name "../x"'],
      [{ vector: [1, 2], text: "a", mode: "vector" }, "not both"],
      [{}, 'needs "text" or "vector"'],
      [{ text: " " }, "text is empty"],
      [{ text: "a" }, "give vectors, not text"],
    ];
    for (const [body, message] of cases) {
      expect(await post("/query", { ...NAME, ...body })).toMatchObject(failure(400, "invalid", message));
    }
    expect(await post("/query", "{")).toMatchObject(failure(400, "invalid", "not valid JSON"));
  });

  it("stores no part of a batch that has a bad row", async () => {
    const { post, get } = await api(definition);
    const good = { key: "a", vector: [1, 2] };
    const cases: [object, string][] = [
      [{ key: "b", vektor: [1, 2] }, '"rows[1]" has an unknown property "vektor"; the nearest name is "vector"'],
      [{ key: "b" }, 'row "b" needs a "vector"'],
      [{ key: "b", vector: [1, 2], text: "x", metadata: { text: "y" } }, "give only one"],
      [good, "appears twice"],
    ];
    for (const [row, message] of cases) {
      expect(await post(`${PATH}/upsert`, { rows: [good, row] })).toMatchObject(failure(400, "invalid", message));
    }
    expect((await get(PATH)).body.rows).toBe(0);
  });
});

it.each([
  { index: "X" },
  { model: "none" },
  { dimension: 0 },
  { model: "all-MiniLM-L6-v2", dimension: 3 },
  { metric: "l2" },
  { language: "klingon" },
  { historyHours: -1 },
  { schema: { columns: [{ name: "a", type: "text" }] } },
  { schema: { columns: [{ name: "a", type: "long" }], partitionBy: [{ column: "a", transform: "month" }] } },
])("makes no bucket for an index with %j", async (definition) => {
  const { created, get } = await api(definition);
  expect(created.status).toBe(400);
  expect(await get(PATH)).toMatchObject(failure(404, "not_found", 'no vector bucket named "shop"'));
});

it("answers an unknown route and a closed engine in its own form", async () => {
  const { get, engine } = await api({});
  expect(await get("/nothing")).toMatchObject(failure(404, "not_found", "no route GET"));
  await engine.close();
  expect(await get(PATH)).toMatchObject(failure(503, "unavailable", "shutting down"));
});
