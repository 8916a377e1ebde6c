// Encryption and storage classes. Serac has neither, so it takes only what AWS does unasked.
import { z } from "zod";
import { SeracError } from "../../base/errors.js";
import type { Attributes } from "../../tables/catalog/records.js";
import { refuseKms, warnOfAes256 } from "../aws-json/encryption.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { jsonObject, optional } from "../aws-json/members.js";
import { type Call, operation } from "../aws-json/operation.js";
import { checkTags } from "../aws-json/tags.js";
import { inBucket } from "./members.js";
import { bucketOrTable, holderOf } from "./resources.js";
import { BUCKET, type Route, TABLE } from "./route.js";

const encryption = z
  .object({ sseAlgorithm: z.enum(["AES256", "aws:kms"]), kmsKeyArn: optional(z.string()) })
  .transform(({ sseAlgorithm, kmsKeyArn }) => ({ sseType: sseAlgorithm, kmsKeyArn }));
const storageClass = z.object({ storageClass: z.enum(["STANDARD", "INTELLIGENT_TIERING"]) });

/** What a new bucket and a new table both take. */
export const creationMembers = {
  encryptionConfiguration: optional(encryption),
  storageClassConfiguration: optional(storageClass),
  tags: optional(jsonObject),
};

type Creation = Partial<z.output<z.ZodObject<typeof creationMembers>>>;

function checkStorage({ encryptionConfiguration, storageClassConfiguration }: Creation): void {
  refuseKms(encryptionConfiguration);
  if (storageClassConfiguration?.storageClass !== "INTELLIGENT_TIERING") return;
  refuseField("/storageClassConfiguration", "asks for INTELLIGENT_TIERING, which is not supported; use STANDARD");
}

export function attributesOf(input: Creation): Attributes {
  checkStorage(input);
  return input.tags ? { tags: Object.entries(checkTags(input.tags)) } : {};
}

async function putStorage(input: Creation & { tableBucketARN: string }, call: Call): Promise<void> {
  const bucket = holderOf(call, input);
  checkStorage(input);
  await bucket.read();
  warnOfAes256(call, input.encryptionConfiguration, bucket.label);
}

const getEncryption = operation(bucketOrTable, async (input, call) => {
  const holder = holderOf(call, input);
  await holder.read();
  throw new SeracError("not_found", `${holder.label} has no encryption: Serac does not encrypt what it stores`);
});

const getStorageClass = operation(bucketOrTable, async (input, call) => {
  await holderOf(call, input).read();
  return { storageClassConfiguration: { storageClass: "STANDARD" } };
});

const putEncryption = operation({ ...inBucket, encryptionConfiguration: encryption }, putStorage);
const putStorageClass = operation({ ...inBucket, storageClassConfiguration: storageClass }, putStorage);

export const storageRoutes: Route[] = [
  ["PUT", `${BUCKET}/encryption`, 200, putEncryption],
  ["DELETE", `${BUCKET}/encryption`, 204, operation(inBucket, putStorage)],
  ["GET", `${BUCKET}/encryption`, 200, getEncryption],
  ["GET", `${TABLE}/encryption`, 200, getEncryption],
  ["PUT", `${BUCKET}/storage-class`, 200, putStorageClass],
  ["GET", `${BUCKET}/storage-class`, 200, getStorageClass],
  ["GET", `${TABLE}/storage-class`, 200, getStorageClass],
];
