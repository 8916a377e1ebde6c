// Every act that a caller can be allowed or denied, under AWS's name for it, with the right that it takes. The few
// that AWS lacks are in its services' namespaces too, so that a policy's `s3:*` leaves none of them out.
import type { Right } from "./caller.js";

type Rights = Record<string, Right>;

const ON_SERVER = {
  "serac:ReadMetrics": "read",
  "serac:ManageKeys": "admin",
  /** Other catalogs, and folders and S3 prefixes beside the store. */
  "serac:UseServerCredentials": "admin",
} as const satisfies Rights;

const ON_BUCKET = {
  "s3:ListBucket": "read",
  "s3:ListBucketVersions": "read",
  "s3:ListBucketMultipartUploads": "read",
  "s3:GetAccelerateConfiguration": "read",
  "s3:GetBucketAcl": "read",
  "s3:GetBucketCORS": "read",
  "s3:GetBucketLocation": "read",
  "s3:GetBucketLogging": "read",
  "s3:GetBucketNotification": "read",
  "s3:GetBucketObjectLockConfiguration": "read",
  "s3:GetBucketOwnershipControls": "read",
  "s3:GetBucketPolicyStatus": "read",
  "s3:GetBucketPublicAccessBlock": "read",
  "s3:GetBucketRequestPayment": "read",
  "s3:GetBucketTagging": "read",
  "s3:GetBucketVersioning": "read",
  "s3:GetBucketWebsite": "read",
  "s3:GetEmbeddingPolicy": "read",
  "s3:GetEncryptionConfiguration": "read",
  "s3:GetLifecycleConfiguration": "read",
  "s3:GetReplicationConfiguration": "read",
  "s3:RetryEmbedding": "write",
  "s3:CreateBucket": "admin",
  "s3:DeleteBucket": "admin",
  "s3:DeleteBucketPolicy": "admin",
  "s3:GetBucketPolicy": "admin",
  "s3:PutBucketAcl": "admin",
  "s3:PutBucketObjectLockConfiguration": "admin",
  "s3:PutBucketPolicy": "admin",
  "s3:PutBucketTagging": "admin",
  "s3:PutBucketVersioning": "admin",
  "s3:PutEmbeddingPolicy": "admin",
  "s3:PutEncryptionConfiguration": "admin",
  "s3:PutLifecycleConfiguration": "admin",

  "s3vectors:GetVectorBucket": "read",
  "s3vectors:GetVectorBucketLogging": "read",
  "s3vectors:ListIndexes": "read",
  "s3vectors:CreateVectorBucket": "admin",
  "s3vectors:DeleteVectorBucket": "admin",
  "s3vectors:DeleteVectorBucketPolicy": "admin",
  "s3vectors:GetVectorBucketPolicy": "admin",
  "s3vectors:PutVectorBucketDefaultIndexMode": "admin",
  "s3vectors:PutVectorBucketLogging": "admin",
  "s3vectors:PutVectorBucketPolicy": "admin",

  "s3tables:GetNamespace": "read",
  "s3tables:GetTableBucket": "read",
  "s3tables:GetTableBucketEncryption": "read",
  "s3tables:GetTableBucketMaintenanceConfiguration": "read",
  "s3tables:GetTableBucketStorageClass": "read",
  "s3tables:ListNamespaces": "read",
  "s3tables:ListTables": "read",
  "s3tables:CreateNamespace": "write",
  "s3tables:CreateTable": "write",
  "s3tables:UpdateNamespace": "write",
  "s3tables:CreateTableBucket": "admin",
  "s3tables:DeleteNamespace": "admin",
  "s3tables:DeleteTableBucket": "admin",
  "s3tables:DeleteTableBucketEncryption": "admin",
  "s3tables:DeleteTableBucketPolicy": "admin",
  "s3tables:GetTableBucketPolicy": "admin",
  "s3tables:PutTableBucketEncryption": "admin",
  "s3tables:PutTableBucketMaintenanceConfiguration": "admin",
  "s3tables:PutTableBucketPolicy": "admin",
  "s3tables:PutTableBucketStorageClass": "admin",
} as const satisfies Rights;

