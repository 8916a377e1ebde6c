import { quote } from "../base/errors.js";
import { idsIn } from "../base/ids.js";
import { ObjectError } from "./errors.js";
import {
  MAX_HEADER_BYTES,
  MAX_KEY_BYTES,
  MAX_METADATA_BYTES,
  MAX_OBJECT_TAGS,
  MAX_PAGE,
  MAX_TAG_NAME_LENGTH,
  MAX_TAG_VALUE_LENGTH,
} from "./limits.js";
import { checkRetention } from "./locks.js";
import { type Attributes, NULL_VERSION, type Pairs } from "./records.js";

const BUCKET_NAME = /^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$/;
const IP_ADDRESS = /^\d+\.\d+\.\d+\.\d+$/;
/** AWS's SDKs send requests for some of these names elsewhere. */
const RESERVED_NAME = /^(?:xn--|sthree-)|(?:-s3alias|--ol-s3|\.mrap|--x-s3|--table-s3)$/;
const HALF_A_PAIR = /\p{Cs}/u;
const UNFIT_FOR_TAGS = /[\p{Cc}\p{Cs}]/u;

/** Why no bucket can have this name, or undefined if one can. */
export function bucketNameProblem(name: string): string | undefined {
  if (!BUCKET_NAME.test(name) || name.includes("..")) {
    return "use 3 to 63 lowercase letters, digits, hyphens and single dots, with a letter or digit at each end";
  }
  if (IP_ADDRESS.test(name)) return "it must not look like an IP address";
  return RESERVED_NAME.test(name) ? "S3 reserves its beginning or its ending" : undefined;
}

export function checkUnicode(what: string, text: string): void {
  if (HALF_A_PAIR.test(text)) {
    throw new ObjectError("InvalidArgument", `${what} ${quote(text)} holds half a surrogate pair; send valid Unicode`);
  }
}

export function checkObjectKey(key: string): void {
  if (key === "") throw new ObjectError("InvalidArgument", "the key is empty; give at least one character");
  checkUnicode("key", key);
  const bytes = Buffer.byteLength(key);
  if (bytes > MAX_KEY_BYTES) {
    throw new ObjectError("KeyTooLongError", `key ${quote(key)} has ${bytes} bytes; shorten it to ${MAX_KEY_BYTES}`);
  }
}

export const isId = (text: string): boolean => idsIn(text)[0] === text;

export function checkVersionId(versionId: string): void {
  if (versionId === NULL_VERSION || isId(versionId)) return;
  throw new ObjectError("InvalidArgument", `${quote(versionId)} is no version id; take one from a listing of versions`);
}

export function checkWhole(what: string, value: number, least: number, most = Number.MAX_SAFE_INTEGER): void {
  if (Number.isInteger(value) && value >= least && value <= most) return;
  const bounds = most === Number.MAX_SAFE_INTEGER ? `from ${least}` : `from ${least} to ${most}`;
  throw new ObjectError("InvalidArgument", `${what} is ${value}; give a whole number ${bounds}`);
}

export function pageSize(limit = MAX_PAGE): number {
  checkWhole("the listing's limit", limit, 0);
  return Math.min(limit, MAX_PAGE);
}

export function checkTags(tags: Pairs, most = MAX_OBJECT_TAGS): void {
  if (tags.length > most) throw new ObjectError("InvalidTag", `there are ${tags.length} tags; give at most ${most}`);
  const seen = new Set<string>();
  for (const [name, value] of tags) {
    const problem = seen.has(name) ? "is given twice; give it once" : tagProblem(name, value);
    if (problem) throw new ObjectError("InvalidTag", `tag ${quote(name)} ${problem}`);
    seen.add(name);
  }
}

function tagProblem(name: string, value: string): string | undefined {
  if (name === "" || name.length > MAX_TAG_NAME_LENGTH) return `needs a name of 1 to ${MAX_TAG_NAME_LENGTH} characters`;
  if (value.length > MAX_TAG_VALUE_LENGTH) {
    return `has a value of ${value.length} characters; shorten it to ${MAX_TAG_VALUE_LENGTH}`;
  }
  if (name.startsWith("aws:")) return `begins with "aws:", which is reserved; rename it`;
  if (UNFIT_FOR_TAGS.test(`${name} ${value}`)) return "holds a control character or half a surrogate pair; remove it";
  return undefined;
}

/** Picks the attributes out of a request, and refuses bad ones. */
export function checkedAttributes(request: Partial<Attributes>, nowMs: number): Attributes {
  const { headers = {}, metadata = [], tags = [], legalHold, retention } = request;
  checkSize("the user metadata", metadata.flat(), MAX_METADATA_BYTES);
  checkSize("the text of the content headers", Object.values(headers), MAX_HEADER_BYTES);
  checkTags(tags);
  if (retention) checkRetention(retention, nowMs);
  return { headers, metadata, tags, legalHold, retention };
}

function checkSize(what: string, texts: readonly (string | undefined)[], mostBytes: number): void {
  const bytes = Buffer.byteLength(texts.join(""));
  if (bytes <= mostBytes) return;
  throw new ObjectError("MetadataTooLarge", `${what} has ${bytes} bytes; shorten it to ${mostBytes}`);
}
