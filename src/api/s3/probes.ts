// Settings that no bucket here can have. Tools read them unasked, and get what S3 says of a bucket without them.
import { quote } from "../../base/errors.js";
import type { Answer, Operation } from "./operation.js";
import { fail, type S3ErrorCode } from "./s3-error.js";
import { writeXml, type XmlContent } from "./write-xml.js";

const ABSENT: Readonly<Record<string, S3ErrorCode>> = {
  cors: "NoSuchCORSConfiguration",
  encryption: "ServerSideEncryptionConfigurationNotFoundError",
  policy: "NoSuchBucketPolicy",
  publicAccessBlock: "NoSuchPublicAccessBlockConfiguration",
  replication: "ReplicationConfigurationNotFoundError",
  website: "NoSuchWebsiteConfiguration",
};

const FIXED: Readonly<Record<string, [root: string, content: XmlContent]>> = {
  accelerate: ["AccelerateConfiguration", {}],
  logging: ["BucketLoggingStatus", {}],
  notification: ["NotificationConfiguration", {}],
  ownershipControls: ["OwnershipControls", { Rule: { ObjectOwnership: "BucketOwnerEnforced" } }],
  policyStatus: ["PolicyStatus", { IsPublic: false }],
  requestPayment: ["RequestPaymentConfiguration", { Payer: "BucketOwner" }],
};

function probe(subresource: string, answer: (bucket: string) => Answer): Operation {
  return {
    name: `GET ?${subresource}`,
    method: "GET",
    on: "bucket",
    subresource,
    run: async ({ objects, bucket }) => answer((await objects.buckets.get(bucket)).name),
  };
}

export const probeOperations: Operation[] = [
  ...Object.entries(ABSENT).map(([name, code]) =>
    probe(name, (bucket) => fail(code, `bucket ${quote(bucket)} has no ${name} setting; Serac supports none`)),
  ),
  ...Object.entries(FIXED).map(([name, [root, content]]) => probe(name, () => ({ xml: writeXml(root, content) }))),
];
