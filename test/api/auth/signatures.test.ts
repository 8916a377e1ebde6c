import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { GetObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { S3Tables } from "@aws-sdk/client-s3tables";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import { describe, expect, it, onTestFinished } from "vitest";
import { checkSignature } from "../../../src/api/auth/signature.js";
import { readSignedRequest } from "../../../src/api/auth/signed-request.js";
import { decodeAwsChunked } from "../../../src/api/s3/aws-chunked.js";
import { systemClock } from "../../../src/base/clock.js";
import { systemRandom } from "../../../src/base/random.js";
import { testKey } from "../../support/keys.js";
import { testClient } from "../../support/servers.js";
import { AT, Bucket, expectRefusal, testS3Client } from "../s3/fixtures.js";
import { keyedServer, sha256, signedBy, signedChunks, signedWithoutHash } from "./fixtures.js";

const ODD_KEYS = ["a b+c", "100%25 &=?#", "naïve/日本語 😀", "a//b/../c/.", "(it's)*!~:@,;"];
const HOUR_MS = 3_600_000;

describe("a signature in a header", () => {
  it("lets the SDK use S3, whatever the key, the query and the headers hold", async () => {
    const { s3 } = await keyedServer();
    for (const Key of ODD_KEYS) {
      await s3.putObject({ Bucket, Key, Body: Key, Metadata: { note: "two  spaces,\ta tab", empty: "" } });
      expect(await (await s3.getObject({ Bucket, Key })).Body?.transformToString()).toBe(Key);
      expect((await s3.listObjectsV2({ Bucket, Prefix: Key, Delimiter: " +" })).Contents).toMatchObject([{ Key }]);
    }
    await s3.putObject({
      ...AT,
      Body: Readable.from([Buffer.alloc(9000, "a"), Buffer.from("b")]),
      ContentLength: 9001,
    });
    expect(await s3.headObject(AT)).toMatchObject({ ContentLength: 9001 });
  });

  it("lets the SDK use S3 Vectors and S3 Tables, whose paths are encoded twice", async () => {
    const { url, vectors, key } = await keyedServer();
    const { vectorBucketArn: resourceArn } = await vectors.createVectorBucket({ vectorBucketName: "shop" });
    await vectors.tagResource({ resourceArn, tags: { "a b": "1", "a+b": "2", a: "3" } });
    await vectors.untagResource({ resourceArn, tagKeys: ["a+b", "a b"] });
    expect((await vectors.listTagsForResource({ resourceArn })).tags).toEqual({ a: "3" });

    const tables = new S3Tables({ endpoint: url, region: "eu-west-1", credentials: key.credentials });
    onTestFinished(() => tables.destroy());
    const { arn: tableBucketARN } = await tables.createTableBucket({ name: "lake" });
    await tables.createNamespace({ tableBucketARN, namespace: ["sales"] });
    expect(await tables.getNamespace({ tableBucketARN, namespace: "sales" })).toMatchObject({ namespace: ["sales"] });
  });

  it("is refused under AWS's names if the key is unknown, revoked or mistyped", async () => {
    const { url, engine, key } = await keyedServer();
    const revoked = await testKey(engine);
    await engine.keys.revoke(revoked.id);
    const cases = [
      [{ accessKeyId: "test", secretAccessKey: "testtest" }, "InvalidAccessKeyId", "UnrecognizedClientException"],
      [revoked.credentials, "InvalidAccessKeyId", "UnrecognizedClientException"],
      [{ ...key.credentials, secretAccessKey: "wrong" }, "SignatureDoesNotMatch", "InvalidSignatureException"],
    ] as const;
    for (const [credentials, s3Name, jsonName] of cases) {
      await expectRefusal(testS3Client(url, { credentials }).listBuckets(), s3Name, 403);
      await expectRefusal(testClient(url, { credentials }).listVectorBuckets({}), jsonName, 403);
    }
  });

  it("is refused from a clock that is off, in words by which the SDK corrects it", async () => {
    let aheadMs = 0;
    const clock = { ...systemClock, now: () => Date.now() + aheadMs };
    const { url, key } = await keyedServer({ runtime: { clock, random: systemRandom } });
    const { credentials } = key;
    for (aheadMs of [-HOUR_MS, HOUR_MS]) {
      await expectRefusal(testS3Client(url, { credentials }).listBuckets(), "RequestTimeTooSkewed", 403);
      await expectRefusal(
        testClient(url, { credentials }).listVectorBuckets({}),
        "InvalidSignatureException",
        403,
        "clock",
      );
      const patient = { credentials, maxAttempts: 2 };
      expect((await testS3Client(url, patient).listBuckets()).$metadata.attempts).toBe(2);
      expect((await testClient(url, patient).listVectorBuckets({})).$metadata.attempts).toBe(2);
    }
    aheadMs = HOUR_MS / 6;
    await testS3Client(url, { credentials }).listBuckets();
  });

  it("holds a body to its hash, stated or not, before anything is done", async () => {
    const { url, s3, vectors, key, deliver } = await keyedServer();
    const other = Buffer.from('{"vectorBucketName":"evil"}');
    const put = await signedBy(s3, url, { method: "PUT", path: "/docs/a.txt", headers: {}, body: Buffer.from("good") });
    expect(await deliver({ ...put, body: Buffer.from("evil") })).toMatchObject({ code: "XAmzContentSHA256Mismatch" });
    expect((await s3.listObjectsV2({ Bucket })).KeyCount).toBe(0);

    const unstated = signedWithoutHash(key.credentials, url, "/CreateVectorBucket", { vectorBucketName: "good" });
    const stated = await signedBy(vectors, url, {
      ...unstated,
      headers: { "x-amz-content-sha256": sha256(unstated.body!) },
    });
    for (const wire of [unstated, stated]) {
      for (const body of [other, Buffer.from("not JSON"), undefined]) {
        expect(await deliver({ ...wire, body })).toMatchObject({ status: 403, code: "InvalidSignatureException" });
      }
    }
    expect(await deliver(unstated)).toMatchObject({ status: 200 });
    expect((await vectors.listVectorBuckets({})).vectorBuckets).toMatchObject([{ vectorBucketName: "good" }]);
  });

  it("is refused before its body has come, if the key is revoked", async () => {
    const { url, engine, key } = await keyedServer();
    await engine.keys.revoke(key.id);
    const { path, headers } = signedWithoutHash(key.credentials, url, "/PutVectors", {});
    const sent = request(url, { path, method: "POST", headers: { ...headers, "content-length": 50_000_000 } });
    onTestFinished(() => void sent.destroy());
    sent.on("error", () => {}).flushHeaders();
    expect((await once(sent, "response"))[0].statusCode).toBe(403);
  });

  it("is checked among headers of any name, but not among so many that Node would drop one", async () => {
    const { url, s3, deliver } = await keyedServer();
    const wire = await signedBy(s3, url, { method: "GET", path: "/docs", headers: {} });
    const among = (names: string[]) =>
      deliver({
        ...wire,
        headers: Object.fromEntries([...Object.entries(wire.headers), ...names.map((name) => [name, "1"])]),
      });
    expect((await among(["constructor", "__proto__"])).status).toBe(200);
    const many = Array.from({ length: 1000 }, (_, n) => `h${n}`);
    expect((await among([...many, "x-serac-labels"])).text).toContain("over 999 headers");
  });

  it("does not open /v1, whose streamed bodies it could not vouch for", async () => {
    const { url, vectors, deliver } = await keyedServer();
    const answer = await deliver(await signedBy(vectors, url, { method: "GET", path: "/v1/indexes", headers: {} }));
    expect(answer).toMatchObject({ status: 401, text: expect.stringContaining("Bearer") });
  });
});

describe("a presigned URL", () => {
  it("serves its one request, also as a browser spells it", async () => {
    const { s3 } = await keyedServer();
    const Key = "(a b)+é.txt";
    const put = await getSignedUrl(s3, new PutObjectCommand({ Bucket, Key, Metadata: { by: "ann" } }));
    expect((await fetch(put, { method: "PUT", body: "hello" })).status).toBe(200);
    const get = await getSignedUrl(s3, new GetObjectCommand({ Bucket, Key, ResponseContentType: "text/plain; a=b c" }));
    expect(await (await fetch(get)).text()).toBe("hello");
    expect(await (await fetch(get.replace("%28", "(").replace("%2B", "+"))).text()).toBe("hello");
    expect((await fetch(get, { method: "DELETE" })).status).toBe(403);
  });

  it("takes no header or parameter that its maker did not sign, and ends with its time or its key", async () => {
    const { s3, engine, key } = await keyedServer();
    await s3.putObject({ Bucket, Key: "secret", Body: "confidential" });
    const textOf = async (url: string, headers = {}) => (await fetch(url, { method: "PUT", headers })).text();
    const put = await getSignedUrl(s3, new PutObjectCommand(AT));
    expect(await textOf(put, { "x-amz-copy-source": "/docs/secret" })).toMatch(/AccessDenied.*not signed/);
    expect(await textOf(`${put}&x-amz-copy-source=/docs/secret`)).toContain("SignatureDoesNotMatch");
    expect(await textOf(`${put}&tagging`)).toContain("SignatureDoesNotMatch");
    expect(await textOf(`${put}&X-Amz-Expires=604800`)).toContain("more than once");
    const signingDate = new Date(Date.now() - HOUR_MS);
    expect(await textOf(await getSignedUrl(s3, new PutObjectCommand(AT), { signingDate }))).toContain("has expired");
    await engine.keys.revoke(key.id);
    expect(await textOf(put)).toContain("InvalidAccessKeyId");
  });

  it("of Signature Version 2 is refused with advice", async () => {
    const { url, key } = await keyedServer();
    const response = await fetch(`${url}/docs/a.txt?AWSAccessKeyId=${key.id}&Signature=abc&Expires=99999999999`);
    expect([response.status, await response.text()]).toEqual([400, expect.stringContaining("s3v4")]);
  });
});

describe("signed chunks", () => {
  it.each([false, true])("are stored only if each is in its place (trailer: %s)", async (hasTrailer) => {
    const { url, s3, deliver } = await keyedServer();
    const { frames, wireOf } = await signedChunks(s3, url, "/docs/a.txt", ["one", "two", "six"], hasTrailer);
    const [a, b, c, ...end] = frames;
    const tampered = [
      [b, a, c, ...end],
      [a, a, c, ...end],
      [a, b.replace("two", "ten"), c, ...end],
      frames.map((frame) => frame.replace(/;chunk-signature=\w+/, "")),
      [a, b, c, "0\r\n", ...end.slice(1)],
      ...(hasTrailer ? [frames.toSpliced(-2, 1), frames.with(-2, `x-amz-trailer-signature:${sha256("")}\r\n`)] : []),
    ];
    for (const parts of tampered) expect((await deliver(wireOf(parts))).code).toBe("SignatureDoesNotMatch");
    expect((await deliver(wireOf([a, b, c]))).code).toBe("IncompleteBody");
    expect((await s3.listObjectsV2({ Bucket })).KeyCount).toBe(0);
    expect((await deliver(wireOf(frames))).status).toBe(200);
    expect(await (await s3.getObject(AT)).Body?.transformToString()).toBe("onetwosix");
  });

  it("are refused in a mode whose signatures cannot be checked", async () => {
    const { url, s3, deliver } = await keyedServer();
    const headers = { "x-amz-content-sha256": "STREAMING-AWS4-ECDSA-P256-SHA256-PAYLOAD" };
    const wire = await signedBy(s3, url, { method: "PUT", path: "/docs/a.txt", headers });
    expect((await deliver({ ...wire, body: Buffer.from("1\r\na\r\n0\r\n\r\n") })).code).toBe("InvalidArgument");
  });

  it("check out in the example of Amazon's reference", async () => {
    const mode = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
    const signed = {
      "content-encoding": "aws-chunked",
      "content-length": "66824",
      host: "s3.amazonaws.com",
      "x-amz-content-sha256": mode,
      "x-amz-date": "20130524T000000Z",
      "x-amz-decoded-content-length": "66560",
      "x-amz-storage-class": "REDUCED_REDUNDANCY",
    };
    const authorization =
      "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request," +
      `SignedHeaders=${Object.keys(signed).join(";")},` +
      "Signature=4f232c4386841ef735655705268965c44a0e4690baa4adea153f7db9fa80a0a9";
    const headers = Object.fromEntries(
      Object.entries({ ...signed, authorization }).map(([name, value]) => [name, [value]]),
    );
    const sent = { method: "PUT", url: "/examplebucket/chunkObject.txt", headers };
    const signatures = checkSignature(
      readSignedRequest(sent, Date.UTC(2013, 4, 24)),
      "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
      mode,
    );
    const body = [
      `10000;chunk-signature=ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648\r\n${"a".repeat(65_536)}\r\n`,
      `400;chunk-signature=0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497\r\n${"a".repeat(1024)}\r\n`,
      "0;chunk-signature=b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9\r\n\r\n",
    ];
    let size = 0;
    for await (const piece of decodeAwsChunked(
      Readable.from(body.map((text) => Buffer.from(text))),
      new Map(),
      signatures,
    ))
      size += piece.length;
    expect(size).toBe(66_560);
  });
});
