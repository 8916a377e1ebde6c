import type { PutInputVector } from "@aws-sdk/client-s3vectors";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { MAX_BODY_BYTES } from "../../../src/api/json-body.js";
import { SeracError } from "../../../src/base/errors.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { testServer } from "../../support/servers.js";
import { ODD_JSON, replacements } from "../odd-json.js";
import { send } from "../wire.js";
import { BUCKET, BUCKET_ARN, INDEX, INDEX_ARN, invalid, row, serverWithIndex, SHAPE } from "./fixtures.js";

const NEAR = { ...INDEX, topK: 1, queryVector: { float32: [1, 0] } };

const BAD_VECTORS: [string, number[]][] = [
  ['has 3 dimensions; index "items" needs 2', [1, 2, 3]],
  ["has 0 dimensions", []],
  ["has NaN at position 1", [1, NaN]],
  ["has -Infinity at position 0", [-Infinity, 1]],
  ["has 1e+39 at position 0", [1e39, 1]],
  ["is a zero vector", [0, 0]],
  ["is a zero vector", [1e-50, 0]],
];

const BAD_ROWS: [string, PutInputVector][] = [
  ...BAD_VECTORS.map(([cause, values]): [string, PutInputVector] => [`vector "bad" ${cause}`, row("bad", values)]),
  // The SDK sends a Float32Array, though its types ask for an array.
  ["NaN or Infinity", row("bad", Float32Array.of(1, NaN) as unknown as number[])],
  ["duplicate keys", row("new")],
  ["a key must not be empty", row("")],
  ["the limit is 4096", row("k".repeat(4097))],
  ["the limit is 1048576", row("bad", [1, 0], { body: "x".repeat(1 << 20) })],
  ["/vectors/2/metadata must be an object, not an array", row("bad", [1, 0], [1])],
  ["/vectors/2/data is missing", { key: "bad", data: undefined }],
];

test.each(BAD_ROWS)("one bad row stores no part of its batch: %s", async (cause, bad) => {
  const { client } = await serverWithIndex();
  await client.putVectors({ ...INDEX, vectors: [row("old")] });
  const vectors = [row("old", [5, 5]), row("new"), bad];
  await expect(client.putVectors({ ...INDEX, vectors })).rejects.toMatchObject(invalid(cause));
  expect((await client.listVectors({ ...INDEX, returnData: true })).vectors).toEqual([row("old")]);
});

test.each(BAD_VECTORS)("a query vector that %s is refused", async (cause, float32) => {
  const { client } = await serverWithIndex();
  const query = client.queryVectors({ ...NEAR, queryVector: { float32 } });
  await expect(query).rejects.toMatchObject(invalid(`the query vector ${cause}`));
});

test("the SDK receives the error for an oversized body, which stores nothing", async () => {
  const { client } = await serverWithIndex();
  const metadata = { body: "x".repeat(1_000_000) };
  const vectors = Array.from({ length: 80 }, (_, i) => row(`k${i}`, [1, 0], metadata));
  const put = client.putVectors({ ...INDEX, vectors });
  await expect(put).rejects.toMatchObject(invalid(`the limit is ${MAX_BODY_BYTES}`));
  expect((await client.listVectors(INDEX)).vectors).toEqual([]);
});

test.each([
  ["an empty object", {}],
  ['unknown operator "$regex"', { genre: { $regex: "a" } }],
  ["needs a number", { year: { $gt: "2000" } }],
  ["one or more values", { genre: { $in: [] } }],
  ["one or more filters", { $and: [] }],
  ["true or false", { genre: { $exists: 1 } }],
  ['not the string "genre = 1"', "genre = 1"],
])("a bad filter is refused: %s", async (cause, filter) => {
  const { client } = await serverWithIndex();
  const error = await client.queryVectors({ ...NEAR, filter }).catch((thrown: unknown) => thrown);
  expect(error).toMatchObject(invalid(cause));
  expect(error).toMatchObject(invalid(typeof filter === "string" ? "/filter" : "Invalid filter"));
});

test.each(["../x", "..", "a/b", "Shop", "ab", "x".repeat(64), "shop\n"])(
  "the name %j touches nothing",
  async (name) => {
    const store = new MemoryStore();
    const { client } = await testServer({ store });
    await client.createVectorBucket(BUCKET);
    const before = await store.list("", {});
    for (const call of [
      () => client.createVectorBucket({ vectorBucketName: name }),
      () => client.deleteVectorBucket({ vectorBucketName: name }),
      () => client.listIndexes({ vectorBucketName: name }),
      () => client.createIndex({ ...BUCKET, ...SHAPE, indexName: name }),
      () => client.putVectors({ ...BUCKET, indexName: name, vectors: [row("a")] }),
      () => client.deleteIndex({ indexArn: `${BUCKET_ARN}/index/${name}` }),
      () => client.tagResource({ resourceArn: `${BUCKET_ARN}/index/${name}`, tags: { a: "b" } }),
    ]) {
      await expect(call()).rejects.toMatchObject(invalid(JSON.stringify(name).slice(1, 40)));
    }
    expect(await store.list("", {})).toEqual(before);
  },
);

