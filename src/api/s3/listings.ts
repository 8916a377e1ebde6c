import type { ObjectVersion, Version } from "../../objects/records.js";
import { OWNER } from "./access.js";
import { quotedEtag, STANDARD } from "./object-headers.js";
import type { Answer, Call, Operation } from "./operation.js";
import { continuationIn, KEY_PAGE_PARAMETERS, type KeyPage, keyPageIn, tokenAfter } from "./paging.js";
import { choiceIn, flagIn } from "./request.js";
import { fail } from "./s3-error.js";
import { isoTime, writeXml, type XmlContent } from "./write-xml.js";

const LISTING = { method: "GET", on: "bucket" } as const;
const PARAMETERS = [...KEY_PAGE_PARAMETERS, "max-keys"];

export const listingOperations: Operation[] = [
  { ...LISTING, name: "ListObjects", action: "s3:ListBucket", parameters: [...PARAMETERS, "marker"], run: listObjects },
  {
    ...LISTING,
    name: "ListObjectsV2",
    action: "s3:ListBucket",
    subresource: "list-type",
    parameters: [...PARAMETERS, "continuation-token", "start-after", "fetch-owner"],
    run: listObjectsV2,
  },
  {
    ...LISTING,
    name: "ListObjectVersions",
    action: "s3:ListBucketVersions",
    subresource: "versions",
    parameters: [...PARAMETERS, "key-marker", "version-id-marker"],
    run: listVersions,
  },
];

async function listObjects(call: Call): Promise<Answer> {
  const page = keyPageIn(call, "max-keys");
  const marker = call.query.get("marker") ?? "";
  const listing = await call.objects.list({ ...page.request, after: marker || undefined });
  const xml = writeXml("ListBucketResult", {
    Name: call.bucket,
    Marker: page.encode(marker),
    NextMarker: page.encode(listing.next?.after),
    MaxKeys: page.request.limit,
    ...page.elements(listing),
    Contents: listing.items.map((version) => ({ ...objectElements(version, page), Owner: OWNER })),
  });
  return { xml };
}

async function listObjectsV2(call: Call): Promise<Answer> {
  const { query } = call;
  choiceIn(query, "list-type", ["2"]);
  const page = keyPageIn(call, "max-keys");
  const startAfter = query.get("start-after") || undefined;
  const Owner = flagIn(query, "fetch-owner") ? OWNER : undefined;
  const listing = await call.objects.list({ ...page.request, after: continuationIn(call) ?? startAfter });
  const xml = writeXml("ListBucketResult", {
    Name: call.bucket,
    StartAfter: page.encode(startAfter),
    ContinuationToken: query.get("continuation-token"),
    NextContinuationToken: listing.next && tokenAfter(listing.next.after),
    KeyCount: listing.items.length + listing.commonPrefixes.length,
    MaxKeys: page.request.limit,
    ...page.elements(listing),
    Contents: listing.items.map((version) => ({ ...objectElements(version, page), Owner })),
  });
  return { xml };
}

async function listVersions(call: Call): Promise<Answer> {
  const page = keyPageIn(call, "max-keys");
  const after = call.query.get("key-marker") || undefined;
  const afterId = call.query.get("version-id-marker") || undefined;
  if (afterId !== undefined && after === undefined) fail("InvalidArgument", "version-id-marker needs a key-marker");
  const listing = await call.objects.listVersions({ ...page.request, after, afterId });
  const head = {
    Name: call.bucket,
    KeyMarker: page.encode(after ?? ""),
    VersionIdMarker: afterId ?? "",
    NextKeyMarker: page.encode(listing.next?.after),
    NextVersionIdMarker: listing.next?.afterId,
    MaxKeys: page.request.limit,
    ...page.elements(listing),
  };
  // Versions and delete markers stay in one order, which some clients rely on.
  return { xml: writeXml("ListVersionsResult", head, ...listing.items.map((item) => versionElement(item, page))) };
}

function versionElement(version: Version, page: KeyPage): XmlContent {
  const identity = { VersionId: version.versionId, IsLatest: version.noncurrentAtMs === undefined, Owner: OWNER };
  return version.deleteMarker
    ? { DeleteMarker: { Key: page.encode(version.key), LastModified: isoTime(version.modifiedAtMs), ...identity } }
    : { Version: { ...objectElements(version, page), ...identity } };
}

function objectElements(version: ObjectVersion, page: KeyPage): XmlContent {
  return {
    Key: page.encode(version.key),
    LastModified: isoTime(version.modifiedAtMs),
    ETag: quotedEtag(version),
    ChecksumAlgorithm: version.checksum?.algorithm,
    ChecksumType: version.checksum?.type,
    Size: version.size,
    StorageClass: version.headers.storageClass ?? STANDARD,
  };
}
