import { paginateListNamespaces, paginateListTableBuckets, paginateListTables } from "@aws-sdk/client-s3tables";
import { describe, expect, it } from "vitest";
import { currentSchema, defaultSpec, encodeTableMetadata } from "../../../src/tables/table-metadata.js";
import { testS3Client } from "../s3/fixtures.js";
import { send, signedFor } from "../wire.js";
import {
  expectRefusal,
  FIELDS,
  IN_SALES,
  ORDERS,
  ORDERS_NAME,
  serverWithNamespace,
  tableBucketARN,
} from "./fixtures.js";

const ICEBERG = { ...ORDERS, format: "ICEBERG" } as const;

async function pagesOf<Page>(pages: AsyncIterable<Page>, namesOf: (page: Page) => unknown[] | undefined) {
  const names = [];
  for await (const page of pages) names.push(namesOf(page));
  return names;
}

describe("table buckets and namespaces", () => {
  it("are made, described, and deleted once they are empty", async () => {
    const { tables, create } = await serverWithNamespace();
    const bucket = await tables.getTableBucket({ tableBucketARN });
    expect(bucket).toMatchObject({ arn: tableBucketARN, name: "lake", type: "customer", createdAt: expect.any(Date) });
    expect(await tables.getNamespace(IN_SALES)).toMatchObject({
      namespace: ["sales"],
      tableBucketId: bucket.tableBucketId,
      ownerAccountId: "000000000000",
    });
    await expectRefusal(tables.createTableBucket({ name: "lake" }), "ConflictException", "lake");
    await expectRefusal(tables.createNamespace({ tableBucketARN, namespace: ["sales"] }), "ConflictException");
    await create();
    await expectRefusal(tables.deleteNamespace(IN_SALES), "ConflictException");
    await tables.deleteTable(ORDERS);
    await expectRefusal(tables.deleteTableBucket({ tableBucketARN }), "ConflictException");
    await tables.deleteNamespace(IN_SALES);
    await expectRefusal(tables.getNamespace(IN_SALES), "NotFoundException", "sales");
    await tables.deleteTableBucket({ tableBucketARN });
    await expectRefusal(tables.listTables({ tableBucketARN }), "NotFoundException", "lake");
  });

  it("are listed in pages and by prefix, as are tables", async () => {
    const { tables: client, create } = await serverWithNamespace();
    for (const name of ["lagoon", "pond"]) await client.createTableBucket({ name });
    for (const name of ["staff", "crm"]) await client.createNamespace({ tableBucketARN, namespace: [name] });
    for (const name of ["b", "a1", "a2"]) await create(name);
    await client.createTable({ tableBucketARN, namespace: "crm", name: "a3", format: "ICEBERG" });
    const paging = { client, pageSize: 2 };
    const buckets = (prefix?: string) =>
      pagesOf(paginateListTableBuckets(paging, { prefix }), (page) => page.tableBuckets?.map(({ name }) => name));
    const tables = (input: object) =>
      pagesOf(paginateListTables(paging, { tableBucketARN, ...input }), (page) =>
        page.tables?.map(({ namespace, name }) => `${namespace}.${name}`),
      );
    expect(await buckets()).toEqual([["lagoon", "lake"], ["pond"]]);
    expect(await buckets("p")).toEqual([["pond"]]);
    expect(
      await pagesOf(paginateListNamespaces(paging, { tableBucketARN }), (page) =>
        page.namespaces?.flatMap(({ namespace }) => namespace),
      ),
    ).toEqual([["crm", "sales"], ["staff"]]);
    expect(await tables({ prefix: "a" })).toEqual([["crm.a3", "sales.a1"], ["sales.a2"]]);
    expect(await tables({ namespace: "sales" })).toEqual([["sales.a1", "sales.a2"], ["sales.b"]]);
    const { continuationToken } = await client.listTableBuckets({ maxBuckets: 1 });
    await expectRefusal(client.listTables({ tableBucketARN, continuationToken }), "BadRequestException", "listing");
    await expectRefusal(client.listTableBuckets({ maxBuckets: 1001 }), "BadRequestException", "1 to 1000");
  });

  it("take only the names that AWS takes", async () => {
    const { tables } = await serverWithNamespace();
    for (const name of ["ab", "Lake2", "a.b.c", "lake-", "aws-lake", "x--table-s3", "a".repeat(64)]) {
      await expectRefusal(tables.createTableBucket({ name }), "BadRequestException", "/name");
    }
    for (const namespace of [["Sales"], ["_a"], ["a-b"], ["aws_a"], ["a", "b"], [], ["a".repeat(256)]]) {
      await expectRefusal(tables.createNamespace({ tableBucketARN, namespace }), "BadRequestException", "/namespace");
    }
    await expectRefusal(tables.createTable({ ...ICEBERG, name: "a/b" }), "BadRequestException", "/name");
    await expectRefusal(tables.getTableBucket({ tableBucketARN: "lake" }), "BadRequestException", "an ARN of the form");
    await tables.createTable({ ...ICEBERG, name: "a".repeat(255) });
  });
});

