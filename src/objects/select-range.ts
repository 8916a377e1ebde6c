import { quote } from "../base/errors.js";
import type { ByteRange } from "../storage/store.js";
import { checkWhole } from "./check-input.js";
import { ObjectError } from "./errors.js";
import { MAX_PARTS } from "./limits.js";
import type { Body, ObjectVersion } from "./records.js";
import type { ReadRequest, RequestedRange } from "./requests.js";

export const sizeOf = (bodies: readonly Body[]): number => bodies.reduce((sum, { size }) => sum + size, 0);

/** Undefined for the whole object. */
export function selectRange(version: ObjectVersion, { range, partNumber }: ReadRequest): ByteRange | undefined {
  if (partNumber === undefined) return range && resolveRange(version, range);
  if (range) throw new ObjectError("InvalidRequest", "the request has both a range and a part number; give one");
  checkWhole("the part number", partNumber, 1, MAX_PARTS);
  const { key, bodies } = version;
  const part = bodies[partNumber - 1];
  if (!part) {
    throw new ObjectError("InvalidPartNumber", `${quote(key)} has no part ${partNumber}; its last is ${bodies.length}`);
  }
  return version.size === 0 ? undefined : { offset: sizeOf(bodies.slice(0, partNumber - 1)), length: part.size };
}

function resolveRange(version: ObjectVersion, range: RequestedRange): ByteRange | undefined {
  const { key, size } = version;
  const [first, last = Infinity] = "suffix" in range ? [Math.max(0, size - range.suffix)] : [range.first, range.last];
  // HTTP ignores a range that runs backwards, and the end of an empty object is all of it.
  if (last < first || (size === 0 && "suffix" in range && range.suffix > 0)) return undefined;
  if (first >= 0 && first < size) return { offset: first, length: Math.min(last + 1, size) - first };
  throw new ObjectError("InvalidRange", `the range starts at byte ${first}, and ${quote(key)} has ${size}`, version);
}
