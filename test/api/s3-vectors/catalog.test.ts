import * as sdk from "@aws-sdk/client-s3vectors";
import { describe, expect, test } from "vitest";
import { testClient, testServer } from "../../support/servers.js";
import { awsError, BUCKET, BUCKET_ARN, INDEX, INDEX_ARN, invalid, keysOf, notFound, row } from "./fixtures.js";
import { serverWithIndex, SHAPE } from "./fixtures.js";

const COMMANDS = Object.keys(sdk).filter((name) => /^[A-Z]\w+Command$/.test(name));

test("every command of the installed SDK reaches an operation", async () => {
  const { client } = await testServer();
  expect(COMMANDS.length).toBeGreaterThanOrEqual(22);
  for (const name of COMMANDS) {
    const command = new (Reflect.get(sdk, name))({ resourceArn: BUCKET_ARN });
    const outcome = await client.send(command).then(
      () => "answered",
      (error: Error) => error.name,
    );
    expect(["answered", "ValidationException", "NotFoundException"], name).toContain(outcome);
  }
});

describe("buckets", () => {
  test("a bucket is created, read, listed and deleted", async () => {
    const { client, engine } = await testServer();
    expect(await client.createVectorBucket(BUCKET)).toMatchObject({
      vectorBucketArn: BUCKET_ARN,
      $metadata: { requestId: expect.any(String) },
    });
    const creationTime = new Date((await engine.buckets.get("shop")).createdAtMs);
    const summary = { ...BUCKET, vectorBucketArn: BUCKET_ARN, creationTime };
    expect((await client.getVectorBucket(BUCKET)).vectorBucket).toEqual({ ...summary, defaultIndexMode: "ENHANCED" });
    expect((await client.listVectorBuckets({})).vectorBuckets).toEqual([summary]);
    await client.deleteVectorBucket({ vectorBucketArn: BUCKET_ARN });
    await expect(client.getVectorBucket(BUCKET)).rejects.toMatchObject(notFound('"shop"'));
    await expect(client.deleteVectorBucket(BUCKET)).rejects.toMatchObject(notFound('"shop"'));
  });

  test("a taken name and a bucket with an index are conflicts", async () => {
    const { client } = await serverWithIndex();
    const conflict = (cause: string) => awsError("ConflictException", 409, cause);
    await expect(client.createVectorBucket(BUCKET)).rejects.toMatchObject(conflict("already exists"));
    await expect(client.createIndex({ ...INDEX, ...SHAPE })).rejects.toMatchObject(conflict("already exists"));
    await expect(client.deleteVectorBucket(BUCKET)).rejects.toMatchObject(conflict("not empty"));
  });
});

describe("indexes", () => {
  test("an index is read and listed as it was created", async () => {
    const metadataConfiguration = { nonFilterableMetadataKeys: ["body", "__proto__"] };
    const { client } = await serverWithIndex({ metadataConfiguration });
    const summary = { ...INDEX, indexArn: INDEX_ARN, creationTime: expect.any(Date) };
    const { index } = await client.getIndex(INDEX);
    expect(index).toEqual({ ...summary, ...SHAPE, metadataConfiguration, indexMode: "ENHANCED" });
    expect((await client.listIndexes(BUCKET)).indexes).toEqual([summary]);
  });

  test("a deleted index is gone, and its name starts afresh", async () => {
    const { client } = await serverWithIndex();
    await client.putVectors({ ...INDEX, vectors: [row("a")] });
    await client.deleteIndex({ indexArn: INDEX_ARN });
    await expect(client.getIndex(INDEX)).rejects.toMatchObject(notFound('"items"'));
    await expect(client.deleteIndex(INDEX)).rejects.toMatchObject(notFound('"items"'));
    await expect(client.putVectors({ ...INDEX, vectors: [row("a")] })).rejects.toMatchObject(notFound('"items"'));
    await client.createIndex({ ...INDEX, ...SHAPE, dimension: 3 });
    expect(keysOf(await client.listVectors(INDEX))).toEqual([]);
  });

  test("a bucket's default mode goes to new indexes only, and an index's mode can be changed", async () => {
    const { client } = await serverWithIndex();
    const modeOf = async (indexName: string) => (await client.getIndex({ ...BUCKET, indexName })).index?.indexMode;
    await client.putVectorBucketDefaultIndexMode({ ...BUCKET, defaultIndexMode: "CLASSIC" });
    await client.createIndex({ ...BUCKET, ...SHAPE, indexName: "later" });
    expect((await client.getVectorBucket(BUCKET)).vectorBucket?.defaultIndexMode).toBe("CLASSIC");
    expect([await modeOf("items"), await modeOf("later")]).toEqual(["ENHANCED", "CLASSIC"]);
    await client.updateIndexMode({ ...BUCKET, indexName: "later", indexMode: "ENHANCED" });
    expect(await modeOf("later")).toBe("ENHANCED");
  });

  test("an index made elsewhere with the dot product says so, and answers", async () => {
    const { client, engine } = await testServer();
    await engine.buckets.create("shop");
    const definition = { dimension: 2, metric: "dot", nonFilterableFields: [] } as const;
    await engine.indexes.create({ bucket: "shop", index: "items" }, definition);
    await client.putVectors({ ...INDEX, vectors: [row("a", [2, 3])] });
    expect((await client.getIndex(INDEX)).index?.distanceMetric).toBe("dot");
    const query = { ...INDEX, topK: 1, queryVector: { float32: [1, 1] }, returnDistance: true };
    expect(await client.queryVectors(query)).toMatchObject({ distanceMetric: "dot", vectors: [{ distance: -5 }] });
  });
});