describe("a table", () => {
  it("is found by its name and by its ARN, which a rename keeps", async () => {
    const { tables, create } = await serverWithNamespace();
    const { tableARN: tableArn, versionToken } = await create();
    const { namespaceId } = await tables.getNamespace(IN_SALES);
    const table = await tables.getTable(ORDERS);
    expect(table).toMatchObject({ tableARN: tableArn, versionToken, namespaceId, format: "ICEBERG" });
    expect(table.metadataLocation?.startsWith(`${table.warehouseLocation}/`)).toBe(true);
    await expectRefusal(create(), "ConflictException", "orders");

    await tables.createNamespace({ tableBucketARN, namespace: ["old"] });
    await tables.renameTable({ ...ORDERS, newNamespaceName: "old", versionToken });
    const moved = { ...ORDERS, namespace: "old" };
    await expectRefusal(tables.renameTable({ ...moved, newName: "x", versionToken }), "ConflictException");
    await expectRefusal(tables.renameTable(moved), "BadRequestException", "newName");
    await expectRefusal(tables.deleteTable({ ...moved, versionToken }), "ConflictException");
    await expectRefusal(tables.getTable(ORDERS), "NotFoundException", "orders");
    expect(await tables.getTable({ tableArn })).toMatchObject({ namespace: ["old"], name: "orders" });
    await expectRefusal(tables.getTable({ tableArn: tableArn?.replace("lake", "pond") }), "NotFoundException");
    await expectRefusal(tables.getTable({ tableArn, name: "orders" }), "BadRequestException");
    await expectRefusal(tables.getTable(IN_SALES), "BadRequestException");
    await tables.deleteTable(moved);
    await expectRefusal(tables.getTable({ tableArn }), "NotFoundException");
  });

  it("is made with nested types, partitions, a write order and properties", async () => {
    const { tables, catalog } = await serverWithNamespace();
    const tags = { type: "list", "element-id": 30, element: "string", "element-required": false };
    const fields = [
      { id: 10, name: "at", type: "timestamptz", required: true, doc: "when" },
      { id: 20, name: "tags", type: tags, required: false },
    ];
    await tables.createTable({
      ...ICEBERG,
      metadata: {
        iceberg: {
          schemaV2: { type: "struct", fields, identifierFieldIds: [10] },
          partitionSpec: { fields: [{ sourceId: 10, transform: "day", name: "at_day" }] },
          writeOrder: {
            orderId: 1,
            fields: [{ sourceId: 10, transform: "identity", direction: "desc", nullOrder: "nulls-last" }],
          },
          properties: { owner: "ann" },
        },
      },
    });
    const { metadata } = await catalog.loadTable(ORDERS_NAME);
    expect(currentSchema(metadata)).toMatchObject({
      "identifier-field-ids": [1],
      fields: [
        { id: 1, name: "at", required: true, doc: "when" },
        { id: 2, type: { type: "list", element: "string" } },
      ],
    });
    expect(defaultSpec(metadata).fields).toMatchObject([{ "source-id": 1, transform: "day", name: "at_day" }]);
    expect(metadata["sort-orders"].at(-1)?.fields).toMatchObject([{ "source-id": 1, direction: "desc" }]);
    expect(metadata.properties).toMatchObject({ owner: "ann" });
  });

  it("is not made from a bad definition", async () => {
    const { tables } = await serverWithNamespace();
    const partitionSpec = { fields: [{ sourceId: 9, transform: "identity", name: "p" }] };
    const definitions = [
      [{ schema: { fields: [{ name: "a", type: "varchar" }] } }, "varchar"],
      [{ schema: { fields: [...FIELDS, FIELDS[0]] } }, "id"],
      [{ schema: { fields: FIELDS }, partitionSpec }, "9"],
      [{ properties: {} }, "schema"],
    ] as const;
    for (const [iceberg, cause] of definitions) {
      // The SDK's types want arrays that can be changed.
      const metadata = structuredClone({ iceberg }) as Parameters<typeof tables.createTable>[0]["metadata"];
      await expectRefusal(tables.createTable({ ...ICEBERG, metadata }), "BadRequestException", cause);
    }
    expect((await tables.listTables({ tableBucketARN })).tables).toEqual([]);
  });

  it("without a schema takes the metadata that a client writes, once for each token", async () => {
    const { tables, catalog, create, url } = await serverWithNamespace();
    await create("model");
    const { metadata } = await catalog.loadTable({ ...ORDERS_NAME, name: "model" });
    await tables.createTable(ICEBERG);
    const {
      versionToken,
      warehouseLocation: location = "",
      metadataLocation,
    } = await tables.getTableMetadataLocation(ORDERS);
    expect(metadataLocation).toBeUndefined();
    const put = async (Key: string, Body: Uint8Array | string) => {
      await testS3Client(url).putObject({ Bucket: location.slice("s3://".length), Key, Body });
      return `${location}/${Key}`;
    };
    const update = (metadataLocation: string) =>
      tables.updateTableMetadataLocation({ ...ORDERS, versionToken, metadataLocation });

    await expectRefusal(update(`${location}/absent.metadata.json`), "BadRequestException", "absent.metadata.json");
    await expectRefusal(update(await put("bad.metadata.json", "{")), "BadRequestException", "not valid JSON");
    await expectRefusal(update(`${location}/a.json`), "BadRequestException", "end with .metadata.json");
    await expectRefusal(update("s3://elsewhere/a.metadata.json"), "BadRequestException", "warehouse location");
    const body = encodeTableMetadata({ ...metadata, location, "table-uuid": crypto.randomUUID() });
    const rivals = [
      await put("metadata/00000-a.metadata.json", body),
      await put("metadata/00000-b.metadata.json", body),
    ];
    const outcomes = await Promise.allSettled(rivals.map(update));
    const winners = outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
    expect(winners).toHaveLength(1);
    expect(outcomes).toContainEqual({
      status: "rejected",
      reason: expect.objectContaining({ name: "ConflictException" }),
    });
    expect(winners[0].versionToken).not.toBe(versionToken);
    const { $metadata: _, ...now } = await tables.getTableMetadataLocation(ORDERS);
    expect(now).toMatchObject({ versionToken: winners[0].versionToken, metadataLocation: winners[0].metadataLocation });
  });

  it("is the same table in the Iceberg API, whichever made it", async () => {
    const { tables, create, url } = await serverWithNamespace();
    const iceberg = async (path: string, body?: object) => {
      const options = {
        method: body ? "POST" : "GET",
        headers: signedFor("s3tables"),
        body: body && JSON.stringify(body),
      };
      const { status, text, json } = await send(url, `/iceberg/v1/${path}`, options);
      expect(status, text).toBe(200);
      return json();
    };
    const { versionToken } = await create();
    const { defaults, overrides } = await iceberg(`config?warehouse=${encodeURIComponent(tableBucketARN)}`);
    const sales = `${overrides.prefix ?? defaults.prefix}/namespaces/sales/tables`;
    const updates = [{ action: "set-properties", updates: { owner: "ann" } }];
    const committed = await iceberg(`${sales}/orders`, { requirements: [], updates });
    const now = await tables.getTableMetadataLocation(ORDERS);
    expect(now.metadataLocation).toBe(committed["metadata-location"]);
    expect(now.versionToken).not.toBe(versionToken);

    const made = await iceberg(sales, { name: "Big Orders", schema: committed.metadata.schemas[0] });
    const odd = { ...IN_SALES, name: "Big Orders" };
    expect((await tables.getTable(odd)).metadataLocation).toBe(made["metadata-location"]);
    await tables.renameTable({ ...odd, newName: "big" });
    expect((await iceberg(`${sales}/big`))["metadata-location"]).toBe(made["metadata-location"]);
  });
});
