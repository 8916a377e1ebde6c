import { describe, expect, it } from "vitest";
import { api, failure, invalid, NAME, PATH, SCHEMA } from "./fixtures.js";

describe("indexes", () => {
  it("are listed page by page, across buckets or in one, without the deleted ones", async () => {
    const { call, get, post } = await api({ dimension: 2, textField: "body" });
    for (const [bucket, index] of [
      ["abc", "one"],
      ["abc", "gone"],
      ["shop", "more"],
    ]) {
      await post("/indexes", { bucket, index, dimension: 3, metric: "dot" });
    }
    expect((await call("DELETE", "/indexes/abc/gone")).status).toBe(204);
    expect(await call("DELETE", "/indexes/abc/gone")).toMatchObject(failure(404, "not_found", '"gone"'));

    const { body: first } = await get("/indexes?limit=2");
    expect(first).toMatchObject({ indexes: [{ index: "one", dimension: 3, metric: "dot" }, { index: "more" }] });
    const last = {
      indexes: [{ ...NAME, dimension: 2, metric: "cosine", textField: "body", created: expect.stringMatching(/Z$/) }],
    };
    expect((await get(`/indexes?limit=2&after=${first.next}`)).body).toEqual(last);
    const { body: ofShop } = await get("/indexes?bucket=shop&limit=1");
    expect((await get(`/indexes?bucket=shop&after=${ofShop.next}`)).body).toEqual(last);

    expect(await get("/indexes?bucket=none")).toMatchObject(failure(404, "not_found", '"none"'));
    expect(await get("/indexes?after=../x")).toMatchObject(invalid('"after" must be the "next"'));
    expect(await get("/indexes?limit=1001")).toMatchObject(invalid("from 1 to 1000"));
  });

  it("show their fields: declared, flushed and not yet flushed", async () => {
    const { get, post } = await api({ dimension: 2, schema: SCHEMA, nonFilterableFields: ["note"] });
    const upsert = (key: string, metadata: object) =>
      post(`${PATH}/upsert`, { rows: [{ key, vector: [1, 0], metadata }] });
    await upsert("a", { size: 1, when: "2026-01-01", either: true, note: { a: 1 } });
    await post(`${PATH}/flush`);
    await upsert("b", { size: null, either: "x", ["__proto__"]: [1] });
    const field = (name: string, type: string, declared = false) => ({
      name,
      type,
      declared,
      filterable: name !== "note",
    });
    expect((await get(`${PATH}/fields`)).body.fields).toEqual([
      field("__proto__", "list"),
      field("accountId", "long", true),
      field("customer", "string", true),
      field("either", "mixed"),
      field("note", "object"),
      field("opened", "date", true),
      field("size", "number"),
      field("when", "string"),
    ]);
  });
});

describe("buckets", () => {
  it("are made once, and listed page by page with their policies", async () => {
    const { call, get } = await api({ dimension: 2 });
    const { body: made } = await call("PUT", "/buckets/docs");
    expect(await call("PUT", "/buckets/docs")).toMatchObject({ status: 200, body: made });
    expect(await call("PUT", "/buckets/No_Good")).toMatchObject(invalid("is no bucket name"));
    await call("PUT", "/buckets/more");
    const { body: policy } = await call("PUT", "/buckets/more/embedding-policy", { vectorBucket: "abc", index: "def" });
    expect((await get("/buckets?limit=1")).body).toEqual({ buckets: [made], next: "docs" });
    expect((await get("/buckets?limit=1&after=docs")).body).toEqual({
      buckets: [{ bucket: "more", created: expect.any(String), policy }],
    });
  });
});