test.each([
  ["CreateIndex", { ...INDEX, ...SHAPE, dimension: 4097 }, "/dimension", "from 1 to 4096, not 4097"],
  ["CreateIndex", { ...INDEX, ...SHAPE, distanceMetric: "dot" }, "/distanceMetric", '"cosine" or "euclidean"'],
  ["CreateIndex", { ...INDEX, ...SHAPE, dataType: "int8" }, "/dataType", '"float32"'],
  ["PutVectors", { ...INDEX, vectors: [] }, "/vectors", "1 to 10000 items, not 0"],
  ["DeleteVectors", { ...INDEX, keys: Array(10_001).fill(0) }, "/keys", "not 10001"],
  ["GetVectors", { ...INDEX, keys: ["a", 1] }, "/keys/1", "must be a string, not 1"],
  ["ListVectors", { ...INDEX, maxResults: 0 }, "/maxResults", "not 0"],
  ["ListVectors", { ...INDEX, segmentCount: 2 }, "/segmentIndex", "is missing"],
  ["ListVectors", { ...INDEX, segmentIndex: 0 }, "/segmentCount", "is missing"],
  ["ListVectors", { ...INDEX, segmentCount: 2, segmentIndex: 2 }, "/segmentIndex", "below segmentCount"],
  ["QueryVectors", { ...NEAR, topK: 1.5 }, "/topK", "not 1.5"],
  ["QueryVectors", { ...NEAR, queryVector: null }, "/queryVector", "is missing"],
  ["QueryVectors", { ...NEAR, queryVector: { float32: [1, "2"] } }, "/queryVector/float32/1", 'the string "2"'],
  ["QueryVectors", { ...NEAR, queryVector: { float32: { 0: 1, 2: 1 } } }, "/queryVector/float32", "an array"],
  ["QueryVectors", { ...NEAR, nextToken: "abc" }, "/nextToken", "at once"],
])("%s names the member at fault in fieldList (case %#)", async (name, input, path, cause) => {
  const { url } = await serverWithIndex();
  const { status, json } = await send(url, `/${name}`, { body: JSON.stringify(input) });
  expect([status, json().fieldList]).toEqual([400, [{ path, message: expect.stringContaining(cause) }]]);
});

test.each([
  ["unavailable", 503, "ServiceUnavailableException", "1"],
  ["unknown_outcome", 503, "ServiceUnavailableException", "1"],
  ["corrupt", 500, "InternalServerException", undefined],
] as const)("a store's %s error is a %d with its message", async (code, status, name, retryAfter) => {
  const store = new MemoryStore();
  const { url, notices } = await testServer({ store });
  vi.spyOn(store, "get").mockRejectedValue(new SeracError(code, "the store's reason"));
  const answer = await send(url, "/GetVectorBucket", { body: JSON.stringify(BUCKET) });
  expect(answer).toMatchObject({ status, headers: { "x-amzn-errortype": name } });
  expect([answer.json().message, answer.headers["retry-after"]]).toEqual(["the store's reason", retryAfter]);
  expect(notices).toHaveLength(status === 500 ? 1 : 0);
});

const PAGE = { prefix: "s", maxResults: 1, nextToken: "" };
const SETTINGS = { tags: { a: "b" }, encryptionConfiguration: { sseType: "aws:kms" } };
const TEXTS = { textSearchConfigurations: [{ metadataKey: "a", language: "en" }] };
const REQUESTS = {
  CreateVectorBucket: { ...BUCKET, ...SETTINGS, encryptionConfiguration: { sseType: "AES256" } },
  CreateIndex: {
    ...INDEX,
    ...SHAPE,
    ...SETTINGS,
    metadataConfiguration: { nonFilterableMetadataKeys: ["a"], ...TEXTS },
  },
  ListVectorBuckets: PAGE,
  ListIndexes: { vectorBucketArn: BUCKET_ARN, ...PAGE },
  PutVectorBucketPolicy: { ...BUCKET, policy: "{}" },
  PutVectorBucketLogging: { ...BUCKET, vectorBucketLoggingStatus: { loggingEnabled: {} } },
  UpdateIndexMode: { indexArn: INDEX_ARN, indexMode: "CLASSIC" },
  UpdateMetadataConfiguration: { ...INDEX, add: TEXTS },
  PutVectors: { ...INDEX, vectors: [row("a", [1, 0], { n: [1] })] },
  GetVectors: { ...INDEX, keys: ["a"], returnData: true },
  DeleteVectors: { ...INDEX, keys: ["b"] },
  ListVectors: { ...INDEX, nextToken: "", segmentCount: 1, segmentIndex: 0, returnMetadata: true },
  QueryVectors: {
    ...NEAR,
    filter: { $and: [{ n: { $in: [1], $gt: 0 } }] },
    returnDistance: true,
    queryTexts: [{ metadataKey: "a", text: "b" }],
    returnScores: true,
  },
  [`tags/${INDEX_ARN}`]: { tags: { a: "b" } },
};

test("no odd value, in any place of any request, gives a server error", async () => {
  const { url, flush, notices } = await serverWithIndex();
  const random = fc.sample(fc.json(), { seed: 3, numRuns: 4 });
  for (const [name, request] of Object.entries(REQUESTS)) {
    for (const body of [...ODD_JSON, ...random].flatMap((json) => replacements(request, json))) {
      const { status, json } = await send(url, `/${name}`, { body });
      expect([200, 400, 404, 409], `${name} ${body.slice(0, 200)}: ${notices.at(-1)}`).toContain(status);
      if (status !== 200) expect(json().message).toBeTruthy();
    }
  }
  await flush();
});
