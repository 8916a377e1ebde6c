// Settings that no bucket here can have. Tools read them unasked, and get what S3 says of a bucket without them.
import type { ActionOf } from "../../access/actions.js";
import { quote } from "../../base/errors.js";
import type { Answer, Operation } from "./operation.js";
import { fail, type S3ErrorCode } from "./s3-error.js";
import { writeXml, type XmlContent } from "./write-xml.js";

function probe(
  name: string,
  action: ActionOf<"s3">,
  subresource: string,
  answer: (bucket: string) => Answer,
): Operation {
  return {
    name,
    action,
    method: "GET",
    on: "bucket",
    subresource,
    run: async ({ objects, bucket }) => answer((await objects.buckets.get(bucket)).name),
  };
}

function absent(name: string, action: ActionOf<"s3">, subresource: string, code: S3ErrorCode): Operation {
  const message = (bucket: string): string =>
    `bucket ${quote(bucket)} has no ${subresource} setting; Serac supports none`;
  return probe(name, action, subresource, (bucket) => fail(code, message(bucket)));
}

function fixed(
  name: string,
  action: ActionOf<"s3">,
  subresource: string,
  root: string,
  content: XmlContent = {},
): Operation {
  return probe(name, action, subresource, () => ({ xml: writeXml(root, content) }));
}

const OWNERSHIP = { Rule: { ObjectOwnership: "BucketOwnerEnforced" } };

// prettier-ignore
export const probeOperations: Operation[] = [
  absent("GetBucketCors", "s3:GetBucketCORS", "cors", "NoSuchCORSConfiguration"),
  absent("GetPublicAccessBlock", "s3:GetBucketPublicAccessBlock", "publicAccessBlock", "NoSuchPublicAccessBlockConfiguration"),
  absent("GetBucketReplication", "s3:GetReplicationConfiguration", "replication", "ReplicationConfigurationNotFoundError"),
  absent("GetBucketWebsite", "s3:GetBucketWebsite", "website", "NoSuchWebsiteConfiguration"),
  fixed("GetBucketAccelerateConfiguration", "s3:GetAccelerateConfiguration", "accelerate", "AccelerateConfiguration"),
  fixed("GetBucketLogging", "s3:GetBucketLogging", "logging", "BucketLoggingStatus"),
  fixed("GetBucketNotificationConfiguration", "s3:GetBucketNotification", "notification", "NotificationConfiguration"),
  fixed("GetBucketOwnershipControls", "s3:GetBucketOwnershipControls", "ownershipControls", "OwnershipControls", OWNERSHIP),
  fixed("GetBucketPolicyStatus", "s3:GetBucketPolicyStatus", "policyStatus", "PolicyStatus", { IsPublic: false }),
  fixed("GetBucketRequestPayment", "s3:GetBucketRequestPayment", "requestPayment", "RequestPaymentConfiguration", { Payer: "BucketOwner" }),
];
