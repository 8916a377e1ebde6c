import type { PutObjectCommandInput } from "@aws-sdk/client-s3";
import { messageOf, SeracError } from "../../base/errors.js";
import type { S3Connection } from "./connection.js";
import { explain } from "./failures.js";

export const ENCRYPTION_ALGORITHMS = ["AES256", "aws:kms"] as const;

/** The server-side encryption that is asked for with every write. */
export interface Encryption {
  readonly algorithm: (typeof ENCRYPTION_ALGORITHMS)[number];
  /** With "aws:kms": a key's id, alias or ARN. By default the server chooses. */
  readonly kmsKey?: string;
}

export type EncryptionMembers = Pick<PutObjectCommandInput, "ServerSideEncryption" | "SSEKMSKeyId">;

/** For PutObject and CreateMultipartUpload. A part is encrypted as its upload is. */
export function encryptionMembersOf(encryption: Encryption | undefined): EncryptionMembers {
  return { ServerSideEncryption: encryption?.algorithm, SSEKMSKeyId: encryption?.kmsKey };
}

/** Some servers take the headers and ignore them. One that encrypts says so in its answer. */
export async function proveEncryption(
  connection: S3Connection,
  address: { readonly Bucket: string; readonly Key: string },
  members: EncryptionMembers,
): Promise<void> {
  const what = `have s3://${address.Bucket} encrypt with ${members.ServerSideEncryption}`;
  const reply = await connection.send(({ s3, options }) =>
    s3.putObject({ ...address, ...members, Body: "proof" }, options),
  );
  if (!reply.ok && reply.failure.verdict !== "rejected") throw explain(what, reply.failure);
  if (reply.ok) await connection.send(({ s3, options }) => s3.deleteObject(address, options));
  if (reply.ok && reply.value.ServerSideEncryption === members.ServerSideEncryption) return;
  const problem = reply.ok
    ? "the server did not say that it had"
    : `the server refused (${messageOf(reply.failure.cause)})`;
  throw new SeracError(
    "unsupported",
    `cannot ${what}: ${problem}; set that up in the server, or do not ask for that encryption`,
  );
}
