// Serac encrypts nothing itself. A request for encryption is met by the store or refused, and never just accepted.
import { quote } from "../base/errors.js";
import type { Engine } from "../engine/engine.js";
import type { Encryption } from "../storage/s3/encryption.js";

export const NOT_ENCRYPTED = "this server does not ask its store to encrypt";

/** What this node asks of the store with every write. */
export function encryptionOf(engine: Engine): Encryption | undefined {
  return engine.parts.lakehouse?.s3?.encryption;
}

/** Undefined if the store does just what is asked. The text goes on from the setting's name. */
export function encryptionProblem(
  asked: { algorithm: string; kmsKey?: string },
  inForce?: Encryption,
): string | undefined {
  const { algorithm, kmsKey } = asked;
  if (kmsKey !== undefined && algorithm !== "aws:kms")
    return `names a KMS key, which goes with aws:kms, not ${quote(algorithm)}`;
  if (algorithm === inForce?.algorithm && (kmsKey === undefined || isSameKey(kmsKey, inForce.kmsKey))) return undefined;
  const wish = `asks for ${quote(algorithm)}${kmsKey === undefined ? "" : ` with the key ${quote(kmsKey)}`}`;
  if (!inForce)
    return `${wish}, but ${NOT_ENCRYPTED}; leave the setting out, or run Serac on an S3 store with --s3-encryption`;
  const actual = algorithm === inForce.algorithm ? "another key" : inForce.algorithm;
  return `${wish}, but this server has all that it stores encrypted with ${actual}; leave the setting out to get that`;
}

/** An ARN ends in its key's id or alias. */
function isSameKey(a: string, b: string | undefined): boolean {
  const names = (arn: string, key: string): boolean => arn.endsWith(`:key/${key}`) || arn.endsWith(`:${key}`);
  return b !== undefined && (a === b || names(a, b) || names(b, a));
}
