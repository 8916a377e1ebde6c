import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decodeAwsChunked } from "../../../src/api/s3/aws-chunked.js";
import { ALGORITHMS, createHasher, type Crc } from "../../../src/api/s3/hashers.js";
import { joinCrcs } from "../../../src/api/s3/join-crcs.js";
import { AT, seededBytes, serverWithBucket } from "./fixtures.js";

const SIGNATURE = `;chunk-signature=${"0".repeat(64)}`;
/** The CRC-32 of "hello". */
const TRAILER = "x-amz-checksum-crc32:NhCmhg==";
const CHUNKED = {
  "content-encoding": "aws-chunked",
  "x-amz-content-sha256": "STREAMING-UNSIGNED-PAYLOAD-TRAILER",
  "x-amz-decoded-content-length": "5",
  "x-amz-trailer": "x-amz-checksum-crc32",
};
const HELLO = `2\r\nhe\r\n3\r\nllo\r\n0\r\n${TRAILER}\r\n\r\n`;
const digestOf = (algorithm: string, text: string) => createHash(algorithm).update(text).digest();

describe("checksums", () => {
  test.each(ALGORITHMS)("the SDK's %s is accepted in a header and in a trailer, and given back", async (algorithm) => {
    const { s3 } = await serverWithBucket();
    const bytes = seededBytes(200_001);
    const put = { ...AT, ChecksumAlgorithm: algorithm, ContentLength: bytes.length, ContentEncoding: "br" };
    const name = `Checksum${algorithm}` as const;
    const { [name]: value } = await s3.putObject({ ...put, Body: bytes });
    expect(value).toBeDefined();
    await s3.putObject({ ...put, Body: Readable.from([bytes.subarray(0, 70_000), bytes.subarray(70_000)]) });
    const got = await s3.getObject({ ...AT, ChecksumMode: "ENABLED" });
    expect(got).toMatchObject({ [name]: value, ContentEncoding: "br" });
    expect(await got.Body?.transformToString("hex")).toBe(bytes.toString("hex"));
  });

  test.each<Crc>(["CRC32", "CRC32C", "CRC64NVME"])("the %ss of pieces join into that of the whole", (algorithm) => {
    const property = fc.property(fc.array(fc.uint8Array({ maxLength: 300 })), (pieces) => {
      const whole = createHasher(algorithm);
      const parts = pieces.map((piece) => {
        const hasher = createHasher(algorithm);
        for (const each of [hasher, whole]) each.update(piece);
        return { digest: hasher.digest(), size: piece.length };
      });
      expect(joinCrcs(algorithm, parts)).toEqual(whole.digest());
    });
    fc.assert(property, { seed: 1, numRuns: 30 });
  });
});

describe("aws-chunked", () => {
  const SIGNED = `2${SIGNATURE}\r\nhe\r\n3${SIGNATURE}\r\nllo\r\n0${SIGNATURE}\r\n`;

  test("signed chunks are read, with a trailer or without", async () => {
    const { s3, raw, textOf } = await serverWithBucket();
    const { "x-amz-trailer": _, ...untrailed } = CHUNKED;
    const mode = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
    await raw("PUT", "/docs/plain", { ...untrailed, "x-amz-content-sha256": mode }, `${SIGNED}\r\n`);
    const trailed = `${SIGNED}${TRAILER}\n\r\nx-amz-trailer-signature:00\r\n\r\n`;
    await raw("PUT", "/docs/a.txt", { ...CHUNKED, "x-amz-content-sha256": `${mode}-TRAILER` }, trailed);
    expect([await textOf("plain"), await textOf()]).toEqual(["hello", "hello"]);
    expect((await s3.headObject(AT)).ContentEncoding).toBeUndefined();
  });

  test("it makes no difference where the network cuts the body", async () => {
    const framed = Buffer.from(`4${SIGNATURE}\r\n\r\n0\r\r\n${HELLO}`);
    for (let size = 1; size <= framed.length; size++) {
      const count = Math.ceil(framed.length / size);
      const pieces = Array.from({ length: count }, (_, i) => framed.subarray(i * size, (i + 1) * size));
      const trailers = new Map<string, string>();
      expect(String(await buffer(decodeAwsChunked(Readable.from(pieces), trailers)))).toBe("\r\n0\rhello");
      expect([...trailers]).toEqual([TRAILER.split(":")]);
    }
  });
});

