import { expect, test } from "vitest";
import { BUCKET, BUCKET_ARN, INDEX, INDEX_ARN, serverWithIndex, SHAPE } from "../api/s3-vectors/fixtures.js";
import { testServer } from "../support/servers.js";
import { runPython } from "./support/python.js";

/** A method of boto3's client, its arguments, and what the result must match. */
type Step = [method: string, input: object, expected?: object];

const NEAR = { ...INDEX, topK: 5, queryVector: { float32: [1, 0] } };
const row = (key: string, float32: unknown[], metadata?: object) => ({ key, data: { float32 }, metadata });
const output = (expected: object) => ({ output: expected });
const refused = (error: string, status: number, cause: string) => ({
  error,
  status,
  message: expect.stringContaining(cause),
});
const invalid = (cause: string) => refused("ValidationException", 400, cause);

/** Returns the names of all the client's methods. */
async function runSteps(endpoint: string, steps: Step[]) {
  const calls = steps.map(([method, input]) => ({ method, input, paginate: "PaginationConfig" in input }));
  const input = { endpoint, calls };
  const { results, methods } = await runPython<{ results: object[]; methods: string[] }>("s3_vectors.py", input);
  steps.forEach(([method, , expected = output({})], i) =>
    expect(results[i], `${i}: ${method}`).toMatchObject(expected),
  );
  return methods;
}

test("boto3 can call every operation that it knows", async () => {
  const { url } = await testServer();
  const policy = '{"Statement":[{"Effect":"Allow","Principal":"*","Action":"s3vectors:*","Resource":"*"}]}';
  const vectors = [row("a", [1, 0], { genre: "drama" }), row("b", [0, 0.5], { genre: "é😀" }), row("c", [-1, 0], {})];
  const paged = { PaginationConfig: { PageSize: 1 } };
  const resourceArn = INDEX_ARN;
  const loggingEnabled = {
    targetBucket: "logs",
    targetPrefix: "",
    targetObjectKeyFormat: { partitionedPrefix: { partitionDateSource: "EventTime" } },
  };
  const steps: Step[] = [
    ["create_vector_bucket", BUCKET, output({ vectorBucketArn: BUCKET_ARN })],
    ["create_vector_bucket", { vectorBucketName: "spare" }],
    ["create_vector_bucket", BUCKET, refused("ConflictException", 409, "already exists")],
    ["list_vector_buckets", paged, output({ vectorBuckets: [BUCKET, { vectorBucketName: "spare" }] })],
    ["put_vector_bucket_default_index_mode", { ...BUCKET, defaultIndexMode: "CLASSIC" }],
    ["get_vector_bucket", BUCKET, output({ vectorBucket: { creationTime: expect.any(Number) } })],
    ["put_vector_bucket_policy", { ...BUCKET, policy }, { warning: expect.stringContaining("not enforced") }],
    ["get_vector_bucket_policy", BUCKET, output({ policy })],
    ["delete_vector_bucket_policy", BUCKET],
    ["put_vector_bucket_logging", { ...BUCKET, vectorBucketLoggingStatus: {} }],
    [
      "put_vector_bucket_logging",
      { ...BUCKET, vectorBucketLoggingStatus: { loggingEnabled } },
      invalid("not supported"),
    ],
    ["get_vector_bucket_logging", BUCKET, output({ vectorBucketLoggingStatus: {} })],
    ["create_index", { ...INDEX, ...SHAPE, tags: { "a b+c": "1" } }, output({ indexArn: INDEX_ARN })],
    ["update_index_mode", { ...INDEX, indexMode: "ENHANCED" }],
    ["get_index", { indexArn: INDEX_ARN }, output({ index: { ...INDEX, ...SHAPE, indexMode: "ENHANCED" } })],
    ["list_indexes", { ...BUCKET, ...paged }, output({ indexes: [INDEX] })],
    [
      "update_metadata_configuration",
      { ...INDEX, add: { textSearchConfigurations: [{ metadataKey: "genre" }] } },
      output({ indexArn: INDEX_ARN }),
    ],
    ["tag_resource", { resourceArn, tags: { env: "dev" } }],
    ["untag_resource", { resourceArn, tagKeys: ["a b+c"] }],
    ["list_tags_for_resource", { resourceArn }, output({ tags: expect.toSatisfy((tags) => !("a b+c" in tags)) })],
    ["put_vectors", { ...INDEX, vectors }],
    ["list_vectors", { ...INDEX, ...paged, returnData: true, returnMetadata: true }, output({ vectors })],
    [
      "query_vectors",
      { ...NEAR, filter: { genre: { $ne: "drama" } }, returnDistance: true, PaginationConfig: {} },
      output({
        vectors: [
          { key: "b", distance: 1 },
          { key: "c", distance: 2 },
        ],
      }),
    ],
    ["delete_vectors", { ...INDEX, keys: ["a"] }],
    ["get_vectors", { ...INDEX, keys: ["a", "b"] }, output({ vectors: [{ key: "b" }] })],
    ["delete_index", INDEX],
    ["get_index", INDEX, refused("NotFoundException", 404, '"items"')],
    ["delete_vector_bucket", BUCKET],
  ];
  const methods = await runSteps(url, steps);
  expect([...new Set(steps.map(([method]) => method))].sort()).toEqual(methods);
});