describe("names and ARNs", () => {
  test("an ARN of any partition, region and account is accepted; ours has the request's region", async () => {
    const { url } = await serverWithIndex();
    const client = testClient(url, { region: "eu-west-3" });
    const indexArn = "arn:aws-cn:s3vectors:cn-north-1:123456789012:bucket/shop/index/items";
    expect((await client.getIndex({ indexArn })).index?.indexArn).toBe(INDEX_ARN.replace("us-east-1", "eu-west-3"));
  });

  test.each([
    { ...BUCKET, indexArn: INDEX_ARN },
    { ...INDEX, indexArn: INDEX_ARN },
    { ...BUCKET, indexName: INDEX_ARN },
    { vectorBucketName: BUCKET_ARN, indexName: "items" },
  ])("%j names the index", async (input) => {
    const { client } = await serverWithIndex();
    expect((await client.getIndex(input)).index).toMatchObject(INDEX);
  });

  test.each([
    [{}, "/vectorBucketName", "is missing"],
    [BUCKET, "/indexName", "is missing"],
    [{ indexArn: "items" }, "/indexArn", "must be an ARN"],
    [{ indexArn: BUCKET_ARN }, "/indexArn", "not an index's"],
    [{ vectorBucketName: INDEX_ARN, indexName: "items" }, "/vectorBucketName", "not a vector bucket's"],
    [{ vectorBucketName: "other", indexArn: INDEX_ARN }, "/vectorBucketName", '"other"'],
    [{ indexName: "other", indexArn: INDEX_ARN }, "/indexName", '"other"'],
  ])("%j deletes no index", async (input, path, cause) => {
    const { client } = await serverWithIndex();
    await expect(client.deleteIndex(input)).rejects.toMatchObject({ ...invalid(cause), fieldList: [{ path }] });
    expect((await client.listIndexes(BUCKET)).indexes).toHaveLength(1);
  });
});

describe("listing", () => {
  const NAMES = ["aaa", "aaa-1", "aaa.1", "aab", "bbb", "z".repeat(63)];

  test("the paginators visit each bucket and index once, at any page size and under a prefix", async () => {
    const { client } = await testServer();
    for (const name of NAMES) {
      await client.createVectorBucket({ vectorBucketName: name });
      await client.createIndex({ vectorBucketName: "aaa", indexName: name, ...SHAPE });
    }
    for (const [pageSize, prefix] of [[1], [4], [500], [2, "aaa"], [2, "../"]] as const) {
      const [buckets, indexes]: (string | undefined)[][] = [[], []];
      for await (const page of sdk.paginateListVectorBuckets({ client, pageSize }, { prefix })) {
        expect(page.vectorBuckets!.length).toBeLessThanOrEqual(pageSize);
        buckets.push(...page.vectorBuckets!.map((each) => each.vectorBucketName));
      }
      for await (const page of sdk.paginateListIndexes({ client, pageSize }, { vectorBucketName: "aaa", prefix })) {
        indexes.push(...page.indexes!.map((each) => each.indexName));
      }
      const expected = NAMES.filter((name) => name.startsWith(prefix ?? ""));
      expect([buckets.sort(), indexes.sort()]).toEqual([expected, expected]);
    }
  });

  test("a token that is made up, cut short or from another listing is refused", async () => {
    const { client } = await serverWithIndex();
    await client.createVectorBucket({ vectorBucketName: "spare" });
    const { nextToken = "" } = await client.listVectorBuckets({ maxResults: 1 });
    const refused = { ...invalid("did not come from this listing"), fieldList: [{ path: "/nextToken" }] };
    await expect(client.listVectorBuckets({ nextToken: "x" })).rejects.toMatchObject(refused);
    await expect(client.listVectorBuckets({ nextToken: nextToken.slice(0, -1) })).rejects.toMatchObject(refused);
    await expect(client.listIndexes({ ...BUCKET, nextToken })).rejects.toMatchObject(refused);
    await expect(client.listVectors({ ...INDEX, nextToken })).rejects.toMatchObject(refused);
  });
});
