import { quote } from "../../base/errors.js";
import type { Upload } from "../../objects/records.js";
import type { CompleteRequest, CopyPartRequest, UploadName } from "../../objects/requests.js";
import { OWNER } from "./access.js";
import {
  algorithmNamed,
  CHECKSUM_ELEMENTS,
  checksumElement,
  checksumHeaders,
  checksumIn,
  checksumOfCopy,
  checksumOfParts,
  checksumTypeIn,
  DEFAULT_ALGORITHM,
  uploadChecksumIn,
} from "./checksums.js";
import {
  COPY_SOURCE_HEADERS,
  copySourceIn,
  parseRange,
  unquoteEtag,
  WRITE_CONDITION_HEADERS,
  writeConditionsIn,
} from "./conditions.js";
import { encryptionHeaders } from "./encryption.js";
import {
  ATTRIBUTE_HEADERS,
  attributesIn,
  expirationHeader,
  quotedEtag,
  STANDARD,
  versionHeader,
} from "./object-headers.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { encodeKey, KEY_PAGE_PARAMETERS, keyPageIn, pageSizeIn } from "./paging.js";
import { objectPayload, unchecksummedXmlPayload } from "./payload.js";
import { malformed, type XmlElement } from "./read-xml.js";
import { countIn, type S3Request } from "./request.js";
import { fail } from "./s3-error.js";
import { isoTime, writeXml, type XmlContent } from "./write-xml.js";

const OF_UPLOAD = { on: "object", subresource: "uploadId" } as const;
const OF_PART = { ...OF_UPLOAD, method: "PUT", parameters: ["partNumber"] } as const;
const SOURCE_RANGE = "x-amz-copy-source-range";
const OBJECT_SIZE = "x-amz-mp-object-size";

export const multipartOperations: Operation[] = [
  {
    name: "CreateMultipartUpload",
    action: "s3:PutObject",
    method: "POST",
    on: "object",
    subresource: "uploads",
    headers: [...ATTRIBUTE_HEADERS, "x-amz-checksum-algorithm", "x-amz-checksum-type"],
    run: createUpload,
  },
  { ...OF_PART, name: "UploadPart", action: "s3:PutObject", run: uploadPart },
  {
    ...OF_PART,
    name: "UploadPartCopy",
    action: "s3:PutObject",
    copies: true,
    headers: [...COPY_SOURCE_HEADERS, SOURCE_RANGE],
    run: copyPart,
  },
  {
    ...OF_UPLOAD,
    name: "CompleteMultipartUpload",
    action: "s3:PutObject",
    method: "POST",
    headers: [...WRITE_CONDITION_HEADERS, "x-amz-checksum-type", OBJECT_SIZE],
    run: completeUpload,
  },
  {
    ...OF_UPLOAD,
    name: "AbortMultipartUpload",
    action: "s3:AbortMultipartUpload",
    method: "DELETE",
    run: (call) => call.objects.uploads.abort(uploadNameIn(call)).then(() => NO_CONTENT),
  },
  {
    ...OF_UPLOAD,
    name: "ListParts",
    action: "s3:ListMultipartUploadParts",
    method: "GET",
    parameters: ["max-parts", "part-number-marker"],
    run: listParts,
  },
  {
    name: "ListMultipartUploads",
    action: "s3:ListBucketMultipartUploads",
    method: "GET",
    on: "bucket",
    subresource: "uploads",
    parameters: [...KEY_PAGE_PARAMETERS, "max-uploads", "key-marker", "upload-id-marker"],
    run: listUploads,
  },
];

function uploadNameIn({ bucket, key, query }: S3Request): UploadName {
  return { bucket, key, uploadId: query.get("uploadId") ?? "" };
}

function partNumberIn({ query }: S3Request): number {
  return countIn(query, "partNumber") ?? fail("InvalidArgument", "the request has an uploadId but no partNumber");
}

async function createUpload(call: Call): Promise<Answer> {
  const { objects, bucket, key } = call;
  const upload = await objects.uploads.create({ bucket, key, ...attributesIn(call), ...uploadChecksumIn(call) });
  return {
    headers: {
      "x-amz-checksum-algorithm": upload.checksumAlgorithm,
      "x-amz-checksum-type": upload.checksumType,
      ...encryptionHeaders(call),
    },
    xml: writeXml("InitiateMultipartUploadResult", { Bucket: bucket, Key: key, UploadId: upload.uploadId }),
  };
}

async function uploadPart(call: Call): Promise<Answer> {
  const { uploads } = call.objects;
  const name = { ...uploadNameIn(call), partNumber: partNumberIn(call) };
  const upload = await uploads.get(name);
  const { body, checksum, isChecksumAsked } = objectPayload(call, algorithmNamed(upload.checksumAlgorithm));
  const part = await uploads.putPart({ ...name, body, checksum });
  const checksums = isChecksumAsked ? { ...checksumHeaders(part.checksum), "x-amz-checksum-type": undefined } : {};
  return { headers: { etag: quotedEtag(part), ...checksums } };
}

async function copyPart(call: Call): Promise<Answer> {
  const { uploads } = call.objects;
  const name = { ...uploadNameIn(call), partNumber: partNumberIn(call) };
  const from = { source: copySourceIn(call), range: sourceRangeIn(call) };
  const algorithm = algorithmNamed((await uploads.get(name)).checksumAlgorithm);
  const { part, source } = await uploads.copyPart({
    ...name,
    ...from,
    ...checksumOfCopy(algorithm ?? DEFAULT_ALGORITHM),
  });
  return {
    headers: versionHeader(source, "x-amz-copy-source-version-id"),
    xml: writeXml("CopyPartResult", {
      ETag: quotedEtag(part),
      LastModified: isoTime(part.modifiedAtMs),
      ...checksumElement(algorithm && part.checksum),
    }),
  };
}

