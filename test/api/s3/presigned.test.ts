import { GetObjectCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { getSignedUrl } from "@aws-sdk/s3-request-presigner";
import { expect, test } from "vitest";
import { send } from "../wire.js";
import { AT, Bucket, serverWithBucket } from "./fixtures.js";

const HOUR_MS = 3_600_000;

test("a presigned PUT carries its metadata in the query, and a presigned GET reads the object", async () => {
  const { s3 } = await serverWithBucket();
  const at = { Bucket, Key: "a b+c%é" };
  const put = await getSignedUrl(s3, new PutObjectCommand({ ...at, Metadata: { by: "ann b" }, Tagging: "k=v" }));
  expect((await fetch(put, { method: "PUT", body: "hello" })).status).toBe(200);
  expect(await s3.headObject(at)).toMatchObject({ Metadata: { by: "ann b" }, TagCount: 1 });
  const got = await fetch(await getSignedUrl(s3, new GetObjectCommand({ ...at, ResponseContentType: "a/b" })));
  expect([got.headers.get("content-type"), await got.text()]).toEqual(["a/b", "hello"]);
});

test("what the query says is held to the same rules as a header", async () => {
  const { s3, keys } = await serverWithBucket();
  const statusOf = async (more: object) => {
    const url = await getSignedUrl(s3, new PutObjectCommand({ ...AT, ...more }));
    return (await fetch(url, { method: "PUT", body: "other" })).status;
  };
  expect(await statusOf({ ChecksumCRC32: "NhCmhg==" })).toBe(400);
  expect(await statusOf({ ACL: "public-read" })).toBe(400);
  expect(await statusOf({ WebsiteRedirectLocation: "/b" })).toBe(501);
  expect(await keys()).toEqual([]);
});

test("a URL works only for the time that it states", async () => {
  const { s3 } = await serverWithBucket();
  await s3.putObject({ ...AT, Body: "hello" });
  const signedAt = (offsetMs: number) =>
    getSignedUrl(s3, new GetObjectCommand(AT), { signingDate: new Date(Date.now() + offsetMs), expiresIn: 7200 });
  const answerTo = (url: string) => fetch(url).then(async (got) => [got.status, await got.text()]);
  expect(await answerTo(await signedAt(-HOUR_MS))).toEqual([200, "hello"]);
  expect(await answerTo(await signedAt(-3 * HOUR_MS))).toEqual([403, expect.stringContaining("Request has expired")]);
  expect(await answerTo(await signedAt(HOUR_MS))).toEqual([403, expect.stringContaining("not valid yet")]);
  const endless = (await signedAt(0)).replace("Expires=7200", "Expires=604801");
  expect(await answerTo(endless)).toEqual([400, expect.stringContaining("AuthorizationQueryParametersError")]);
});

test("Signature Version 2 means S3, in a URL or a header", async () => {
  const { s3, url } = await serverWithBucket();
  await s3.putObject({ ...AT, Body: "hello" });
  const until = (ms: number) => send(url, `/docs/a.txt?AWSAccessKeyId=a&Signature=b&Expires=${Math.floor(ms / 1000)}`);
  expect((await until(Date.now() + HOUR_MS)).text).toBe("hello");
  expect((await until(Date.now() - HOUR_MS)).text).toContain("Request has expired");
  expect((await send(url, "/docs/a.txt", { headers: { authorization: "AWS a:b" } })).text).toBe("hello");
});
