import { quote } from "../base/errors.js";
import { ObjectError } from "./errors.js";
import type { ObjectVersion, Version } from "./records.js";
import type { DeleteTarget, ReadConditions, WriteConditions } from "./requests.js";
import { noSuchKey } from "./versions.js";

/** HTTP dates have whole seconds. */
const secondOf = (ms: number): number => Math.floor(ms / 1000);

const matches = (etags: readonly string[], { etag }: ObjectVersion): boolean =>
  etags.includes("*") || etags.includes(etag);

function failed(condition: string, version: Version): ObjectError {
  const state = version.deleteMarker ? "is deleted" : `has the ETag ${version.etag}`;
  return new ObjectError("PreconditionFailed", `${condition} does not hold for ${quote(version.key)}, which ${state}`);
}

/** As in HTTP, a condition on the ETag takes the place of the matching one on the date. */
export function checkReadConditions(version: ObjectVersion, conditions: ReadConditions = {}): void {
  const { ifMatch, ifNoneMatch, ifModifiedSinceMs = -Infinity, ifUnmodifiedSinceMs = Infinity } = conditions;
  const modified = secondOf(version.modifiedAtMs);
  if (ifMatch ? !matches(ifMatch, version) : modified > secondOf(ifUnmodifiedSinceMs)) {
    throw failed(ifMatch ? "If-Match" : "If-Unmodified-Since", version);
  }
  if (ifNoneMatch ? matches(ifNoneMatch, version) : modified <= secondOf(ifModifiedSinceMs)) {
    throw new ObjectError("NotModified", `${quote(version.key)} has not been modified`, version);
  }
}

export function checkWriteConditions(
  key: string,
  current: ObjectVersion | undefined,
  { ifMatch, ifNoneMatch }: WriteConditions = {},
): void {
  if (!current) {
    if (ifMatch) throw noSuchKey(key);
    return;
  }
  if (ifMatch && !matches(ifMatch, current)) throw failed("If-Match", current);
  if (ifNoneMatch && matches(ifNoneMatch, current)) throw failed("If-None-Match", current);
}

/** They apply to the latest version, whichever version is to be deleted. */
export function checkDeleteConditions(latest: Version | undefined, target: DeleteTarget): void {
  const { key, ifMatch, ifSize, ifModifiedAtMs } = target;
  if (!latest || latest.deleteMarker) {
    if (ifMatch) throw latest ? failed("If-Match", latest) : noSuchKey(key);
    return;
  }
  checkWriteConditions(key, latest, { ifMatch });
  if (ifSize !== undefined && ifSize !== latest.size) throw failed("the condition on the size", latest);
  if (ifModifiedAtMs !== undefined && secondOf(ifModifiedAtMs) !== secondOf(latest.modifiedAtMs)) {
    throw failed("the condition on the time of modification", latest);
  }
}
