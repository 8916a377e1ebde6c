// Encryption and storage classes. One of each holds for the whole store, so a request can only agree with it.
import { z } from "zod";
import { SeracError } from "../../base/errors.js";
import type { Attributes } from "../../tables/catalog/records.js";
import { checkEncryption } from "../aws-json/encryption.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { jsonObject, optional } from "../aws-json/members.js";
import { type Call, type Operation, operation } from "../aws-json/operation.js";
import { checkTags } from "../aws-json/tags.js";
import { encryptionOf, NOT_ENCRYPTED } from "../encryption.js";
import { inBucket, ofTable } from "./members.js";
import { type BucketOrTable, holderOf } from "./resources.js";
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

const ENGINES_WRITE =
  "Serac has the files that it writes encrypted; those that an engine writes to the store itself follow that engine's settings and the S3 bucket's default";

function checkStorage(call: Call, { encryptionConfiguration, storageClassConfiguration }: Creation): void {
  checkEncryption(call, encryptionConfiguration);
  if (encryptionConfiguration) call.warn(ENGINES_WRITE);
  if (storageClassConfiguration?.storageClass !== "INTELLIGENT_TIERING") return;
  refuseField("/storageClassConfiguration", "asks for INTELLIGENT_TIERING, which is not supported; use STANDARD");
}

export function attributesOf(call: Call, input: Creation): Attributes {
  checkStorage(call, input);
  return input.tags ? { tags: Object.entries(checkTags(input.tags)) } : {};
}

async function putStorage(input: Creation & { tableBucketARN: string }, call: Call): Promise<void> {
  checkStorage(call, input);
  await holderOf(call, input).read();
}

const getEncryption = (members: BucketOrTable): Operation =>
  operation(members, async (input, call) => {
    const holder = holderOf(call, input);
    await holder.read();
    const inForce = encryptionOf(call.engine);
    if (!inForce) throw new SeracError("not_found", `${holder.label} has no encryption: ${NOT_ENCRYPTED}`);
    call.warn(ENGINES_WRITE);
    return { encryptionConfiguration: { sseAlgorithm: inForce.algorithm, kmsKeyArn: inForce.kmsKey } };
  });

const getStorageClass = (members: BucketOrTable): Operation =>
  operation(members, async (input, call) => {
    await holderOf(call, input).read();
    return { storageClassConfiguration: { storageClass: "STANDARD" } };
  });

const putEncryption = operation({ ...inBucket, encryptionConfiguration: encryption }, putStorage);
const putStorageClass = operation({ ...inBucket, storageClassConfiguration: storageClass }, putStorage);

export const storageRoutes: Route[] = [
  ["PutTableBucketEncryption", "PUT", `${BUCKET}/encryption`, 200, putEncryption],
  ["DeleteTableBucketEncryption", "DELETE", `${BUCKET}/encryption`, 204, operation(inBucket, putStorage)],
  ["GetTableBucketEncryption", "GET", `${BUCKET}/encryption`, 200, getEncryption(inBucket)],
  ["GetTableEncryption", "GET", `${TABLE}/encryption`, 200, getEncryption(ofTable)],
  ["PutTableBucketStorageClass", "PUT", `${BUCKET}/storage-class`, 200, putStorageClass],
  ["GetTableBucketStorageClass", "GET", `${BUCKET}/storage-class`, 200, getStorageClass(inBucket)],
  ["GetTableStorageClass", "GET", `${TABLE}/storage-class`, 200, getStorageClass(ofTable)],
];
