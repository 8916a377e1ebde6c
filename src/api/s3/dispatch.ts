// S3 tells its operations apart by small additions to one request, so an addition that we overlooked would turn
// `PUT /bucket/key?renameObject` into an overwrite. Whatever an operation does not declare is therefore refused.
import { quote } from "../../base/errors.js";
import { accessOperations, checkExpectedOwner } from "./access.js";
import { bucketOperations } from "./buckets.js";
import { CHECKSUM_HEADERS } from "./checksums.js";
import { deleteOperations } from "./deletes.js";
import { encryptionOperations } from "./encryption.js";
import { lifecycleOperations } from "./lifecycle.js";
import { listingOperations } from "./listings.js";
import { lockOperations } from "./locks.js";
import { multipartOperations } from "./multipart.js";
import type { Operation } from "./operation.js";
import { policyOperations } from "./policies.js";
import { probeOperations } from "./probes.js";
import { readOperations } from "./reads.js";
import type { S3Request } from "./request.js";
import { fail } from "./s3-error.js";
import { taggingOperations } from "./tagging.js";
import { writeOperations } from "./writes.js";

const specificity = ({ subresource, copies }: Operation): number => (subresource ? 2 : 0) + (copies ? 1 : 0);

export const OPERATIONS: readonly Operation[] = [
  ...accessOperations,
  ...bucketOperations,
  ...deleteOperations,
  ...encryptionOperations,
  ...lifecycleOperations,
  ...listingOperations,
  ...lockOperations,
  ...multipartOperations,
  ...policyOperations,
  ...probeOperations,
  ...readOperations,
  ...taggingOperations,
  ...writeOperations,
].sort((a, b) => specificity(b) - specificity(a));

const SIGNATURE_PARAMETERS = ["AWSAccessKeyId", "Expires", "Signature"];
/** They describe the signature, the body's framing or the client, or ask for something that costs nothing to grant. */
const GENERAL_HEADERS = [
  ...["algorithm", "credential", "date", "expires", "security-token", "signature", "signedheaders"],
  ...["content-sha256", "decoded-content-length", "sdk-checksum-algorithm", "trailer"],
  ...["api-version", "te", "user-agent"],
  ...["expected-bucket-owner", "source-expected-bucket-owner", "optional-object-attributes", "request-payer"],
]
  .map((name) => `x-amz-${name}`)
  .concat(CHECKSUM_HEADERS);
/** HTTP lets a read ignore these. A write that did would destroy data. */
const WRITE_GUARDS = ["if-match", "if-none-match", "if-modified-since", "if-unmodified-since", "content-range"];

export function operationFor(request: S3Request): Operation {
  const { method, query, headers } = request;
  const target = request.key ? "object" : request.bucket ? "bucket" : "service";
  const operation = OPERATIONS.find(
    ({ subresource, copies, ...candidate }) =>
      candidate.method === method &&
      candidate.on === target &&
      (subresource === undefined || query.has(subresource)) &&
      (!copies || headers.has("x-amz-copy-source")),
  );
  const known = [...SIGNATURE_PARAMETERS, operation?.subresource, ...(operation?.parameters ?? [])];
  // S3 leaves parameters that begin with "x-" to the client, and the SDKs send `x-id`.
  const parameter = [...query.keys()].find((name) => !known.includes(name) && !name.startsWith("x-"));
  if (parameter !== undefined) {
    fail("NotImplemented", `Serac does not support ${quote(parameter)} in a ${method} of the ${target}`);
  }
  if (!operation) fail("MethodNotAllowed", `S3 has no ${method} of the ${target}`);
  const header = [...headers.keys()].find((name) => !isHonoured(name, operation));
  if (header !== undefined) {
    fail("NotImplemented", `Serac does not support the header ${quote(header)} in ${operation.name}; leave it out`);
  }
  checkExpectedOwner(request);
  return operation;
}

function isHonoured(name: string, { method, headers = [] }: Operation): boolean {
  const isWrite = method !== "GET" && method !== "HEAD";
  if (!name.startsWith("x-amz-") && !(isWrite && WRITE_GUARDS.includes(name))) return true;
  const matches = (known: string): boolean => (known.endsWith("-") ? name.startsWith(known) : name === known);
  return GENERAL_HEADERS.includes(name) || headers.some(matches);
}
