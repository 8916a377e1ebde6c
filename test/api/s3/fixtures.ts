import { S3, type S3ClientConfig } from "@aws-sdk/client-s3";
import { expect, onTestFinished } from "vitest";
import { seededRandom } from "../../../src/base/random.js";
import type { EngineOptions } from "../../../src/engine/open-engine.js";
import { testServer } from "../../support/servers.js";
import { send, signedFor } from "../wire.js";

export const Bucket = "docs";
export const AT = { Bucket, Key: "a.txt" };

/** The stock SDK's S3 client, with dummy credentials and no retries. */
export function testS3Client(endpoint: string, config: S3ClientConfig = {}) {
  const s3 = new S3({
    endpoint,
    forcePathStyle: true,
    region: "us-east-1",
    credentials: { accessKeyId: "test", secretAccessKey: "testtest" },
    maxAttempts: 1,
    ...config,
  });
  onTestFinished(() => s3.destroy());
  return s3;
}

/** A server with one empty bucket. */
export async function serverWithBucket(options: Partial<EngineOptions> = {}) {
  const served = await testServer(options);
  const s3 = testS3Client(served.url);
  await s3.createBucket({ Bucket });
  /** A request signed for S3, sent exactly as given. */
  const raw = async (method: string, path: string, headers: Record<string, string> = {}, body?: string | Buffer) => {
    const answer = await send(served.url, path, { method, headers: { ...signedFor("s3"), ...headers }, body });
    return { ...answer, code: /<Code>(\w+)</.exec(answer.text)?.[1] };
  };
  const textOf = async (Key = AT.Key, VersionId?: string) =>
    (await s3.getObject({ Bucket, Key, VersionId })).Body?.transformToString();
  const keys = async () => (await s3.listObjectsV2({ Bucket })).Contents?.map(({ Key }) => Key) ?? [];
  return { ...served, s3, raw, textOf, keys };
}

export function expectRefusal(call: Promise<unknown>, name: string, status: number, cause = "") {
  return expect(call).rejects.toMatchObject({
    name,
    message: expect.stringContaining(cause),
    $metadata: { httpStatusCode: status, requestId: expect.stringMatching(/^[0-9a-f-]{36}$/) },
  });
}

export function seededBytes(length: number, seed = 1) {
  const random = seededRandom(seed);
  const words = Uint32Array.from({ length: Math.ceil(length / 4) }, () => random() * 2 ** 32);
  return Buffer.from(words.buffer, 0, length);
}