function sourceRangeIn({ headers }: S3Request): CopyPartRequest["range"] {
  const header = headers.get(SOURCE_RANGE);
  if (header === undefined) return undefined;
  const range = parseRange(header);
  if (range && "first" in range && range.last !== undefined) return { first: range.first, last: range.last };
  return fail("InvalidArgument", `${SOURCE_RANGE} must be bytes=first-last, not ${quote(header)}`);
}

async function completeUpload(call: Call): Promise<Answer> {
  const checksum = checkedChecksumOfParts(call);
  const given = (await unchecksummedXmlPayload(call, "CompleteMultipartUpload")).only("Part");
  if (given.children.length === 0) given.missing("Part");
  const found = await call.objects.uploads.complete({
    ...uploadNameIn(call),
    parts: given.children.map(readPart),
    conditions: writeConditionsIn(call),
    checksum,
  });
  const { version } = found;
  return {
    headers: { ...versionHeader(found), ...expirationHeader(found), ...encryptionHeaders(call) },
    xml: writeXml("CompleteMultipartUploadResult", {
      Location: `http://${call.headers.get("host")}/${call.bucket}/${encodeKey(call.key)}`,
      Bucket: call.bucket,
      Key: call.key,
      ETag: quotedEtag(version),
      ...checksumElement(version.checksum),
      ChecksumType: version.checksum?.type,
    }),
  };
}

function readPart(part: XmlElement): CompleteRequest["parts"][number] {
  part.only("PartNumber", "ETag", ...CHECKSUM_ELEMENTS);
  const [checksum, second] = CHECKSUM_ELEMENTS.flatMap((name) => part.string(name) || []);
  if (second) malformed("a Part has more than one checksum");
  return {
    partNumber: part.integer("PartNumber") ?? part.missing("PartNumber"),
    etag: unquoteEtag(part.string("ETag") ?? part.missing("ETag")),
    checksum,
  };
}

/** Works out the object's checksum, and holds the object to what the request says of it. */
function checkedChecksumOfParts(request: S3Request): CompleteRequest["checksum"] {
  const claimed = checksumIn(request);
  const type = checksumTypeIn(request);
  const claimedSize = countIn(request.headers, OBJECT_SIZE);
  return (parts, upload) => {
    const size = parts.reduce((sum, part) => sum + part.size, 0);
    if (size !== (claimedSize ?? size)) {
      fail("InvalidRequest", `the parts have ${size} bytes, not ${claimedSize} as ${OBJECT_SIZE} says`);
    }
    const found = checksumOfParts(parts, upload);
    if (type && type !== found?.type) fail("BadDigest", `the upload was not created with a ${type} checksum`);
    if (!claimed) return found;
    if (claimed.algorithm !== found?.algorithm) {
      fail("InvalidRequest", `the upload was not created with the checksum algorithm ${claimed.algorithm}`);
    }
    if (claimed.value !== found.value && `${claimed.value}-${parts.length}` !== found.value) {
      fail("BadDigest", `the object's ${found.algorithm} is ${found.value}, not ${quote(claimed.value)}`);
    }
    return found;
  };
}

async function listParts(call: Call): Promise<Answer> {
  const afterPartNumber = countIn(call.query, "part-number-marker") ?? 0;
  const limit = pageSizeIn(call.query, "max-parts");
  const { upload, parts, truncated } = await call.objects.uploads.listParts({
    ...uploadNameIn(call),
    afterPartNumber,
    limit,
  });
  const xml = writeXml("ListPartsResult", {
    Bucket: call.bucket,
    Key: call.key,
    ...uploadElements(upload),
    PartNumberMarker: afterPartNumber,
    NextPartNumberMarker: parts.at(-1)?.partNumber ?? afterPartNumber,
    MaxParts: limit,
    IsTruncated: truncated,
    Part: parts.map((part) => ({
      PartNumber: part.partNumber,
      LastModified: isoTime(part.modifiedAtMs),
      ETag: quotedEtag(part),
      Size: part.size,
      ...checksumElement(upload.checksumAlgorithm ? part.checksum : undefined),
    })),
  });
  return { xml };
}

async function listUploads(call: Call): Promise<Answer> {
  const page = keyPageIn(call, "max-uploads");
  const after = call.query.get("key-marker") || undefined;
  const afterId = (after && call.query.get("upload-id-marker")) || undefined;
  const listing = await call.objects.uploads.list({ ...page.request, after, afterId });
  const xml = writeXml("ListMultipartUploadsResult", {
    Bucket: call.bucket,
    KeyMarker: page.encode(after ?? ""),
    UploadIdMarker: afterId ?? "",
    NextKeyMarker: page.encode(listing.next?.after),
    NextUploadIdMarker: listing.next?.afterId,
    MaxUploads: page.request.limit,
    ...page.elements(listing),
    Upload: listing.items.map((upload) => ({
      Key: page.encode(upload.key),
      ...uploadElements(upload),
      Initiated: isoTime(upload.initiatedAtMs),
    })),
  });
  return { xml };
}

function uploadElements({ uploadId, attributes, checksumAlgorithm, checksumType }: Upload): XmlContent {
  return {
    UploadId: uploadId,
    Initiator: OWNER,
    Owner: OWNER,
    StorageClass: attributes.headers.storageClass ?? STANDARD,
    ChecksumAlgorithm: checksumAlgorithm,
    ChecksumType: checksumType,
  };
}
