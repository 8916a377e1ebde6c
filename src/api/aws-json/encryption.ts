import { z } from "zod";
import { encryptionOf, encryptionProblem } from "../encryption.js";
import { refuseField } from "./invalid-fields.js";
import { optional } from "./members.js";
import type { Call } from "./operation.js";

export const encryption = optional(
  z.object({ sseType: optional(z.enum(["AES256", "aws:kms"])), kmsKeyArn: optional(z.string()) }),
);

export function checkEncryption({ engine }: Call, given: z.output<typeof encryption>): void {
  if (given === undefined) return;
  // As at AWS, a configuration that names no type asks for AES256.
  const problem = encryptionProblem(
    { algorithm: given.sseType ?? "AES256", kmsKey: given.kmsKeyArn },
    encryptionOf(engine),
  );
  if (problem !== undefined) refuseField("/encryptionConfiguration", problem);
}

/** As S3 Vectors reports it. */
export function encryptionConfigurationOf({ engine }: Call): z.output<typeof encryption> {
  const inForce = encryptionOf(engine);
  return inForce && { sseType: inForce.algorithm, kmsKeyArn: inForce.kmsKey };
}
