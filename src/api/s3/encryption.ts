// One setting holds for the whole store, so a request can only agree with it.
import { quote } from "../../base/errors.js";
import { encryptionOf, encryptionProblem, NOT_ENCRYPTED } from "../encryption.js";
import { bytesOfText } from "./header-text.js";
import { type Answer, type Call, NO_CONTENT, type Operation } from "./operation.js";
import { xmlPayload } from "./payload.js";
import { fail, type ResponseHeaders } from "./s3-error.js";
import { writeXml } from "./write-xml.js";

const ALGORITHM = "x-amz-server-side-encryption";
const KMS_KEY = `${ALGORITHM}-aws-kms-key-id`;
export const ENCRYPTION_HEADERS = [ALGORITHM, KMS_KEY];
const OF_BUCKET = { on: "bucket", subresource: "encryption" } as const;

export function checkEncryptionHeaders(call: Call): void {
  const [algorithm, kmsKey] = [call.headers.get(ALGORITHM), call.headers.get(KMS_KEY)];
  if (algorithm !== undefined) check(call, ALGORITHM, algorithm, kmsKey);
  else if (kmsKey !== undefined) fail("InvalidArgument", `${KMS_KEY} needs ${ALGORITHM}: aws:kms`);
}

/** For the answer to a write. A read has none, since an object may be older than the setting. */
export function encryptionHeaders({ permit }: Call): ResponseHeaders {
  const inForce = encryptionOf(permit.engine);
  return inForce ? { [ALGORITHM]: inForce.algorithm, [KMS_KEY]: inForce.kmsKey && bytesOfText(inForce.kmsKey) } : {};
}

function check({ permit }: Call, setting: string, algorithm: string, kmsKey: string | undefined): void {
  const problem = encryptionProblem({ algorithm, kmsKey }, encryptionOf(permit.engine));
  if (problem !== undefined) fail("NotImplemented", `${setting} ${problem}`);
}

export const encryptionOperations: Operation[] = [
  {
    ...OF_BUCKET,
    name: "GetBucketEncryption",
    action: "s3:GetEncryptionConfiguration",
    method: "GET",
    run: getEncryption,
  },
  {
    ...OF_BUCKET,
    name: "PutBucketEncryption",
    action: "s3:PutEncryptionConfiguration",
    method: "PUT",
    run: putEncryption,
  },
  {
    ...OF_BUCKET,
    name: "DeleteBucketEncryption",
    action: "s3:PutEncryptionConfiguration",
    method: "DELETE",
    // As at AWS, that leaves the default.
    run: ({ objects, bucket }) => objects.buckets.get(bucket).then(() => NO_CONTENT),
  },
];

async function getEncryption({ objects, bucket, permit }: Call): Promise<Answer> {
  await objects.buckets.get(bucket);
  const inForce = encryptionOf(permit.engine);
  if (!inForce)
    fail(
      "ServerSideEncryptionConfigurationNotFoundError",
      `bucket ${quote(bucket)} has no encryption: ${NOT_ENCRYPTED}`,
    );
  const ApplyServerSideEncryptionByDefault = { SSEAlgorithm: inForce.algorithm, KMSMasterKeyID: inForce.kmsKey };
  return { xml: writeXml("ServerSideEncryptionConfiguration", { Rule: { ApplyServerSideEncryptionByDefault } }) };
}

async function putEncryption(call: Call): Promise<Answer> {
  const given = (await xmlPayload(call, "ServerSideEncryptionConfiguration")).only("Rule");
  // A bucket key changes only what KMS costs.
  const rule = (given.child("Rule") ?? given.missing("Rule")).only(
    "ApplyServerSideEncryptionByDefault",
    "BucketKeyEnabled",
  );
  const wanted = rule.child("ApplyServerSideEncryptionByDefault") ?? rule.missing("ApplyServerSideEncryptionByDefault");
  const algorithm =
    wanted.only("SSEAlgorithm", "KMSMasterKeyID").string("SSEAlgorithm") ?? wanted.missing("SSEAlgorithm");
  check(call, "the rule", algorithm, wanted.string("KMSMasterKeyID") || undefined);
  await call.objects.buckets.get(call.bucket);
  return {};
}
