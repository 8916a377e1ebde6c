import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import type { CompleteMultipartUploadRequest, CreateMultipartUploadRequest, S3 } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import { expect, test } from "vitest";
import { MIB } from "../../../src/base/bytes.js";
import { AT, Bucket, expectRefusal, seededBytes, serverWithBucket, testS3Client } from "./fixtures.js";

const WHOLE = seededBytes(5 * MIB + 1001);
const PIECES = [WHOLE.subarray(0, 5 * MIB), WHOLE.subarray(5 * MIB)];
const sha256 = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest();

/** The SDK checks what it reads against the object's checksum, unless that is composite. */
async function expectWhole(s3: S3, Key = AT.Key) {
  const got = await s3.getObject({ Bucket, Key, ChecksumMode: "ENABLED" });
  expect(WHOLE.equals((await got.Body?.transformToByteArray()) ?? Buffer.of())).toBe(true);
  return got;
}

async function uploadPieces(s3: S3, options: Partial<CreateMultipartUploadRequest> = {}, pieces = PIECES) {
  const { UploadId } = await s3.createMultipartUpload({ ...AT, ...options });
  const upload = { ...AT, UploadId };
  const { ChecksumAlgorithm } = options;
  const Parts = await Promise.all(
    pieces.map(async (Body, i) => {
      const { $metadata: _, ...part } = await s3.uploadPart({ ...upload, PartNumber: i + 1, Body, ChecksumAlgorithm });
      return { ...part, PartNumber: i + 1 };
    }),
  );
  const complete = (more: Partial<CompleteMultipartUploadRequest> = {}) =>
    s3.completeMultipartUpload({ ...upload, MultipartUpload: { Parts }, ...more });
  return { upload, Parts, complete };
}

test("lib-storage uploads a stream in parts, which can be read one by one", async () => {
  const { s3 } = await serverWithBucket();
  const params = { ...AT, Body: Readable.from(PIECES), ContentType: "a/b", Metadata: { by: "ann" } };
  expect((await new Upload({ client: s3, params }).done()).ETag).toMatch(/^"[0-9a-f]{32}-2"$/);
  expect(await expectWhole(s3)).toMatchObject({ ContentType: "a/b", Metadata: { by: "ann" } });
  const part = await s3.getObject({ ...AT, PartNumber: 2, ChecksumMode: "ENABLED" });
  expect(part).toMatchObject({
    PartsCount: 2,
    ContentRange: `bytes ${5 * MIB}-${WHOLE.length - 1}/${WHOLE.length}`,
    ChecksumCRC32: expect.any(String),
  });
  expect(await part.Body?.transformToString("hex")).toBe(PIECES[1].toString("hex"));
  await expectRefusal(s3.getObject({ ...AT, PartNumber: 3 }), "InvalidPartNumber", 416);
});

test("a composite checksum is the checksum of the parts' checksums", async () => {
  const { s3 } = await serverWithBucket();
  const { complete } = await uploadPieces(s3, { ChecksumAlgorithm: "SHA256" });
  const composite = sha256(Buffer.concat(PIECES.map(sha256))).toString("base64");
  await expectRefusal(complete({ ChecksumSHA256: sha256(WHOLE).toString("base64") }), "BadDigest", 400);
  const done = await complete({ ChecksumSHA256: composite });
  expect(done).toMatchObject({ ChecksumSHA256: `${composite}-2`, ChecksumType: "COMPOSITE" });
  const attributes = await s3.getObjectAttributes({
    ...AT,
    ObjectAttributes: ["Checksum", "ObjectParts"],
    MaxParts: 1,
  });
  expect(attributes).toMatchObject({
    Checksum: { ChecksumSHA256: composite },
    ObjectParts: {
      TotalPartsCount: 2,
      IsTruncated: true,
      Parts: [{ PartNumber: 1, Size: 5 * MIB, ChecksumSHA256: sha256(PIECES[0]).toString("base64") }],
    },
  });
});

test.each(["CRC32", "CRC32C", "CRC64NVME"] as const)("a full-object %s is that of one PUT", async (algorithm) => {
  const { s3 } = await serverWithBucket();
  const name = `Checksum${algorithm}` as const;
  const single = await s3.putObject({ Bucket, Key: "single", Body: WHOLE, ChecksumAlgorithm: algorithm });
  const { Parts, complete } = await uploadPieces(s3, { ChecksumAlgorithm: algorithm, ChecksumType: "FULL_OBJECT" });
  await expectRefusal(complete({ [name]: Parts[0][name] }), "BadDigest", 400);
  await complete({ [name]: single[name], ChecksumType: "FULL_OBJECT", MpuObjectSize: WHOLE.length });
  expect(await expectWhole(s3)).toMatchObject({ [name]: single[name], ChecksumType: "FULL_OBJECT" });
});

