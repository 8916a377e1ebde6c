import { expect } from "vitest";
import { stringifyJson } from "../../../src/base/json.js";
import { testFolder } from "../../support/engines.js";
import { testServer } from "../../support/servers.js";
import { writeTinyModel } from "../../support/tiny-model.js";

export const NAME = { bucket: "shop", index: "notes" };
export const PATH = "/indexes/shop/notes";

/** A server with the stand-in models, on which the index has been asked for. */
export async function api(definition: object, store?: string) {
  const { engine, url, notices } = await testServer({
    modelFolder: await writeTinyModel(testFolder()),
    ...(store && { store }),
  });
  async function call(method: string, path: string, body?: object | string) {
    const response = await fetch(`${url}/v1${path}`, {
      method,
      headers: { "content-type": "application/json" },
      body: typeof body === "object" ? stringifyJson(body) : body,
    });
    const text = await response.text();
    return { status: response.status, text, body: text && JSON.parse(text) };
  }
  const post = (path: string, body?: object | string) => call("POST", path, body);
  const query = (request: object) => post("/query", { ...NAME, ...request });
  async function keys(request: object = { where: "true" }) {
    const { status, text, body } = await query(request);
    expect(status, text).toBe(200);
    return keysOf(body);
  }
  const created = await post("/indexes", { ...NAME, ...definition });
  return { engine, url, notices, call, post, get: (path: string) => call("GET", path), query, keys, created };
}

export const keysOf = ({ hits }: { hits: readonly { key: string }[] }) => hits.map(({ key }) => key);

export const failure = (status: number, code: string, message: string) => ({
  status,
  body: { error: { code, message: expect.stringContaining(message) } },
});
export const invalid = (message: string) => failure(400, "invalid", message);

export const SCHEMA = {
  columns: [
    { name: "customer", type: "string" },
    { name: "opened", type: "date" },
    { name: "accountId", type: "long" },
  ],
  partitionBy: [{ column: "opened", transform: "month" }],
};
export const BIG_ID = 2n ** 53n + 1n;

export const daysAgo = (days: number) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);

export function incident(key: string, text: string, customer: string, age = 1, accountId: number | bigint = 1) {
  return { key, text, metadata: { customer, opened: daysAgo(age), accountId } };
}

export async function incidents(schema: object = SCHEMA) {
  const served = await api({ schema });
  const rows = [
    incident("a", "database connections exhausted", "acme", 10, BIG_ID),
    incident("b", "database connections exhausted again", "acme", 200, BIG_ID - 1n),
    incident("c", "database connections leaking", "globex", 20),
    incident("d", "upload failed with ERR_CONN_RESET", "acme", 30),
    incident("e", "certificate expired, which is relevant", "initech", 400),
  ];
  expect((await served.post(`${PATH}/upsert`, { rows })).body).toEqual({ upserted: 5, truncated: 0 });
  return served;
}
