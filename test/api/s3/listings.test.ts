import { type ListObjectVersionsRequest, paginateListObjectsV2 } from "@aws-sdk/client-s3";
import { expect, test } from "vitest";
import { Bucket, expectRefusal, serverWithBucket } from "./fixtures.js";

const KEYS = ["a", "b c/1", "b c/2", "d+e", "f/1", "g"];
const TOP_LEVEL = [["a", "b c/"], ["d+e", "f/"], ["g"]];

async function serverWithKeys() {
  const served = await serverWithBucket();
  for (const Key of KEYS) await served.s3.putObject({ Bucket, Key, Body: Key });
  return served;
}

function namesIn(page: { Contents?: { Key?: string }[]; CommonPrefixes?: { Prefix?: string }[] }) {
  return [...(page.Contents ?? []).map(({ Key }) => Key), ...(page.CommonPrefixes ?? []).map(({ Prefix }) => Prefix)];
}

test("ListObjectsV2 pages over keys and common prefixes together", async () => {
  const { s3 } = await serverWithKeys();
  const pages = [];
  for await (const page of paginateListObjectsV2({ client: s3, pageSize: 2 }, { Bucket, Delimiter: "/" })) {
    expect(page.KeyCount).toBe(namesIn(page).length);
    pages.push(namesIn(page));
  }
  expect(pages).toEqual(TOP_LEVEL);
  const { Contents } = await s3.listObjectsV2({ Bucket, Prefix: "b c/", StartAfter: "b c/1", FetchOwner: true });
  expect(Contents).toMatchObject([
    { Key: "b c/2", Size: 5, StorageClass: "STANDARD", Owner: { DisplayName: "serac" } },
  ]);
});

test("ListObjects pages by marker", async () => {
  const { s3 } = await serverWithKeys();
  const pages = [];
  for (let Marker: string | undefined = ""; Marker !== undefined;) {
    const page = await s3.listObjects({ Bucket, Delimiter: "/", MaxKeys: 2, Marker });
    pages.push(namesIn(page));
    Marker = page.IsTruncated ? page.NextMarker : undefined;
  }
  expect(pages).toEqual(TOP_LEVEL);
});

test("encoding-type=url encodes every piece of a key in the answer", async () => {
  const { s3 } = await serverWithKeys();
  const request = { Bucket, EncodingType: "url", Delimiter: "+", MaxKeys: 1, Marker: "b c/2" } as const;
  expect(await s3.listObjects(request)).toMatchObject({
    EncodingType: "url",
    Delimiter: "%2B",
    Marker: "b%20c/2",
    NextMarker: "d%2B",
    CommonPrefixes: [{ Prefix: "d%2B" }],
  });
});

test("max-keys=0 gives an empty, finished page, and wrong paging is refused", async () => {
  const { s3 } = await serverWithKeys();
  const none = { Bucket, MaxKeys: 0 };
  for (const page of [await s3.listObjects(none), await s3.listObjectsV2(none), await s3.listObjectVersions(none)]) {
    expect([page.MaxKeys, page.IsTruncated, namesIn(page)]).toEqual([0, false, []]);
  }
  expect((await s3.listObjectsV2({ Bucket, MaxKeys: 5000 })).MaxKeys).toBe(1000);
  await expectRefusal(s3.listObjectsV2({ Bucket, MaxKeys: -1 }), "InvalidArgument", 400, "max-keys");
  await expectRefusal(s3.listObjectsV2({ Bucket, ContinuationToken: "made up" }), "InvalidArgument", 400, "made up");
  await expectRefusal(s3.listObjectVersions({ Bucket, VersionIdMarker: "null" }), "InvalidArgument", 400);
});

test("ListObjectVersions pages within a key, from the newest", async () => {
  const { s3 } = await serverWithBucket();
  await s3.putObject({ Bucket, Key: "a", Body: "-" });
  await s3.putBucketVersioning({ Bucket, VersioningConfiguration: { Status: "Enabled" } });
  const { VersionId } = await s3.putObject({ Bucket, Key: "a", Body: "-" });
  const marker = await s3.deleteObject({ Bucket, Key: "a" });
  await s3.putObject({ Bucket, Key: "b/1", Body: "-" });
  const seen = [];
  for (let from: Partial<ListObjectVersionsRequest> | undefined = {}; from;) {
    const page = await s3.listObjectVersions({ ...from, Bucket, Delimiter: "/", MaxKeys: 1 });
    seen.push({ version: page.Versions?.[0], marker: page.DeleteMarkers?.[0], prefix: page.CommonPrefixes?.[0] });
    from = page.IsTruncated ? { KeyMarker: page.NextKeyMarker, VersionIdMarker: page.NextVersionIdMarker } : undefined;
  }
  expect(seen).toMatchObject([
    { marker: { Key: "a", VersionId: marker.VersionId, IsLatest: true } },
    { version: { Key: "a", VersionId, IsLatest: false } },
    { version: { Key: "a", VersionId: "null", IsLatest: false } },
    { prefix: { Prefix: "b/" } },
  ]);
});
