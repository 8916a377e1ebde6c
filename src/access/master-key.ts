// A signature can be checked only with the secret itself, so secrets are encrypted, where a password would be hashed.
// A sealed secret is the base64 of: nonce (12 bytes), AES-256-GCM of the secret with the key's id as its associated data, tag (16).
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { refuse } from "../base/errors.js";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const MIN_LENGTH = 32;

export class MasterKey {
  private readonly keys: readonly Buffer[];

  /** Several, with white space between them, while one replaces another: the first seals, and any opens. */
  constructor(text: string) {
    this.keys = text
      .trim()
      .split(/\s+/)
      .map((key) => {
        if (key.length < MIN_LENGTH) {
          refuse(
            `a master key must have ${MIN_LENGTH} characters or more, and no space; "openssl rand -base64 32" makes one`,
          );
        }
        return Buffer.from(hkdfSync("sha256", key, "", "serac key secrets", 32));
      });
  }

  seal(keyId: string, secret: string): string {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.keys[0]!, nonce).setAAD(Buffer.from(keyId));
    return Buffer.concat([nonce, cipher.update(secret), cipher.final(), cipher.getAuthTag()]).toString("base64");
  }

  /** Undefined if another master key sealed it. */
  open(keyId: string, sealed: string): string | undefined {
    const bytes = Buffer.from(sealed, "base64");
    for (const key of this.keys) {
      try {
        const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
        decipher.setAAD(Buffer.from(keyId)).setAuthTag(bytes.subarray(-TAG_BYTES));
        return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
      } catch {
        continue;
      }
    }
    return undefined;
  }
}