test("boto3 configures text search, and reads the scores of a full-text and of a hybrid query", async () => {
  const { url } = await testServer();
  const body = { metadataKey: "body", language: "en" };
  const metadataConfiguration = { nonFilterableMetadataKeys: ["body"], textSearchConfigurations: [body] };
  const vectors = [row("hat", [1, 0], { body: "a wool hat" }), row("boot", [0, 1], { body: "walking boots" })];
  const words = { ...INDEX, topK: 5, queryTexts: [{ metadataKey: "body", text: "boot" }], returnScores: true };
  const bm25Scores = [{ metadataKey: "body", score: expect.any(Number) }];
  const fused = expect.any(Number);
  await runSteps(url, [
    ["create_vector_bucket", BUCKET],
    ["create_index", { ...INDEX, ...SHAPE, metadataConfiguration }],
    [
      "get_index",
      INDEX,
      output({ index: { metadataConfiguration: { textSearchConfigurations: [{ ...body, status: "ACTIVE" }] } } }),
    ],
    ["put_vectors", { ...INDEX, vectors }],
    ["query_vectors", words, output({ vectors: [{ key: "boot", scores: { bm25Scores } }] })],
    [
      "query_vectors",
      { ...words, ...NEAR },
      output({
        vectors: [
          { key: "boot", scores: { fused, bm25Scores, vectorDistance: 1 } },
          { key: "hat", scores: { fused, bm25Scores: [], vectorDistance: 0 } },
        ],
      }),
    ],
    ["update_metadata_configuration", { ...INDEX, delete: { textSearchConfigurations: [{ metadataKey: "body" }] } }],
    ["query_vectors", words, invalid('"body"')],
  ]);
});

test("64-bit integers in metadata stay exact, in answers and in filters, before and after a flush", async () => {
  const { url, flush } = await serverWithIndex();
  const ids = [2n ** 53n + 1n, 2n ** 63n - 2n, 2n ** 63n - 1n, -(2n ** 63n), 2n ** 64n - 1n];
  const vectors = ids.map((id, i) => row(`k${i}`, [1, i], { id, list: [id], ["__proto__"]: "p" }));
  const hits = (...at: number[]) => output({ vectors: at.map((i) => ({ key: `k${i}`, metadata: { id: ids[i] } })) });
  const reads: Step[] = [
    ["list_vectors", { ...INDEX, returnData: true, returnMetadata: true }, output({ vectors })],
    ["query_vectors", { ...NEAR, returnMetadata: true, filter: { id: ids[1], ["__proto__"]: "p" } }, hits(1)],
    ["query_vectors", { ...NEAR, returnMetadata: true, filter: { id: { $gt: ids[1] } } }, hits(2, 4)],
    ["query_vectors", { ...NEAR, filter: { list: { $in: [2n ** 53n] } } }, hits()],
  ];
  await runSteps(url, [["put_vectors", { ...INDEX, vectors }], ...reads]);
  await flush();
  await runSteps(url, reads);
});

test("boto3 raises ValidationException with the cause for each bad input, and nothing is stored", async () => {
  const { url } = await serverWithIndex();
  const put = (bad: object) => ({ ...INDEX, vectors: [row("good", [1, 0]), bad] });
  await runSteps(url, [
    ["put_vectors", put(row("bad", [1])), invalid("has 1 dimensions")],
    ["put_vectors", put(row("bad", [1, { $float: "nan" }])), invalid("NaN at position 1")],
    ["put_vectors", put(row("bad", [{ $float: "inf" }, 1])), invalid("Infinity at position 0")],
    ["put_vectors", put(row("bad", [0, 0])), invalid("zero vector")],
    ["put_vectors", put(row("bad", [1, 0], { n: { $float: "nan" } })), invalid("NaN")],
    ["put_vectors", put(row("bad", [1, 0], { body: { $characters: 80_000_000 } })), invalid("the request body has")],
    ["query_vectors", { ...NEAR, filter: { n: { $like: 1 } } }, invalid("Invalid filter")],
    ["query_vectors", { ...NEAR, topK: 10_001 }, { ...invalid("not 10001"), fieldList: [{ path: "/topK" }] }],
    ["create_vector_bucket", { vectorBucketName: "../x" }, invalid('"../x"')],
    ["list_vectors", INDEX, output({ vectors: [] })],
  ]);
});
