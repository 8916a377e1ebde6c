// The buckets that tables lie in. They are not listed, and belong to the catalog: a client reaches only their files.
import { createHash } from "node:crypto";
import { MIB } from "../../base/bytes.js";
import { quote } from "../../base/errors.js";
import { isIndexBucket } from "../../engine/lakehouse/index-tables/index-files.js";
import { checkReadConditions } from "../../objects/conditions.js";
import { NULL_VERSION, type ObjectVersion } from "../../objects/records.js";
import { selectRange } from "../../objects/select-range.js";
import { isTableBucket } from "../../objects/table-buckets.js";
import { noSuchKey } from "../../objects/versions.js";
import type { FileSystem } from "../../tables/files/file-system.js";
import type { Operation } from "./operation.js";
import { type ObjectSource, readObject } from "./reads.js";
import type { S3Request } from "./request.js";
import { fail } from "./s3-error.js";

const PIECE_BYTES = 2 * MIB;
const LOCKS = ["legal-hold", "retention"];

/** The operation as it applies to the request's bucket. */
export function forBucket(operation: Operation, request: S3Request, indexFiles: FileSystem): Operation {
  if (isTableBucket(request.bucket)) checkChangesOnlyFiles(operation, request);
  if (!isIndexBucket(request.bucket)) return operation;
  if (operation.name === "HeadBucket") {
    return { ...operation, run: async ({ region }) => ({ headers: { "x-amz-bucket-region": region } }) };
  }
  if (operation.name !== "GetObject" && operation.name !== "HeadObject") {
    const bucket = quote(request.bucket);
    fail("AccessDenied", `bucket ${bucket} shows an index as a table, and takes only GetObject and HeadObject`);
  }
  return { ...operation, run: (call) => readObject(call, asObjects(indexFiles)) };
}

/** A lock or a kept version would stop the table's maintenance, and a lifecycle rule would delete its rows. */
function checkChangesOnlyFiles({ name, method, on, subresource = "" }: Operation, request: S3Request): void {
  if (method === "GET" || method === "HEAD") return;
  const locks =
    LOCKS.includes(subresource) || [...request.headers.keys()].some((h) => h.startsWith("x-amz-object-lock-"));
  if (!locks && (on === "object" || name === "DeleteObjects")) return;
  fail(
    "AccessDenied",
    `bucket ${quote(request.bucket)} holds a table's files, and takes no ${locks ? "locks" : name}; it comes and goes with its table`,
  );
}

function asObjects(files: FileSystem): ObjectSource {
  return {
    async head(request) {
      const { bucket, key, versionId = NULL_VERSION } = request;
      const path = `s3://${bucket}/${key}`;
      const file = versionId === NULL_VERSION ? await files.stat(path) : undefined;
      if (!file) throw noSuchKey(key);
      const { sizeBytes: size, modifiedAtMs = 0 } = file;
      // A file never changes. Clients take an ETag with a count of parts for no checksum.
      const etag = `${createHash("md5").update(`${size} ${path}`).digest("hex")}-1`;
      const attributes = { headers: {}, metadata: [], tags: [] };
      const bodies = [{ id: etag, size }];
      const version: ObjectVersion = { key, id: etag, versionId, modifiedAtMs, size, etag, bodies, ...attributes };
      checkReadConditions(version, request.conditions);
      return {
        bucket: { name: bucket, id: bucket, createdAtMs: 0, versioning: "unversioned", tags: [], lifecycle: [] },
        version,
        range: selectRange(version, request),
      };
    },
    async *readBody(bucket, { key, size }, range = { offset: 0, length: size }) {
      const end = range.offset + range.length;
      for (let offset = range.offset; offset < end; offset += PIECE_BYTES) {
        yield await files.read(`s3://${bucket}/${key}`, { offset, length: Math.min(PIECE_BYTES, end - offset) });
      }
    },
  };
}
