import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import type { Encryption } from "../../src/storage/s3/encryption.js";
import { fillBucket, tableArnOf } from "../api/rights/fixtures.js";
import { expectRefusal, seededBytes, testS3Client } from "../api/s3/fixtures.js";
import { testTablesClient } from "../api/s3-tables/fixtures.js";
import { testEngine, testFolder } from "../support/engines.js";
import { testServer } from "../support/servers.js";
import { type S3Service, startMinio } from "./support/s3-services.js";
import { sparkOnServer } from "./support/spark.js";

const KMS_KEY = "dummy";
let minio: S3Service;

beforeAll(async () => {
  minio = await startMinio({ MINIO_KMS_SECRET_KEY: `${KMS_KEY}:${Buffer.alloc(32, 1).toString("base64")}` });
  await minio.createBucket("lake");
});
afterAll(() => minio?.stop());

test.each<Encryption>([{ algorithm: "AES256" }, { algorithm: "aws:kms", kmsKey: KMS_KEY }])(
  "with %j, MinIO has encrypted every object of the store, and each protocol accepts just that",
  async (encryption) => {
    const { algorithm, kmsKey } = encryption;
    const Prefix = algorithm.replace(":", "-");
    const { engine, url, client } = await testServer({
      store: `s3://lake/${Prefix}`,
      s3: { endpoint: minio.endpoint, encryption },
    });
    await fillBucket(engine, "shop");
    await engine.flush({ bucket: "shop", index: "notes" });
    // Spark writes to the store itself, as the catalog tells it to.
    await sparkOnServer(url, "shop")("INSERT INTO db.t VALUES ('spark')");
    const s3 = testS3Client(url);
    // Large enough to reach the store in parts.
    const object = { Bucket: "shop", Key: "large", Body: seededBytes(9 * MIB) };
    const put = await s3.putObject({ ...object, ServerSideEncryption: algorithm, SSEKMSKeyId: kmsKey });
    expect([put.ServerSideEncryption, put.SSEKMSKeyId]).toEqual([algorithm, kmsKey]);
    expect(object.Body.equals(await (await s3.getObject(object)).Body!.transformToByteArray())).toBe(true);

    const store = testS3Client(minio.endpoint);
    const stored = (await store.listObjectsV2({ Bucket: "lake", Prefix })).Contents!.filter(
      ({ Key }) => !Key!.includes("/probe/"),
    );
    expect(stored.some(({ ETag }) => /-\d+"$/.test(ETag!))).toBe(true);
    expect(stored.length).toBeGreaterThan(20);
    for (const { Key } of stored) {
      const { ServerSideEncryption, SSEKMSKeyId } = await store.headObject({ Bucket: "lake", Key });
      expect([ServerSideEncryption, SSEKMSKeyId?.split(":").at(-1)], Key).toEqual([algorithm, kmsKey]);
    }

    const encryptionConfiguration = { sseType: algorithm, kmsKeyArn: kmsKey };
    await client.createVectorBucket({ vectorBucketName: "safe", encryptionConfiguration });
    expect((await client.getVectorBucket({ vectorBucketName: "safe" })).vectorBucket).toMatchObject({
      encryptionConfiguration: { sseType: algorithm },
    });
    const ofTables = await testTablesClient(url).getTableBucketEncryption({ tableBucketARN: tableArnOf("shop") });
    expect(ofTables.encryptionConfiguration).toEqual({ sseAlgorithm: algorithm, kmsKeyArn: kmsKey });
    const { ServerSideEncryptionConfiguration } = await s3.getBucketEncryption({ Bucket: "shop" });
    await s3.putBucketEncryption({ Bucket: "shop", ServerSideEncryptionConfiguration });
    const other = s3.putObject({ ...object, Body: "", ServerSideEncryption: "aws:kms", SSEKMSKeyId: "other" });
    await expectRefusal(other, "NotImplemented", 501, kmsKey ? "another key" : "encrypted with AES256");
  },
);

test("a store that cannot encrypt as asked is refused at the start", async () => {
  const encryption = { algorithm: "aws:kms", kmsKey: "unknown" } as const;
  await expect(testEngine({ store: testFolder(), s3: { encryption } })).rejects.toThrow("is not on S3");
  await expect(testEngine({ store: "s3://lake/none", s3: { endpoint: minio.endpoint, encryption } })).rejects.toThrow(
    "encrypt with aws:kms",
  );

  const written: string[] = [];
  const heedless = createServer((request, response) => {
    if (request.method === "PUT") written.push(request.url!);
    const isListing = request.url!.includes("list-type");
    const isMissing = request.method === "GET" && !isListing;
    request
      .resume()
      .on("end", () =>
        response
          .writeHead(isMissing ? 404 : 200, { etag: '"a"' })
          .end(isMissing ? "<Error><Code>NoSuchKey</Code></Error>" : ""),
      );
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void heedless.close());
  await once(heedless, "listening");
  const endpoint = `http://127.0.0.1:${(heedless.address() as AddressInfo).port}`;
  await expect(testEngine({ store: "s3://lake", s3: { endpoint, encryption } })).rejects.toThrow(
    "did not say that it had",
  );
  expect(written).toHaveLength(1);
});