test("a body that is not what its headers say is refused, and replaces nothing", async () => {
  const { s3, raw, textOf, notices } = await serverWithBucket();
  await s3.putObject({ ...AT, Body: "old" });
  const cases: [code: string, headers: Record<string, string>, body: string][] = [
    ["BadDigest", { "content-md5": digestOf("md5", "other").toString("base64") }, "hello"],
    ["InvalidDigest", { "content-md5": "short" }, "hello"],
    ["XAmzContentSHA256Mismatch", { "x-amz-content-sha256": digestOf("sha256", "other").toString("hex") }, "hello"],
    ["InvalidArgument", { "x-amz-content-sha256": "neither" }, "hello"],
    ["BadDigest", { "x-amz-checksum-crc32": "AAAAAA==" }, "hello"],
    ["BadDigest", { "x-amz-checksum-crc32c": "NhCmhg==" }, "hello"],
    ["BadDigest", { "x-amz-checksum-crc64nvme": "AAAAAAAAAAA=" }, "hello"],
    ["BadDigest", { "x-amz-checksum-sha1": digestOf("sha1", "other").toString("base64") }, "hello"],
    ["BadDigest", { "x-amz-checksum-sha256": digestOf("sha256", "other").toString("base64") }, "hello"],
    ["InvalidRequest", { "x-amz-checksum-crc32": "short" }, "hello"],
    ["InvalidRequest", { "x-amz-checksum-crc32": "NhCmhg==", "x-amz-checksum-crc32c": "AAAAAA==" }, "hello"],
    ["NotImplemented", { "x-amz-checksum-xxhash3": "AAAAAAAAAAA=" }, "hello"],
    ["BadDigest", CHUNKED, HELLO.replace("llo", "LLO")],
    ["IncompleteBody", { ...CHUNKED, "x-amz-decoded-content-length": "6" }, HELLO],
    ["IncompleteBody", { ...CHUNKED, "x-amz-decoded-content-length": "4" }, HELLO],
    ["EntityTooLarge", { ...CHUNKED, "x-amz-decoded-content-length": "6000000000" }, HELLO],
    ["IncompleteBody", CHUNKED, "2\r\nhe\r\n3\r\nllo\r\n"],
    ["IncompleteBody", CHUNKED, "5\r\nhel"],
    ["InvalidRequest", CHUNKED, "hello"],
    ["InvalidRequest", CHUNKED, "2\r\nhello\r\n0\r\n\r\n"],
    ["InvalidRequest", CHUNKED, "0".repeat(2000)],
    ["MalformedTrailerError", CHUNKED, "5\r\nhello\r\n0\r\n\r\n"],
    ["MalformedTrailerError", CHUNKED, `${HELLO}x-amz-checksum-sha1:AAAA\r\n`],
    ["MalformedTrailerError", CHUNKED, `${HELLO}more bytes`],
  ];
  for (const [code, headers, body] of cases) {
    expect((await raw("PUT", "/docs/a.txt", headers, body)).code, JSON.stringify([headers, body])).toBe(code);
  }
  expect([await textOf(), notices]).toEqual(["old", []]);
  expect((await raw("PUT", "/docs/a.txt", CHUNKED, HELLO)).status).toBe(200);
});

test("XML that is damaged, or declares entities, deletes nothing", async () => {
  const { s3, raw, keys } = await serverWithBucket();
  await s3.putObject({ ...AT, Body: "old" });
  const object = "<Object><Key>a.txt</Key></Object>";
  const cases: [code: string, body: string | Buffer, headers?: Record<string, string>][] = [
    ["MalformedXML", `<!DOCTYPE Delete [<!ENTITY k "a.txt">]><Delete><Object><Key>&k;</Key></Object></Delete>`],
    ["MalformedXML", `<Delete>${object}<Object><Key>&nbsp;</Key></Object></Delete>`],
    ["MalformedXML", `<Delete>${object}`],
    ["MalformedXML", `<Tagging>${object}</Tagging>`],
    ["MalformedXML", `<Delete>${object}<Object/></Delete>`],
    ["MalformedXML", `<Delete>${object.repeat(1001)}</Delete>`],
    ["MalformedXML", "<a>".repeat(1000)],
    ["MalformedXML", Buffer.from(`<Delete>${object}<Object><Key>\xff</Key></Object></Delete>`, "latin1")],
    ["MalformedXML", ""],
    ["MaxMessageLengthExceeded", `<Delete>${object}</Delete>`.padEnd(9_000_000)],
    ["BadDigest", `<Delete>${object}</Delete>`, { "content-md5": digestOf("md5", "other").toString("base64") }],
  ];
  for (const [code, body, headers] of cases) {
    expect((await raw("POST", "/docs?delete", headers, body)).code, String(body).slice(0, 80)).toBe(code);
  }
  expect(await keys()).toEqual([AT.Key]);
});
