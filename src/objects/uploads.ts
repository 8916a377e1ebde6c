import { createHash } from "node:crypto";
import { quote } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { checkObjectKey, checkWhole, checkedAttributes, pageSize } from "./check-input.js";
import { releaseBodies } from "./claims.js";
import { type Edit, type ObjectContext, editBucket, readBucket } from "./context.js";
import { findSource, readSource } from "./copy-source.js";
import { addObject } from "./edit-versions.js";
import { ObjectError } from "./errors.js";
import { abortTimeOf } from "./lifecycle.js";
import { MAX_PARTS, MIN_PART_BYTES } from "./limits.js";
import { listUploads } from "./listing.js";
import { partKey, uploadKey } from "./record-keys.js";
import { type ObjectVersion, PARTS, type Part, UPLOADS, type Upload } from "./records.js";
import type {
  CompleteRequest,
  CopyPartRequest,
  CreateUploadRequest,
  Found,
  ListPartsRequest,
  ListRequest,
  Listing,
  PartListing,
  PartRequest,
  UploadName,
} from "./requests.js";
import { requestPass } from "./schedule.js";
import { sizeOf } from "./select-range.js";
import { endUpload, namedUpload, scanParts } from "./upload-records.js";
import { currentObject } from "./versions.js";
import { checkBodySize, writeBody } from "./write-body.js";

/** Multipart uploads. The parts are never joined: they become the bodies of the object. */
export class Uploads {
  constructor(private readonly context: ObjectContext) {}

  async create(request: CreateUploadRequest): Promise<Upload> {
    const { runtime } = this.context;
    const { key, checksumAlgorithm, checksumType } = request;
    checkObjectKey(key);
    const initiatedAtMs = runtime.clock.now();
    const attributes = checkedAttributes(request, initiatedAtMs);
    const upload = { key, uploadId: newId(runtime), initiatedAtMs, attributes, checksumAlgorithm, checksumType };
    await editBucket(this.context, request.bucket, async ({ txn, bucket, visible }) => {
      await visible?.checkWrite({ key, ...attributes });
      txn.put(UPLOADS, uploadKey(key, upload.uploadId), upload);
      await requestPass(txn, "uploads", abortTimeOf(bucket, upload));
    });
    return upload;
  }

  get(name: UploadName): Promise<Upload> {
    return readBucket(this.context, name.bucket, (records) => namedUpload(records, name));
  }

  async putPart(request: PartRequest): Promise<Part> {
    const { key, uploadId, partNumber } = request;
    checkWhole("the part number", partNumber, 1, MAX_PARTS);
    return writeBody(this.context, request, {
      check: (records) => namedUpload(records, request),
      async commit({ txn, nowMs, visible }, { id, size, md5, checksum }) {
        await namedUpload(visible ?? txn, request);
        const replaced = await txn.get(PARTS, partKey(uploadId, partNumber));
        if (replaced) await releaseBodies(txn, key, [replaced], nowMs);
        const part = { id, size, checksum, partNumber, etag: md5, modifiedAtMs: nowMs };
        txn.put(PARTS, partKey(uploadId, partNumber), part);
        return part;
      },
    });
  }

  async copyPart(request: CopyPartRequest): Promise<{ part: Part; source: Found }> {
    const source = await findSource(this.context, request.source);
    const { key, size } = source.version;
    const { first, last } = request.range ?? { first: 0, last: size - 1 };
    if (request.range && !(first >= 0 && first <= last && last < size)) {
      throw new ObjectError("InvalidArgument", `bytes ${first} to ${last} are not among the ${size} of ${quote(key)}`);
    }
    const range = { offset: first, length: last + 1 - first };
    checkBodySize(request.key, range.length);
    const body = readSource(this.context, request, source.version, range);
    return { part: await this.putPart({ ...request, body }), source };
  }

