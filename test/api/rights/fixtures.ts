import { expect } from "vitest";
import type { Grant } from "../../../src/access/caller.js";
import type { KeyWishes } from "../../../src/access/key-changes.js";
import { stringifyJson } from "../../../src/base/json.js";
import { type Endpoint, ENDPOINTS, hasJsonBody, type OperationName } from "../../../src/contract/endpoints.js";
import type { Engine } from "../../../src/engine/engine.js";
import type { EngineOptions } from "../../../src/engine/open-engine.js";
import { type formsOf, testKey } from "../../support/keys.js";
import { testClient, testServer } from "../../support/servers.js";
import { testS3Client } from "../s3/fixtures.js";
import { testTablesClient } from "../s3-tables/fixtures.js";
import { send } from "../wire.js";

export const tableArnOf = (bucket: string) => `arn:aws:s3tables:us-east-1:000000000000:bucket/${bucket}`;
export const vectorArnOf = (bucket: string) => `arn:aws:s3vectors:us-east-1:000000000000:bucket/${bucket}`;

/** `read:shop/notes`, as on the command line. */
export function grant(text: string): Grant {
  const [right, bucket, index] = text.split(/[:/]/);
  return { right: right as Grant["right"], bucket, index };
}

/** Every protocol's client, with one key. The HTTP ones throw as the SDKs do. */
export function clientsOf(url: string, { id, headers, credentials }: ReturnType<typeof formsOf>) {
  const http = async (method: string, path: string, body?: string) => {
    const { status = 0, text, json } = await send(url, path, { method, headers, body });
    if (status < 400) return /^[{[]/.test(text) ? json() : text;
    throw Object.assign(new Error(text && (json().error ?? json()).message), { $metadata: { httpStatusCode: status } });
  };
  const v1 = (name: OperationName, request: Record<string, unknown> = {}) => {
    const endpoint: Endpoint = ENDPOINTS[name];
    const rest = { ...request };
    const path = endpoint.path.replace(/:(\w+)/g, (_, part) => (delete rest[part], String(request[part])));
    if (hasJsonBody(endpoint)) return http(endpoint.method, `/v1${path}`, stringifyJson(rest));
    const query = new URLSearchParams(Object.entries(rest).map(([name, value]) => [name, String(value)]));
    return http(endpoint.method, `/v1${path}?${query}`, endpoint.takes && "some text");
  };
  return {
    id,
    http,
    v1,
    rest: (method: string, path: string, body?: object) =>
      http(method, `/iceberg/v1/${path}`, body && stringifyJson(body)),
    s3: testS3Client(url, { credentials }),
    vectors: testClient(url, { credentials }),
    tables: testTablesClient(url, { credentials }),
  };
}

export type Clients = ReturnType<typeof clientsOf>;

/** Under one name: the indexes `notes` and `other`, the object `a.txt`, and the table `db.t`. Each has one secret. */
export async function fillBucket(engine: Engine, bucket: string) {
  await engine.buckets.create(bucket);
  for (const index of ["notes", "other"]) {
    await engine.indexes.create({ bucket, index }, { dimension: 2, metric: "cosine", nonFilterableFields: [] });
    await engine.put({ bucket, index }, [{ key: "a", vector: [1, 0], metadata: { word: bucket } }]);
  }
  await engine.objects.buckets.create(bucket);
  await engine.objects.put({ bucket, key: "a.txt", body: Buffer.from(bucket) });
  const table = { bucket, table: "db.t" };
  await engine.lakehouse.tables.create({ ...table, columns: ["word string"] });
  await engine.lakehouse.tables.append({ ...table, rows: [{ word: bucket }] });
  return engine.lakehouse.catalog.loadTable({ bucket, namespace: ["db"], name: "t" });
}

/** A server that demands keys, with the buckets `shop` and `vault`. */
export async function keyedServer(options: Partial<EngineOptions> = {}) {
  const served = await testServer(options);
  const { engine, url } = served;
  const [shopTable, vaultTable] = [await fillBucket(engine, "shop"), await fillBucket(engine, "vault")];
  const keyWith = async (wishes: Partial<KeyWishes>) => clientsOf(url, await testKey(engine, wishes));
  const as = (...grants: string[]) => keyWith({ grants: grants.map(grant) });
  return { ...served, shopTable, vaultTable, keyWith, as, admin: await as("admin") };
}

export async function outcomeOf(call: Promise<unknown>): Promise<{ status: number; message: string }> {
  try {
    await call;
    return { status: 200, message: "" };
  } catch (error) {
    const { $metadata, message } = error as Error & { $metadata?: { httpStatusCode?: number } };
    if ($metadata?.httpStatusCode === undefined) throw error;
    return { status: $metadata.httpStatusCode, message };
  }
}

export async function expectForbidden(call: Promise<unknown>, cause = "") {
  expect(await outcomeOf(call)).toEqual({ status: 403, message: expect.stringContaining(cause) });
}