/** On an object, an index or a table. */
const ON_ITEM = {
  "s3:GetObject": "read",
  "s3:GetObjectAcl": "read",
  "s3:GetObjectAttributes": "read",
  "s3:GetObjectLegalHold": "read",
  "s3:GetObjectRetention": "read",
  "s3:GetObjectTagging": "read",
  "s3:GetObjectVersion": "read",
  "s3:GetObjectVersionAcl": "read",
  "s3:GetObjectVersionAttributes": "read",
  "s3:GetObjectVersionTagging": "read",
  "s3:ListMultipartUploadParts": "read",
  "s3:AbortMultipartUpload": "write",
  "s3:DeleteObject": "write",
  "s3:DeleteObjectTagging": "write",
  "s3:DeleteObjectVersion": "write",
  "s3:DeleteObjectVersionTagging": "write",
  "s3:PutObject": "write",
  "s3:PutObjectAcl": "write",
  "s3:PutObjectRetention": "write",
  "s3:PutObjectTagging": "write",
  "s3:PutObjectVersionAcl": "write",
  "s3:PutObjectVersionTagging": "write",
  "s3:BypassGovernanceRetention": "admin",
  "s3:PurgeObject": "admin",
  "s3:PutObjectLegalHold": "admin",

  "s3vectors:GetIndex": "read",
  "s3vectors:GetVectors": "read",
  "s3vectors:ListVectors": "read",
  "s3vectors:QueryVectors": "read",
  "s3vectors:DeleteVectors": "write",
  "s3vectors:MaintainIndex": "write",
  "s3vectors:PutVectors": "write",
  "s3vectors:CreateIndex": "admin",
  "s3vectors:DeleteIndex": "admin",
  "s3vectors:DeleteSnapshotTag": "admin",
  "s3vectors:PutLink": "admin",
  "s3vectors:UpdateIndexMode": "admin",
  "s3vectors:UpdateMetadataConfiguration": "admin",

  "s3tables:GetTable": "read",
  "s3tables:GetTableData": "read",
  "s3tables:GetTableEncryption": "read",
  "s3tables:GetTableMaintenanceConfiguration": "read",
  "s3tables:GetTableMaintenanceJobStatus": "read",
  "s3tables:GetTableMetadataLocation": "read",
  "s3tables:GetTableStorageClass": "read",
  "s3tables:PutTableData": "write",
  "s3tables:RenameTable": "write",
  "s3tables:UpdateTableMetadataLocation": "write",
  "s3tables:DeleteTable": "admin",
  "s3tables:DeleteTablePolicy": "admin",
  "s3tables:GetTablePolicy": "admin",
  "s3tables:MaintainTable": "admin",
  "s3tables:PutTableMaintenanceConfiguration": "admin",
  "s3tables:PutTablePolicy": "admin",
} as const satisfies Rights;

const ON_EITHER = {
  "s3vectors:ListTagsForResource": "read",
  "s3vectors:TagResource": "admin",
  "s3vectors:UntagResource": "admin",
  "s3tables:ListTagsForResource": "read",
  "s3tables:TagResource": "admin",
  "s3tables:UntagResource": "admin",
} as const satisfies Rights;

export const RIGHT_OF = { ...ON_SERVER, ...ON_BUCKET, ...ON_ITEM, ...ON_EITHER };

export type ActionName = keyof typeof RIGHT_OF;
/** One whose buckets have policies. */
export type Service = "s3" | "s3vectors" | "s3tables";
export type ActionOf<Name extends Service | "serac"> = Extract<ActionName, `${Name}:${string}`>;

// The table has these keys and no others.
export const ACTION_NAMES = Object.keys(RIGHT_OF) as ActionName[];

export function serviceOf(action: ActionName): Service | undefined {
  if (action.startsWith("s3:")) return "s3";
  if (action.startsWith("s3vectors:")) return "s3vectors";
  return action.startsWith("s3tables:") ? "s3tables" : undefined;
}

export const isOnBucket = (action: ActionName): boolean => action in ON_BUCKET || action in ON_EITHER;
export const isOnItem = (action: ActionName): boolean => action in ON_ITEM || action in ON_EITHER;

/** No policy can take these from an admin of the whole server, who must be able to mend it. */
export const POLICY_ACTIONS: ReadonlySet<ActionName> = new Set(
  ACTION_NAMES.filter((action) => /(?:Bucket|Table)Policy$/.test(action)),
);

/** All that honours security labels and tenant filters. A caller that has either may do nothing else. */
export const RESTRICTED_ACTIONS: ReadonlySet<ActionName> = new Set<ActionName>([
  ...ACTION_NAMES.filter((action) => serviceOf(action) === "s3" && RIGHT_OF[action] === "read"),
  ...(["s3:PutObject", "s3:AbortMultipartUpload", "s3:DeleteObject", "s3:DeleteObjectVersion"] as const),
  ...(["s3:PutObjectTagging", "s3:PutObjectVersionTagging"] as const),
  ...(["s3:DeleteObjectTagging", "s3:DeleteObjectVersionTagging"] as const),
  ...(["s3vectors:GetVectorBucket", "s3vectors:ListIndexes", "s3vectors:GetIndex"] as const),
  ...(["s3vectors:GetVectors", "s3vectors:ListVectors", "s3vectors:QueryVectors"] as const),
  ...(["s3vectors:PutVectors", "s3vectors:DeleteVectors"] as const),
]);