  async listParts(request: ListPartsRequest): Promise<PartListing> {
    const { afterPartNumber = 0 } = request;
    checkWhole("the part number to start after", afterPartNumber, 0);
    const limit = pageSize(request.limit);
    return readBucket(this.context, request.bucket, async (records) => {
      const upload = await namedUpload(records, request);
      const parts: Part[] = [];
      for await (const part of scanParts(records, upload.uploadId, Math.min(afterPartNumber, MAX_PARTS))) {
        if (parts.length === limit) return { upload, parts, truncated: limit > 0 };
        parts.push(part);
      }
      return { upload, parts, truncated: false };
    });
  }

  list(request: ListRequest): Promise<Listing<Upload>> {
    return readBucket(this.context, request.bucket, (records) => listUploads(records, request));
  }

  /** Sent again, it gives the same answer for as long as its object is the current one. */
  async complete(request: CompleteRequest): Promise<Found> {
    checkPartOrder(request);
    return editBucket(this.context, request.bucket, async (edit) => ({
      bucket: edit.bucket,
      version: await completeUpload(edit, request),
    }));
  }

  abort(name: UploadName): Promise<void> {
    return editBucket(this.context, name.bucket, async ({ txn, nowMs, visible }) => {
      await endUpload(txn, await namedUpload(visible ?? txn, name), nowMs);
    });
  }
}

function checkPartOrder({ parts }: CompleteRequest): void {
  if (parts.length === 0) throw new ObjectError("InvalidRequest", "the request names no part; give at least one");
  for (const [i, { partNumber }] of parts.entries()) {
    const previous = parts[i - 1]?.partNumber ?? -Infinity;
    if (partNumber > previous) continue;
    throw new ObjectError("InvalidPartOrder", `part ${partNumber} follows part ${previous}; list them in rising order`);
  }
}

function etagOfParts(parts: CompleteRequest["parts"] | readonly Part[]): string {
  const hash = createHash("md5");
  for (const { etag } of parts) hash.update(Buffer.from(etag, "hex"));
  return `${hash.digest("hex")}-${parts.length}`;
}

async function completeUpload(edit: Edit, request: CompleteRequest): Promise<ObjectVersion> {
  const { txn, nowMs, visible = txn } = edit;
  const { key, uploadId } = request;
  checkObjectKey(key);
  const current = await currentObject(visible, key);
  if (current?.uploadId === uploadId && current.etag === etagOfParts(request.parts)) return current;

  const upload = await namedUpload(visible, request);
  const stored = new Map<number, Part>();
  for await (const part of scanParts(txn, uploadId)) stored.set(part.partNumber, part);
  const parts = chooseParts(request, stored);
  const object = {
    key,
    ...upload.attributes,
    size: sizeOf(parts),
    etag: etagOfParts(parts),
    checksum: request.checksum?.(parts, upload),
    bodies: parts.map(({ id, size, checksum }) => ({ id, size, checksum })),
    uploadId,
  };
  await endUpload(txn, upload, nowMs, parts);
  return addObject(edit, object, request.conditions);
}

function chooseParts(request: CompleteRequest, stored: ReadonlyMap<number, Part>): Part[] {
  const parts = request.parts.map(({ partNumber, etag, checksum }) => {
    const part = stored.get(partNumber);
    const invalid = (problem: string) => new ObjectError("InvalidPart", `part ${partNumber} ${problem}`);
    if (!part) throw invalid("has not been uploaded; upload it, or leave it out");
    if (etag !== part.etag) throw invalid(`has the ETag ${part.etag}, not ${quote(etag)}`);
    if (checksum !== undefined && checksum !== part.checksum?.value) {
      throw invalid(`was not uploaded with the checksum ${quote(checksum)}`);
    }
    return part;
  });
  const small = parts.slice(0, -1).find(({ size }) => size < MIN_PART_BYTES);
  if (!small) return parts;
  const message = `part ${small.partNumber} has ${small.size} bytes; each but the last needs ${MIN_PART_BYTES}`;
  throw new ObjectError("EntityTooSmall", message);
}
