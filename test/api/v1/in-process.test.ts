import { expect, it, vi } from "vitest";
import { checkRequest } from "../../../src/api/v1/check-request.js";
import { apiOf } from "../../../src/api/v1/implementation.js";
import type { OperationName } from "../../../src/contract/endpoints.js";
import { testEngine } from "../../support/engines.js";
import { api, NAME, PATH } from "./fixtures.js";

it("checkRequest refuses a request in the words of the server", async () => {
  const { call } = await api({ dimension: 2 });
  const cases: [OperationName, request: object, method: string, path: string, body?: object][] = [
    ["count", { ...NAME, facet: [] }, "POST", `${PATH}/count`, { facet: [] }],
    ["upsert", { ...NAME, rows: [{ key: 1 }] }, "POST", `${PATH}/upsert`, { rows: [{ key: 1 }] }],
    ["status", { ...NAME, asOf: "v1" }, "GET", `${PATH}?asOf=v1`],
    ["listBuckets", { limt: 1 }, "GET", "/buckets?limt=1"],
    ["listDerived", { bucket: "docs", key: "a", content: 1 }, "GET", "/buckets/docs/derived?key=a&content=1"],
    ["putObject", { bucket: "docs", key: "a", tags: { n: 1 } }, "PUT", '/buckets/docs/object?key=a&tags={"n":1}'],
    ["putDocument", { ...NAME, source: "a", chunkSize: 1.5 }, "PUT", `${PATH}/documents?source=a&chunkSize=1.5`],
  ];
  for (const [name, request, method, path, body] of cases) {
    const { code, message } = (await call(method, path, body)).body.error;
    expect(() => checkRequest(name, request), name).toThrow(expect.objectContaining({ code, message }));
  }
  expect(() => checkRequest("flush", { bucket: "shop" })).toThrow('"index" is missing, and must be a string');
  expect(() => checkRequest("listTables", null)).toThrow("must be an object, not null");
});

it("checkRequest keeps a body and a name such as __proto__, and drops what is undefined", () => {
  const request = { bucket: "docs", key: "a", tags: { ["__proto__"]: "x" }, size: 1, read() {} };
  const checked = checkRequest("putObject", { ...request, other: undefined });
  expect(checked).toStrictEqual(request);
  expect(Object.entries(checked.tags!)).toEqual([["__proto__", "x"]]);
});

it.each(["leaves the loop", "aborts"])("an export lets go of the index when its reader %s", async (way) => {
  const engine = await testEngine();
  const { createIndex, upsert, exportArrow } = apiOf(engine);
  await createIndex({ ...NAME, dimension: 2 });
  await upsert({ ...NAME, rows: [{ key: "a", vector: [1, 0] }] });
  const held = vi.spyOn(engine, "export");
  const abort = new AbortController();
  const { body } = await exportArrow(NAME, abort);
  const reason = new Error("enough");
  if (way === "aborts") abort.abort(reason);
  else await body[Symbol.asyncIterator]().return?.(reason);
  await expect(held.mock.results[0].value).rejects.toBe(reason);
});
