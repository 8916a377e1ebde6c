import { describe, expect, test } from "vitest";
import { testServer } from "../../support/servers.js";
import { send } from "../wire.js";
import { BUCKET, BUCKET_ARN, INDEX, INDEX_ARN, invalid, notFound } from "./fixtures.js";
import { serverWithIndex, SHAPE, watchWarnings } from "./fixtures.js";

function numberedTags(count: number, prefix = "k") {
  return Object.fromEntries(Array.from({ length: count }, (_, i) => [`${prefix}${i}`, ""]));
}

describe("tags", () => {
  test.each([BUCKET_ARN, INDEX_ARN])(
    "%s keeps the tags that it is given, until they are removed",
    async (resourceArn) => {
      const { client } = await testServer();
      const tags = { team: "search", constructor: "x", "a b/c+d=é": "" };
      await client.createVectorBucket({ ...BUCKET, tags });
      await client.createIndex({ ...INDEX, ...SHAPE, tags });
      const read = async (arn = resourceArn) => (await client.listTagsForResource({ resourceArn: arn })).tags;

      await client.tagResource({ resourceArn, tags: { team: "data", env: "dev" } });
      expect(await read()).toEqual({ ...tags, team: "data", env: "dev" });
      await client.untagResource({ resourceArn, tagKeys: ["a b/c+d=é", "constructor", "absent"] });
      await client.untagResource({ resourceArn, tagKeys: ["env"] });
      expect(await read()).toEqual({ team: "data" });
      expect(await read(resourceArn === BUCKET_ARN ? INDEX_ARN : BUCKET_ARN)).toEqual(tags);
    },
  );

  test("__proto__ is a tag like any other", async () => {
    const { url } = await serverWithIndex();
    const body = '{"tags":{"__proto__":"x"}}';
    await send(url, `/tags/${INDEX_ARN}`, { body });
    expect((await send(url, `/tags/${INDEX_ARN}`)).text).toBe(body);
  });

  test("fifty of the longest tags fit, and can be removed at once; a fifty-first does not fit", async () => {
    const { client } = await serverWithIndex();
    const resourceArn = INDEX_ARN;
    const tags = numberedTags(50, "𐐀".repeat(126));
    await client.tagResource({ resourceArn, tags });
    await expect(client.tagResource({ resourceArn, tags: { more: "" } })).rejects.toMatchObject(invalid("51 tags"));
    await client.untagResource({ resourceArn, tagKeys: Object.keys(tags) });
    expect((await client.listTagsForResource({ resourceArn })).tags).toEqual({});
  });

  test.each([
    ["1 to 128 characters", { "": "x" }],
    ["1 to 128 characters", { ["k".repeat(129)]: "x" }],
    ["0 to 256 characters", { k: "v".repeat(257) }],
    ["a character other than", { k: "<b>" }],
    ["reserved", { "aws:owner": "x" }],
    ["51 tags", numberedTags(51)],
  ])("bad tags create no bucket: %s", async (cause, tags) => {
    const { client } = await testServer();
    await expect(client.createVectorBucket({ ...BUCKET, tags })).rejects.toMatchObject(invalid(cause));
    await expect(client.listTagsForResource({ resourceArn: BUCKET_ARN })).rejects.toMatchObject(notFound('"shop"'));
  });
});

describe("policies", () => {
  const policy = '{ "Statement": [{"Effect": "Deny", "Principal": "*", "Action": "*", "Resource": "*"}] }';

  test("a policy comes back as it was put, and without keys both answers and a notice say that it is not enforced", async () => {
    const { client, notices } = await serverWithIndex();
    const warnings = watchWarnings(client);
    await client.putVectorBucketPolicy({ ...BUCKET, policy });
    expect((await client.getVectorBucketPolicy({ vectorBucketArn: BUCKET_ARN })).policy).toBe(policy);
    const warning = expect.stringContaining("is stored but not enforced");
    expect([warnings, notices]).toEqual([[warning, warning], [warning]]);
    await client.deleteVectorBucketPolicy(BUCKET);
    await expect(client.getVectorBucketPolicy(BUCKET)).rejects.toMatchObject(notFound("has no policy"));
  });

  test.each([
    ["not valid JSON", "allow all"],
    ['"Statement"', "[]"],
    ['"Statement"', '{"Statement": []}'],
    ['"Effect"', '{"Statement": [null]}'],
    ['"Action"', '{"Statement": {"Effect": "Allow"}}'],
    ["the limit is 65536", policy.padEnd(65_537)],
  ])("a bad policy leaves the old one: %s", async (cause, bad) => {
    const { client } = await serverWithIndex();
    await client.putVectorBucketPolicy({ ...BUCKET, policy });
    await expect(client.putVectorBucketPolicy({ ...BUCKET, policy: bad })).rejects.toMatchObject(invalid(cause));
    expect((await client.getVectorBucketPolicy(BUCKET)).policy).toBe(policy);
  });
});

describe("encryption", () => {
  test("none is reported where the store does none", async () => {
    const { client } = await serverWithIndex();
    expect((await client.getVectorBucket(BUCKET)).vectorBucket).not.toHaveProperty("encryptionConfiguration");
    expect((await client.getIndex(INDEX)).index).not.toHaveProperty("encryptionConfiguration");
  });

  test.each([{}, { sseType: "AES256" }, { sseType: "aws:kms" }, { sseType: "aws:kms", kmsKeyArn: "key/1" }] as const)(
    "%j is refused with the reason, and creates nothing",
    async (encryptionConfiguration) => {
      const { client } = await serverWithIndex();
      const refused = invalid("--s3-encryption");
      const bucket = client.createVectorBucket({ vectorBucketName: "secret", encryptionConfiguration });
      await expect(bucket).rejects.toMatchObject(refused);
      const index = client.createIndex({ ...BUCKET, ...SHAPE, indexName: "secret", encryptionConfiguration });
      await expect(index).rejects.toMatchObject(refused);
      expect((await client.listVectorBuckets({})).vectorBuckets).toHaveLength(1);
      expect((await client.listIndexes(BUCKET)).indexes).toHaveLength(1);
    },
  );
});

describe("what is not supported", () => {
  test("access logging is reported as off, and cannot be turned on", async () => {
    const { url } = await serverWithIndex();
    const put = (vectorBucketLoggingStatus: object) =>
      send(url, "/PutVectorBucketLogging", { body: JSON.stringify({ ...BUCKET, vectorBucketLoggingStatus }) });
    expect((await put({})).status).toBe(200);
    expect((await put({ loggingEnabled: { targetBucket: "logs" } })).json().message).toContain("not supported");
    const got = await send(url, "/GetVectorBucketLogging", { body: JSON.stringify(BUCKET) });
    expect(got.json()).toEqual({ vectorBucketLoggingStatus: {} });
  });

  test("an unknown member is ignored with a warning, whatever characters its name has", async () => {
    const { url } = await testServer();
    const { status, headers } = await send(url, "/ListVectorBuckets", { body: '{"préfix\\r\\n😀":"a","prefix":null}' });
    expect(status).toBe(200);
    expect(headers["x-serac-warning"]).toBe(String.raw`unknown member "pr\u00e9fix\r\n\ud83d\ude00" was ignored`);
  });
});
