import { algorithmNamed, checksumElement, checksumHeaders, checksumOfCopy, checksumTypeIn } from "./checksums.js";
import { COPY_SOURCE_HEADERS, copySourceIn, WRITE_CONDITION_HEADERS, writeConditionsIn } from "./conditions.js";
import { encryptionHeaders } from "./encryption.js";
import { ATTRIBUTE_HEADERS, attributesIn, expirationHeader, quotedEtag, versionHeader } from "./object-headers.js";
import type { Answer, Call, Operation } from "./operation.js";
import { objectPayload } from "./payload.js";
import { choiceIn } from "./request.js";
import { fail } from "./s3-error.js";
import { isoTime, writeXml } from "./write-xml.js";

const HEADERS = [...ATTRIBUTE_HEADERS, ...WRITE_CONDITION_HEADERS, "x-amz-checksum-algorithm"];
const METADATA_DIRECTIVE = "x-amz-metadata-directive";
const TAGGING_DIRECTIVE = "x-amz-tagging-directive";

export const writeOperations: Operation[] = [
  {
    name: "PutObject",
    action: "s3:PutObject",
    method: "PUT",
    on: "object",
    headers: [...HEADERS, "x-amz-checksum-type"],
    run: putObject,
  },
  {
    name: "CopyObject",
    action: "s3:PutObject",
    method: "PUT",
    on: "object",
    copies: true,
    // No object has annotations, so either directive for them is met.
    headers: [
      ...HEADERS,
      ...COPY_SOURCE_HEADERS,
      METADATA_DIRECTIVE,
      TAGGING_DIRECTIVE,
      "x-amz-object-annotation-directive",
    ],
    run: copyObject,
  },
];

async function putObject(call: Call): Promise<Answer> {
  const { objects, bucket, key, headers } = call;
  if (checksumTypeIn(call) === "COMPOSITE") fail("InvalidRequest", "only a multipart upload has a COMPOSITE checksum");
  const { body, checksum } = objectPayload(call, algorithmNamed(headers.get("x-amz-checksum-algorithm")));
  const found = await objects.put({
    bucket,
    key,
    ...attributesIn(call),
    conditions: writeConditionsIn(call),
    body,
    checksum,
  });
  const { version } = found;
  return {
    headers: {
      etag: quotedEtag(version),
      ...checksumHeaders(version.checksum),
      ...versionHeader(found),
      ...expirationHeader(found),
      ...encryptionHeaders(call),
    },
  };
}

async function copyObject(call: Call): Promise<Answer> {
  const { objects, bucket, key, headers } = call;
  const replaces = (directive: string): boolean => choiceIn(headers, directive, ["COPY", "REPLACE"]) === "REPLACE";
  const algorithm = algorithmNamed(headers.get("x-amz-checksum-algorithm"));
  const copied = await objects.copy({
    bucket,
    key,
    source: copySourceIn(call),
    ...attributesIn(call),
    ...(algorithm && checksumOfCopy(algorithm)),
    replaceMetadata: replaces(METADATA_DIRECTIVE),
    replaceTags: replaces(TAGGING_DIRECTIVE),
    conditions: writeConditionsIn(call),
  });
  const { version } = copied;
  return {
    headers: {
      ...versionHeader(copied),
      ...expirationHeader(copied),
      ...encryptionHeaders(call),
      ...versionHeader(copied.source, "x-amz-copy-source-version-id"),
    },
    xml: writeXml("CopyObjectResult", {
      ETag: quotedEtag(version),
      LastModified: isoTime(version.modifiedAtMs),
      ...checksumElement(version.checksum),
      ChecksumType: version.checksum?.type,
    }),
  };
}
