// The buckets that tables lie in. They are not listed, and belong to the catalog: a client reaches only their files.
import { quote } from "../../base/errors.js";
import type { Engine } from "../../engine/engine.js";
import { isIndexBucket } from "../../engine/lakehouse/index-tables/index-files.js";
import { asObjects } from "../../engine/lakehouse/index-tables/index-objects.js";
import { isTableBucket } from "../../objects/table-buckets.js";
import type { Operation } from "./operation.js";
import { readObject } from "./reads.js";
import type { S3Request } from "./request.js";
import { fail } from "./s3-error.js";

const LOCKS = ["legal-hold", "retention"];

/** The operation as it applies to the request's bucket. */
export function forBucket(operation: Operation, request: S3Request, engine: Engine): Operation {
  if (isTableBucket(request.bucket)) checkChangesOnlyFiles(operation, request);
  if (!isIndexBucket(request.bucket)) return operation;
  if (operation.name === "HeadBucket") {
    return { ...operation, run: async ({ region }) => ({ headers: { "x-amz-bucket-region": region } }) };
  }
  if (operation.name !== "GetObject" && operation.name !== "HeadObject") {
    const bucket = quote(request.bucket);
    fail("AccessDenied", `bucket ${bucket} shows an index as a table, and takes only GetObject and HeadObject`);
  }
  return { ...operation, run: (call) => readObject(call, asObjects(engine.lakehouse.indexTables.files)) };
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
