import { S3Tables, type S3TablesClientConfig } from "@aws-sdk/client-s3tables";
import { expect, onTestFinished } from "vitest";
import type { EngineOptions } from "../../../src/engine/open-engine.js";
import { testServer } from "../../support/servers.js";

export const tableBucketARN = "arn:aws:s3tables:eu-west-1:000000000000:bucket/lake";
export const IN_SALES = { tableBucketARN, namespace: "sales" };
export const ORDERS = { ...IN_SALES, name: "orders" };
export const ORDERS_NAME = { bucket: "lake", namespace: ["sales"], name: "orders" };
export const FIELDS = [
  { name: "id", type: "long", required: true },
  { name: "total", type: "decimal(10,2)" },
];

/** The stock SDK's client, with dummy credentials and no retries. */
export function testTablesClient(endpoint: string, config: S3TablesClientConfig = {}) {
  const client = new S3Tables({
    endpoint,
    region: "eu-west-1",
    credentials: { accessKeyId: "test", secretAccessKey: "testtest" },
    maxAttempts: 1,
    ...config,
  });
  onTestFinished(() => client.destroy());
  return client;
}

/** A server with the table bucket `lake`, and in it the namespace `sales`. */
export async function serverWithNamespace(options: Partial<EngineOptions> = {}) {
  const served = await testServer(options);
  const tables = testTablesClient(served.url);
  await tables.createTableBucket({ name: "lake" });
  await tables.createNamespace({ tableBucketARN, namespace: ["sales"] });
  const create = (name = "orders") =>
    tables.createTable({ ...IN_SALES, name, format: "ICEBERG", metadata: { iceberg: { schema: { fields: FIELDS } } } });
  return { ...served, tables, create, catalog: served.engine.lakehouse.catalog };
}

const STATUSES = { BadRequestException: 400, NotFoundException: 404, ConflictException: 409, NotImplemented: 501 };

export function expectRefusal(call: Promise<unknown>, name: keyof typeof STATUSES, cause = "") {
  return expect(call).rejects.toMatchObject({
    name,
    message: expect.stringContaining(cause),
    $metadata: { httpStatusCode: STATUSES[name], requestId: expect.any(String) },
  });
}
