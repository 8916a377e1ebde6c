// A key is an id and a secret. A token adds a session token, which holds its claims and is useless without the secret,
// since every presigned URL shows it. The bearer string holds them all:
//
//   serac_<id>_<secret>[_<session token>]
import { randomInt, timingSafeEqual } from "node:crypto";

export interface Credentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

const ID_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";
const SECRET_ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
const ID_PREFIXES = { key: "SK", token: "ST" };
/** Ids and secrets are as long as AWS's, which some tools insist on. */
const ID_RANDOM_LENGTH = 18;
export const SECRET_LENGTH = 40;
const BEARER = /^serac_(S[KT][A-Z2-7]{18})_([A-Za-z0-9]{40})(?:_([\w.-]+))?$/;

/** Never from the injected `Random`, which a seed can replay. */
function randomText(alphabet: string, length: number): string {
  return Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("");
}

export const newAccessId = (kind: keyof typeof ID_PREFIXES): string =>
  ID_PREFIXES[kind] + randomText(ID_ALPHABET, ID_RANDOM_LENGTH);
export const newSecret = (): string => randomText(SECRET_ALPHABET, SECRET_LENGTH);

export const isKeyId = (text: string): boolean => /^SK[A-Z2-7]{18}$/.test(text);
export const isTokenId = (text: string): boolean => /^ST[A-Z2-7]{18}$/.test(text);

export function bearerOf({ accessKeyId, secretAccessKey, sessionToken }: Credentials): string {
  return `serac_${accessKeyId}_${secretAccessKey}${sessionToken === undefined ? "" : `_${sessionToken}`}`;
}

export function parseBearer(text: string): Credentials | undefined {
  const [, accessKeyId, secretAccessKey, sessionToken] = BEARER.exec(text) ?? [];
  return accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined;
}

/** Its time tells only the length, which is no secret. */
export function isSameSecret(given: string, known: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(known)];
  return a.length === b.length && timingSafeEqual(a, b);
}
