import { KIB } from "../../base/bytes.js";
import { quote, refuse } from "../../base/errors.js";

const MAX_NAME_LENGTH = 255;
const MAX_NAMESPACE_DEPTH = 16;
const MAX_RECORD_BYTES = 256 * KIB;
const BUCKET_NAME = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;
const UNFIT_CHARACTER = /[\p{Cc}\p{Cs}]/u;

export function checkBucketName(name: string): void {
  if (BUCKET_NAME.test(name) && !name.includes("..")) return;
  refuse(
    `${quote(name)} cannot name a table bucket; use 3 to 63 lowercase letters, digits, hyphens and single dots, with a letter or digit at each end`,
  );
}

export function checkPart(what: string, name: string): void {
  if (name === "") refuse(`the name of a ${what} is empty`);
  if (name.length > MAX_NAME_LENGTH) refuse(`${what} name ${quote(name)} is over ${MAX_NAME_LENGTH} characters long`);
  checkCharacters(`${what} name`, name);
}

export function checkCharacters(what: string, text: string): void {
  if (UNFIT_CHARACTER.test(text)) refuse(`${what} ${quote(text)} holds a control character or half a surrogate pair`);
}

export function checkNamespace(levels: readonly string[]): void {
  if (levels.length === 0 || levels.length > MAX_NAMESPACE_DEPTH) {
    refuse(`a namespace has 1 to ${MAX_NAMESPACE_DEPTH} levels, not ${levels.length}`);
  }
  for (const level of levels) checkPart("namespace", level);
}

/** Every node holds the catalog's recent records in RAM. */
export function checkSize<Value>(what: string, value: Value): Value {
  const bytes = Buffer.byteLength(JSON.stringify(value));
  if (bytes > MAX_RECORD_BYTES) refuse(`${what} take ${bytes} bytes; the limit is ${MAX_RECORD_BYTES}`);
  return value;
}
