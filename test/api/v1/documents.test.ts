import { expect, it } from "vitest";
import { Service } from "../../../src/engine/service.js";
import { chunksIn, manual, sharedTinyModel } from "../../support/origins.js";
import { testServer } from "../../support/servers.js";

const modelFolder = sharedTinyModel();
const NAME = { bucket: "team", index: "notes" };

async function documentsApi() {
  const { url, engine } = await testServer({ modelFolder });
  const send = async (method: string, query: Record<string, string>, init: RequestInit = {}) => {
    const route = `${url}/v1/indexes/team/notes/documents?${new URLSearchParams(query)}`;
    const response = await fetch(route, { method, ...init });
    return { status: response.status, body: await response.json() };
  };
  return { send, engine, chunks: () => chunksIn(new Service(engine), NAME) };
}

it("a document needs only a name and its bytes, and is replaced and deleted by that name", async () => {
  const { send, chunks } = await documentsApi();
  const source = "../notes/pets";
  const put = async (body: string) =>
    (await send("PUT", { source }, { body, headers: { "content-type": "text/markdown" } })).body;
  expect(await put(manual("cats", "dogs"))).toEqual({ state: "indexed", chunks: 2, embedded: 2, changed: true });
  expect(await put(manual("cats"))).toMatchObject({ chunks: 1, embedded: 0 });
  expect(await chunks()).toMatchObject([{ metadata: { source, origin: "api:documents", heading: "On cats" } }]);
  expect(await send("DELETE", { source })).toEqual({ status: 200, body: { deleted: 1 } });
  expect(await send("DELETE", { source })).toEqual({ status: 200, body: { deleted: 0 } });
  await put("Some text.");
  expect(await put("")).toEqual({ state: "skipped", reason: "empty: it has no bytes" });
  expect(await chunks()).toEqual([]);
});

it("a known version takes new tags, and its bytes are not read", async () => {
  const { send, chunks } = await documentsApi();
  const query = { source: "a.txt", version: "7", modified: "2026-01-02T03:04:05Z", metadata: '{"__proto__":"x"}' };
  await send("PUT", query, { body: "First." });
  expect((await send("PUT", query, { body: "Other." })).body).toMatchObject({ changed: false });
  const retagged = await send("PUT", { ...query, tags: '{"team":"ops"}' }, { body: "Other." });
  expect(retagged.body).toMatchObject({ embedded: 0, changed: true });
  const [{ metadata }] = await chunks();
  expect(metadata).toMatchObject({ text: "First.", team: "ops", modified: expect.stringContaining("03:04:05") });
  expect(Object.entries(metadata)).toContainEqual(["__proto__", "x"]);
});

it("a bad request is refused, and makes no index", async () => {
  const { send, engine } = await documentsApi();
  const refusals: [Record<string, string>, string][] = [
    [{ origin: "reports" }, "embedding policy"],
    [{ origin: "reports/2026" }, "embedding policy"],
    [{ source: "" }, "1 to 2000 bytes"],
    [{ url: "elsewhere" }, 'parameter "url"'],
    [{ tags: '{"n":1}' }, "values are strings"],
    [{ modified: "yesterday" }, "an ISO time"],
    [{ chunkSize: "9999" }, "chunkSize"],
    [{ model: "none" }, "no model"],
  ];
  for (const [query, message] of refusals) {
    expect(await send("PUT", { source: "a.md", ...query }, { body: "Text." })).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining(message) } },
    });
  }
  const unsized = await send("PUT", { source: "a.md" }, { body: new Blob(["Text."]).stream(), duplex: "half" });
  expect(unsized).toMatchObject({ body: { error: { message: expect.stringContaining("Content-Length") } } });
  expect(await send("DELETE", { source: "a.md", origin: "reports" })).toMatchObject({ status: 400 });
  expect(await engine.documents.findIndex(NAME)).toBeUndefined();
});