test("an upload without checksums gets a CRC64NVME, and one with an algorithm takes no other", async () => {
  const { s3, url } = await serverWithBucket();
  await (await uploadPieces(testS3Client(url, { requestChecksumCalculation: "WHEN_REQUIRED" }))).complete();
  expect((await expectWhole(s3)).ChecksumCRC64NVME).toHaveLength(12);

  const { upload } = await uploadPieces(s3, { ChecksumAlgorithm: "SHA1" }, []);
  const part = s3.uploadPart({ ...upload, PartNumber: 1, Body: "a", ChecksumAlgorithm: "CRC32" });
  await expectRefusal(part, "InvalidRequest", 400, "SHA1");
  const impossible = s3.createMultipartUpload({ ...AT, ChecksumAlgorithm: "SHA1", ChecksumType: "FULL_OBJECT" });
  await expectRefusal(impossible, "InvalidRequest", 400);
});

test("a completion that is wrong, or whose condition fails, leaves the object and the upload as they were", async () => {
  const { s3, textOf } = await serverWithBucket();
  const { ETag } = await s3.putObject({ ...AT, Body: "old" });
  const { Parts, complete } = await uploadPieces(s3);
  const withParts = (parts: typeof Parts) => complete({ MultipartUpload: { Parts: parts } });
  await expectRefusal(withParts([]), "MalformedXML", 400);
  await expectRefusal(withParts(Parts.toReversed()), "InvalidPartOrder", 400);
  await expectRefusal(withParts([{ ...Parts[0], ETag }]), "InvalidPart", 400);
  await expectRefusal(withParts([{ ...Parts[0], ChecksumCRC32: "AAAAAA==" }]), "InvalidPart", 400);
  await expectRefusal(complete({ MpuObjectSize: 7 }), "InvalidRequest", 400, "not 7");
  await expectRefusal(complete({ IfNoneMatch: "*" }), "PreconditionFailed", 412);
  expect(await textOf()).toBe("old");
  await complete({ IfMatch: ETag });
  await expectWhole(s3);
});

test("parts are copied from ranges of another object", async () => {
  const { s3 } = await serverWithBucket();
  await s3.putObject({ Bucket, Key: "a source", Body: WHOLE });
  const { upload, complete } = await uploadPieces(s3, { ChecksumAlgorithm: "CRC64NVME" }, []);
  const copy = async (PartNumber: number, CopySourceRange: string) => {
    const copied = await s3.uploadPartCopy({ ...upload, PartNumber, CopySource: "docs/a%20source", CopySourceRange });
    return { ...copied.CopyPartResult, PartNumber };
  };
  await expectRefusal(copy(1, "bytes=5-"), "InvalidArgument", 400, "bytes=first-last");
  const Parts = [await copy(1, `bytes=0-${5 * MIB - 1}`), await copy(2, `bytes=${5 * MIB}-${WHOLE.length - 1}`)];
  await complete({ MultipartUpload: { Parts } });
  expect((await expectWhole(s3)).ChecksumCRC64NVME).toHaveLength(12);
});

test("uploads and their parts are listed in pages, until they are aborted", async () => {
  const { s3 } = await serverWithBucket();
  const { upload, complete } = await uploadPieces(s3, {}, [Buffer.from("a"), Buffer.from("bc")]);
  await expectRefusal(complete(), "EntityTooSmall", 400);
  const first = await s3.listParts({ ...upload, MaxParts: 1 });
  expect(first).toMatchObject({ IsTruncated: true, Parts: [{ PartNumber: 1, Size: 1 }] });
  const rest = await s3.listParts({ ...upload, PartNumberMarker: first.NextPartNumberMarker });
  expect(rest).toMatchObject({ IsTruncated: false, Parts: [{ PartNumber: 2, Size: 2 }] });

  const second = await s3.createMultipartUpload(AT);
  const page = await s3.listMultipartUploads({ Bucket, MaxUploads: 1 });
  const from = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
  const next = await s3.listMultipartUploads({ Bucket, ...from });
  const listed = [page, next].map(({ Uploads }) => Uploads?.map(({ UploadId }) => UploadId));
  expect(listed.flat().sort()).toEqual([upload.UploadId, second.UploadId].sort());

  await s3.abortMultipartUpload(upload);
  await expectRefusal(s3.uploadPart({ ...upload, PartNumber: 1, Body: "a" }), "NoSuchUpload", 404);
  expect((await s3.listMultipartUploads({ Bucket })).Uploads).toMatchObject([{ UploadId: second.UploadId }]);
});
