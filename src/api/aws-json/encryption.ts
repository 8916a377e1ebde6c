// Serac encrypts nothing itself, and must not let a caller believe that it does.
import { z } from "zod";
import { refuseField } from "./invalid-fields.js";
import { optional } from "./members.js";
import type { Call } from "./operation.js";

export const encryption = optional(
  z.object({ sseType: optional(z.enum(["AES256", "aws:kms"])), kmsKeyArn: optional(z.string()) }),
);

type Encryption = z.output<typeof encryption>;

const ADVICE =
  "Serac does not encrypt what it stores; turn on encryption in the disk or S3 bucket that holds the store";

export function refuseKms(given: Encryption): void {
  if (given?.sseType === "aws:kms" || given?.kmsKeyArn !== undefined) {
    refuseField("/encryptionConfiguration", `asks for aws:kms, which is not supported: ${ADVICE}`);
  }
}

/** AES256 is AWS's default, which tools send unasked, so refusing it would shut them out. */
export function warnOfAes256(call: Call, given: Encryption, resource: string): void {
  if (given === undefined) return;
  const message = `AES256 encryption of ${resource} is not in force: ${ADVICE}`;
  call.warn(message);
  call.notify(message);
}
