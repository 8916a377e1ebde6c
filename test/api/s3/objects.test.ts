import { createHash } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import type { CopyObjectRequest } from "@aws-sdk/client-s3";
import { describe, expect, test } from "vitest";
import { signedFor } from "../wire.js";
import { AT, Bucket, expectRefusal, serverWithBucket } from "./fixtures.js";

const Body = "0123456789";
const ETAG = `"${createHash("md5").update(Body).digest("hex")}"`;
const PAST = "Sat, 01 Jan 2000 00:00:00 GMT";
const FUTURE = "Sat, 01 Jan 2150 00:00:00 GMT";
const bytesOf = (text: string) => Buffer.from(text).toString("latin1");

async function serverWithObject() {
  const served = await serverWithBucket();
  await served.s3.putObject({ ...AT, Body, ContentType: "text/plain", Metadata: { by: "ann" }, Tagging: "team=a" });
  return served;
}

describe("keys", () => {
  const KEYS = [
    ...["a b", "a+b", "100%", "%2F", "a%20b", "naïve/日本語/😀", "a//b", "/a", "./a", "../a", "a/../b", "a/", "a"],
    ...["a?b#c;d", "<&>'\"", " edges ", "tab\tline\nreturn\r", "\u0001\u007f", "\u0085\u2028", "a\\b", "__proto__"],
  ];

  test("any text is a key of its own, in every operation", async () => {
    const { s3, textOf, keys } = await serverWithBucket();
    for (const Key of KEYS) await s3.putObject({ Bucket, Key, Body: Key });
    const sorted = KEYS.toSorted((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    expect(await keys()).toEqual(sorted);
    const { Contents = [] } = await s3.listObjectsV2({ Bucket, EncodingType: "url" });
    expect(Contents.map(({ Key = "" }) => decodeURIComponent(Key.replaceAll("+", " ")))).toEqual(sorted);
    for (const Key of KEYS) {
      await s3.copyObject({ Bucket, Key: "copy", CopySource: encodeURIComponent(`${Bucket}/${Key}`) });
      expect([await textOf(Key), await textOf("copy")]).toEqual([Key, Key]);
    }
    const Objects = KEYS.map((Key) => ({ Key }));
    expect((await s3.deleteObjects({ Bucket, Delete: { Objects } })).Deleted).toEqual(Objects);
    expect(await keys()).toEqual(["copy"]);
  });

  test("a plus in a path is a plus, and a wrong escape or an overlong key is refused", async () => {
    const { raw, keys } = await serverWithBucket();
    await raw("PUT", "/docs/a+b", {}, "");
    expect((await raw("PUT", "/docs/100%", {}, "")).code).toBe("InvalidURI");
    expect((await raw("PUT", "/docs/%ff", {}, "")).code).toBe("InvalidURI");
    expect((await raw("PUT", `/docs/${"k".repeat(1025)}`, {}, "")).code).toBe("KeyTooLongError");
    expect(await keys()).toEqual(["a+b"]);
  });

  test("a line separator in a key to delete is not taken for a line feed, bare or in CDATA", async () => {
    const { s3, raw, keys } = await serverWithBucket();
    for (const Key of ["a\n", "a\u2028", "b\n", "b\u0085"]) await s3.putObject({ Bucket, Key, Body });
    const xml = "<Delete><Object><Key>a\u2028</Key></Object><Object><Key><![CDATA[b\u0085]]></Key></Object></Delete>";
    await raw("POST", "/docs?delete", {}, xml);
    expect(await keys()).toEqual(["a\n", "b\n"]);
  });
});

describe("what is said of an object", () => {
  test("headers, metadata and tags come back as they were put", async () => {
    const { s3 } = await serverWithBucket();
    const said = {
      ContentType: "not a media type",
      ContentEncoding: "gzip",
      ContentLanguage: "de",
      ContentDisposition: 'attachment; filename="a.txt"',
      CacheControl: "max-age=60",
      StorageClass: "STANDARD_IA",
      Metadata: { constructor: "c", "a.b": "x, y", empty: "" },
    } as const;
    const put = await s3.putObject({ ...AT, Body, ...said, ACL: "private", Tagging: "a+b=c%2Bd&%C3%A9=" });
    expect(put.ETag).toBe(ETAG);
    expect(await s3.headObject(AT)).toMatchObject({ ...said, ETag: ETAG, ContentLength: 10, TagCount: 2 });
    expect((await s3.getObjectTagging(AT)).TagSet).toEqual([
      { Key: "a b", Value: "c+d" },
      { Key: "é", Value: "" },
    ]);
    await s3.putObjectTagging({ ...AT, Tagging: { TagSet: [{ Key: "k", Value: "v" }] } });
    expect((await s3.getObjectTagging(AT)).TagSet).toEqual([{ Key: "k", Value: "v" }]);
    await s3.deleteObjectTagging(AT);
    expect((await s3.getObjectTagging(AT)).TagSet).toEqual([]);
  });

  test("metadata beyond ASCII is stored as text, and returned as RFC 2047 words", async () => {
    const { raw, url, engine } = await serverWithBucket();
    const disposition = bytesOf('attachment; filename="日本.txt"');
    const headers = {
      "x-amz-meta-utf8": bytesOf("café"),
      "x-amz-meta-latin1": "café",
      "x-amz-meta-words": "=?UTF-8?Q?caf?= =?utf-8?B?w6k=?=",
      "x-amz-meta-__proto__": "=?UTF-8?Q?a=0D=0Ab?=",
      "content-disposition": disposition,
    };
    // Written before it is ended: Node re-encodes the Content-Disposition of a request whose length it knows.
    const put = request(`${url}/docs/a.txt`, { method: "PUT", headers: { ...signedFor("s3"), ...headers } });
    put.write(Buffer.from(Body));
    await once(put.end(), "response");
    const { version } = await engine.objects.head({ bucket: Bucket, key: AT.Key });
    expect(new Map(version.metadata)).toEqual(
      new Map([...["utf8", "latin1", "words"].map((name) => [name, "café"] as const), ["__proto__", "a\r\nb"]]),
    );
    for (const method of ["GET", "HEAD"]) {
      expect((await raw(method, "/docs/a.txt")).headers).toMatchObject({
        "x-amz-meta-utf8": "=?UTF-8?B?Y2Fmw6k=?=",
        "x-amz-meta-__proto__": "=?UTF-8?B?YQ0KYg==?=",
        "content-disposition": disposition,
      });
    }
  });

  test("a GET may override the content headers, but not add others through them", async () => {
    const { s3 } = await serverWithObject();
    const got = await s3.getObject({ ...AT, ResponseContentType: "a/b", ResponseCacheControl: "no-store" });
    expect(got).toMatchObject({ ContentType: "a/b", CacheControl: "no-store" });
    await expectRefusal(s3.getObject({ ...AT, ResponseContentType: "a\r\nb: c" }), "InvalidArgument", 400);
  });

  test("a stored page is served in a sandbox, with its type unsniffed", async () => {
    const { s3, raw } = await serverWithBucket();
    await s3.putObject({ ...AT, Body: "<p>hello</p>", ContentType: "text/html" });
    const guards = { "content-security-policy": "sandbox", "x-content-type-options": "nosniff" };
    expect((await raw("GET", "/docs/a.txt")).headers).toMatchObject({ ...guards, "content-type": "text/html" });
  });

  test("GetObjectAttributes gives those that are asked for", async () => {
    const { s3 } = await serverWithObject();
    const got = await s3.getObjectAttributes({ ...AT, ObjectAttributes: ["ETag", "ObjectSize", "ObjectParts"] });
    expect(got).toMatchObject({ ETag: ETAG.slice(1, -1), ObjectSize: 10 });
    expect([got.Checksum, got.ObjectParts]).toEqual([undefined, undefined]);
  });
});

describe("reading", () => {
  test("ranges are as in HTTP, and one that S3 would ignore gives the whole", async () => {
    const { raw } = await serverWithObject();
    const read = async (range: string, more = {}) => {
      const { status, headers, text, code } = await raw("GET", "/docs/a.txt", { range, ...more });
      return [status, headers["content-range"], code ?? text];
    };
    expect(await read("bytes=2-4")).toEqual([206, "bytes 2-4/10", "234"]);
    expect(await read("bytes=8-")).toEqual([206, "bytes 8-9/10", "89"]);
    expect(await read("bytes=-3")).toEqual([206, "bytes 7-9/10", "789"]);
    expect(await read("bytes=9-99999999999999999999")).toEqual([206, "bytes 9-9/10", "9"]);
    expect(await read("bytes=10-")).toEqual([416, "bytes */10", "InvalidRange"]);
    for (const ignored of ["bytes=4-2", "bytes=0-1,3-4", "lines=1-2"]) {
      expect(await read(ignored)).toEqual([200, undefined, Body]);
    }
    expect(await read("bytes=8-", { "if-range": ETAG })).toEqual([206, "bytes 8-9/10", "89"]);
    expect(await read("bytes=8-", { "if-range": '"older"' })).toEqual([200, undefined, Body]);
  });

  test("conditions follow S3's order of precedence", async () => {
    const { raw } = await serverWithObject();
    const modified = String((await raw("HEAD", "/docs/a.txt")).headers["last-modified"]);
    const cases: [Record<string, string>, number][] = [
      [{ "if-match": `"other", ${ETAG}` }, 200],
      [{ "if-match": '"other"' }, 412],
      [{ "if-none-match": `W/${ETAG}` }, 304],
      [{ "if-modified-since": modified }, 304],
      [{ "if-modified-since": "5000" }, 200],
      [{ "if-unmodified-since": PAST }, 412],
      [{ "if-match": ETAG, "if-unmodified-since": PAST }, 200],
      [{ "if-none-match": ETAG, "if-modified-since": PAST }, 304],
      [{ "if-none-match": '"other"', "if-modified-since": FUTURE }, 200],
      [{ "if-match": '"other"', "if-none-match": ETAG }, 412],
      [{ "if-none-match": "*", range: "bytes=50-" }, 304],
    ];
    for (const [headers, status] of cases) {
      for (const method of ["GET", "HEAD"]) {
        expect((await raw(method, "/docs/a.txt", headers)).status, JSON.stringify(headers)).toBe(status);
      }
    }
    expect((await raw("GET", "/docs/a.txt", { "if-none-match": ETAG })).headers.etag).toBe(ETAG);
  });

  test("a checksum is sent only when asked for, and only with the bytes that it covers", async () => {
    const { s3 } = await serverWithObject();
    expect((await s3.headObject(AT)).ChecksumCRC32).toBeUndefined();
    const asked = { ...AT, ChecksumMode: "ENABLED" } as const;
    expect(await s3.headObject(asked)).toMatchObject({ ChecksumCRC32: "poTHxg==", ChecksumType: "FULL_OBJECT" });
    expect((await s3.headObject({ ...asked, Range: "bytes=1-" })).ChecksumCRC32).toBeUndefined();
  });
});

describe("writing", () => {
  test("a conditional PUT or DELETE acts only on the object that it names", async () => {
    const { s3, textOf, keys } = await serverWithObject();
    await expectRefusal(s3.putObject({ ...AT, Body: "new", IfNoneMatch: "*" }), "PreconditionFailed", 412);
    await expectRefusal(s3.putObject({ ...AT, Body: "new", IfMatch: '"other"' }), "PreconditionFailed", 412);
    await expectRefusal(s3.putObject({ Bucket, Key: "none", Body: "new", IfMatch: ETAG }), "NoSuchKey", 404);
    expect(await textOf()).toBe(Body);
    const { ETag } = await s3.putObject({ ...AT, Body: "new", IfMatch: ETAG });
    await expectRefusal(s3.deleteObject({ ...AT, IfMatch: ETAG }), "PreconditionFailed", 412);
    const stale = await s3.deleteObjects({ Bucket, Delete: { Objects: [{ Key: AT.Key, ETag: ETAG }] } });
    expect(stale.Errors).toMatchObject([{ Code: "PreconditionFailed" }]);
    await s3.deleteObject({ ...AT, IfMatch: ETag });
    expect(await keys()).toEqual([]);
  });

  test("of racing creations exactly one wins", async () => {
    const { s3, textOf } = await serverWithBucket();
    const puts = ["0", "1", "2", "3"].map((Body) => s3.putObject({ ...AT, Body, IfNoneMatch: "*" }));
    const outcomes = (await Promise.allSettled(puts)).map(({ status }) => status);
    expect(outcomes.filter((status) => status === "fulfilled")).toHaveLength(1);
    expect(await textOf()).toBe(String(outcomes.indexOf("fulfilled")));
  });

  test("a copy keeps or replaces metadata and tags, as its directives say", async () => {
    const { s3 } = await serverWithObject();
    const target = { Bucket, Key: "b" };
    const copy = async (more: Partial<CopyObjectRequest>) => {
      const news = { ContentType: "a/b", Metadata: { by: "bo" }, Tagging: "team=b" };
      const { CopyObjectResult } = await s3.copyObject({ ...target, CopySource: "/docs/a.txt", ...news, ...more });
      expect(CopyObjectResult?.ETag).toBe(ETAG);
      const { ContentType, Metadata } = await s3.headObject(target);
      return [ContentType, Metadata?.by, (await s3.getObjectTagging(target)).TagSet?.[0].Value];
    };
    expect(await copy({})).toEqual(["text/plain", "ann", "a"]);
    expect(await copy({ MetadataDirective: "REPLACE" })).toEqual(["a/b", "bo", "a"]);
    expect(await copy({ TaggingDirective: "REPLACE", ChecksumAlgorithm: "SHA1" })).toEqual(["text/plain", "ann", "b"]);
    const { ChecksumSHA1 } = await s3.headObject({ ...target, ChecksumMode: "ENABLED" });
    expect(ChecksumSHA1).toBe(createHash("sha1").update(Body).digest("base64"));
  });

  test("a copy whose source is missing, misnamed or fails its condition makes nothing", async () => {
    const { s3, keys } = await serverWithObject();
    const copy = (more: Partial<CopyObjectRequest>) =>
      s3.copyObject({ Bucket, Key: "b", CopySource: "docs/a.txt", ...more });
    await expectRefusal(copy({ CopySource: "docs/none" }), "NoSuchKey", 404);
    await expectRefusal(copy({ CopySource: "docs" }), "InvalidArgument", 400);
    await expectRefusal(copy({ CopySourceIfMatch: '"other"' }), "PreconditionFailed", 412);
    await expectRefusal(copy({ CopySourceIfNoneMatch: ETAG }), "PreconditionFailed", 412);
    await expectRefusal(copy({ CopySourceIfUnmodifiedSince: new Date(PAST) }), "PreconditionFailed", 412);
    await expectRefusal(copy({ Key: AT.Key }), "InvalidRequest", 400);
    expect(await keys()).toEqual([AT.Key]);
  });
});
