import type { ByteRange } from "../storage/store.js";
import { checkReadConditions } from "./conditions.js";
import { type ObjectContext, readBucket } from "./context.js";
import { ObjectError, hasKind } from "./errors.js";
import { readBodies } from "./read-bodies.js";
import type { ObjectVersion } from "./records.js";
import type { CopySource, Copying, Found } from "./requests.js";
import { namedObject } from "./versions.js";

export async function findSource(context: ObjectContext, source: CopySource): Promise<Found> {
  try {
    return await readBucket(context, source.bucket, async (records, bucket) => {
      const version = await namedObject(records, source);
      checkReadConditions(version, source.conditions);
      return { bucket, version };
    });
  } catch (error) {
    // A copy is no GET, so S3 has other names for these.
    if (hasKind(error, "NotModified")) throw new ObjectError("PreconditionFailed", error.message);
    if (hasKind(error, "MethodNotAllowed")) throw new ObjectError("InvalidRequest", error.message);
    throw error;
  }
}

export async function* readSource(
  context: ObjectContext,
  { source, observe }: Copying,
  version: ObjectVersion,
  range?: ByteRange,
): AsyncGenerator<Uint8Array> {
  for await (const chunk of readBodies(context, source, version.bodies, range)) {
    observe?.(chunk);
    yield chunk;
  }
}
