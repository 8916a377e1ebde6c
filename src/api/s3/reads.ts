import { quote } from "../../base/errors.js";
import type { ObjectSource } from "../../engine/lakehouse/index-tables/index-objects.js";
import type { Checksum, ObjectVersion } from "../../objects/records.js";
import type { ByteRange } from "../../storage/store.js";
import { checksumElement, checksumHeaders } from "./checksums.js";
import { parseRange, readConditionsIn } from "./conditions.js";
import { bytesOfText } from "./header-text.js";
import {
  attributeHeaders,
  checkedValue,
  CONTENT_HEADERS,
  expirationHeader,
  httpTime,
  quotedEtag,
  STANDARD,
  validatorHeaders,
  versionHeader,
  versionNameIn,
} from "./object-headers.js";
import type { Answer, Call, Operation } from "./operation.js";
import { pageSizeIn } from "./paging.js";
import { choiceIn, countIn, type S3Request } from "./request.js";
import { fail, type ResponseHeaders } from "./s3-error.js";
import { writeXml, type XmlContent } from "./write-xml.js";

const READ = {
  on: "object",
  parameters: ["versionId", "partNumber", ...CONTENT_HEADERS.map((name) => `response-${name}`)],
  headers: ["x-amz-checksum-mode"],
  run: readObject,
} as const;
const ATTRIBUTES = ["ETag", "Checksum", "ObjectParts", "StorageClass", "ObjectSize"];

export const readOperations: Operation[] = [
  { ...READ, name: "GetObject", action: "s3:GetObject", method: "GET" },
  { ...READ, name: "HeadObject", action: "s3:GetObject", method: "HEAD" },
  {
    name: "GetObjectAttributes",
    action: "s3:GetObjectAttributes",
    method: "GET",
    on: "object",
    subresource: "attributes",
    parameters: ["versionId"],
    headers: ["x-amz-object-attributes", "x-amz-max-parts", "x-amz-part-number-marker"],
    run: getAttributes,
  },
];

export async function readObject(call: Call, objects: ObjectSource = call.objects): Promise<Answer> {
  const { bucket, headers } = call;
  const overrides = overridesIn(call);
  const wantsChecksum = choiceIn(headers, "x-amz-checksum-mode", ["ENABLED"]) !== undefined;
  const partNumber = countIn(call.query, "partNumber");
  const found = await objects.head({
    ...versionNameIn(call),
    conditions: readConditionsIn(call),
    range: parseRange(headers.get("range")),
    partNumber,
  });
  const { version } = found;
  const range = partNumber === undefined && !isSameAsResumed(call, version) ? undefined : found.range;
  // HTTP cannot write an empty range, which an empty part would be.
  const isPartial = range !== undefined && range.length > 0;
  return {
    status: isPartial ? 206 : 200,
    headers: {
      ...validatorHeaders(version),
      ...attributeHeaders(version),
      ...versionHeader(found),
      ...expirationHeader(found),
      ...(wantsChecksum && checksumHeaders(checksumOfRead(version, range, partNumber))),
      ...overrides,
      "accept-ranges": "bytes",
      "content-range": isPartial
        ? `bytes ${range.offset}-${range.offset + range.length - 1}/${version.size}`
        : undefined,
      "x-amz-mp-parts-count": partNumber !== undefined && version.uploadId ? version.bodies.length : undefined,
    },
    contentLength: range?.length ?? version.size,
    content: call.method === "GET" ? objects.readBody(bucket, version, range) : undefined,
  };
}

/** A browser that resumes a download must get the whole object if it has changed. */
function isSameAsResumed({ headers }: S3Request, version: ObjectVersion): boolean {
  return [undefined, quotedEtag(version), httpTime(version.modifiedAtMs)].includes(headers.get("if-range"));
}

function overridesIn({ query }: S3Request): ResponseHeaders {
  const overrides = CONTENT_HEADERS.flatMap((name) => {
    const value = query.get(`response-${name}`);
    return value === undefined ? [] : [[name, checkedValue(`response-${name}`, bytesOfText(value))]];
  });
  return Object.fromEntries(overrides);
}

/** Clients check what they receive against it, so it must be of exactly those bytes. */
function checksumOfRead(version: ObjectVersion, range?: ByteRange, partNumber?: number): Checksum | undefined {
  const whole = version.checksum;
  if (partNumber === undefined || !version.uploadId) return !range || range.length === version.size ? whole : undefined;
  const part = version.bodies[partNumber - 1]?.checksum;
  return part && { ...part, type: whole?.type ?? part.type };
}

async function getAttributes(call: Call): Promise<Answer> {
  const names = (call.headers.get("x-amz-object-attributes") ?? "").split(",").map((name) => name.trim());
  const unknown = names.find((name) => !ATTRIBUTES.includes(name));
  if (unknown !== undefined) {
    fail("InvalidArgument", `x-amz-object-attributes takes ${ATTRIBUTES.join(", ")}, not ${quote(unknown)}`);
  }
  const found = await call.objects.head({ ...versionNameIn(call), conditions: readConditionsIn(call) });
  const { version } = found;
  const { checksum } = version;
  const all: XmlContent = {
    ETag: version.etag,
    // Here alone S3 leaves the number of parts off a composite checksum.
    Checksum: checksum && {
      ...checksumElement({ ...checksum, value: checksum.value.replace(/-\d+$/, "") }),
      ChecksumType: checksum.type,
    },
    ObjectParts: version.uploadId ? partsElements(call, version) : undefined,
    StorageClass: version.headers.storageClass ?? STANDARD,
    ObjectSize: version.size,
  };
  const asked = Object.fromEntries(Object.entries(all).filter(([name]) => names.includes(name)));
  return {
    headers: { "last-modified": httpTime(version.modifiedAtMs), ...versionHeader(found) },
    xml: writeXml("GetObjectAttributesResponse", asked),
  };
}

function partsElements({ headers }: S3Request, { bodies }: ObjectVersion): XmlContent {
  const after = countIn(headers, "x-amz-part-number-marker") ?? 0;
  const limit = pageSizeIn(headers, "x-amz-max-parts");
  const page = bodies.slice(after, after + limit);
  return {
    PartsCount: bodies.length,
    PartNumberMarker: after,
    NextPartNumberMarker: after + page.length,
    MaxParts: limit,
    IsTruncated: after + page.length < bodies.length,
    Part: page.map(({ size, checksum }, i) => ({
      PartNumber: after + i + 1,
      Size: size,
      ...checksumElement(checksum),
    })),
  };
}
