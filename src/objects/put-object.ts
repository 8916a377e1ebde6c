import { quote } from "../base/errors.js";
import { checkObjectKey, checkedAttributes } from "./check-input.js";
import type { ObjectContext } from "./context.js";
import { findSource, readSource } from "./copy-source.js";
import { addObject, checkWritable } from "./edit-versions.js";
import { ObjectError } from "./errors.js";
import type { CopyRequest, CopyResult, Found, PutRequest } from "./requests.js";
import { checkBodySize, writeBody } from "./write-body.js";

export async function putObject(context: ObjectContext, request: PutRequest): Promise<Found> {
  const { clock } = context.runtime;
  const { key, conditions } = request;
  checkObjectKey(key);
  const attributes = checkedAttributes(request, clock.now());
  context.sight?.checkWritten(request.bucket, { key, ...attributes });
  return writeBody(context, request, {
    check: (records, bucket) => checkWritable(records, bucket, request, clock.now()),
    async commit(edit, { id, size, md5, checksum }) {
      const object = { key, ...attributes, size, etag: md5, checksum, bodies: [{ id, size }] };
      return { bucket: edit.bucket, version: await addObject(edit, object, conditions) };
    },
  });
}

export async function copyObject(context: ObjectContext, request: CopyRequest): Promise<CopyResult> {
  const source = await findSource(context, request.source);
  const { version } = source;
  const { bucket, key, replaceMetadata, replaceTags } = request;
  const storageClass = request.headers?.storageClass;
  const isOntoItself = bucket === source.bucket.name && key === version.key && request.source.versionId === undefined;
  if (isOntoItself && !replaceMetadata && !replaceTags && storageClass === undefined && !request.checksum) {
    throw new ObjectError(
      "InvalidRequest",
      `a copy of ${quote(key)} onto itself changes nothing; replace its metadata`,
    );
  }
  checkBodySize(key, version.size);
  const copy = await putObject(context, {
    ...request,
    headers: replaceMetadata ? request.headers : { ...version.headers, storageClass },
    metadata: replaceMetadata ? request.metadata : version.metadata,
    tags: replaceTags ? request.tags : version.tags,
    body: readSource(context, request, version),
    checksum: request.checksum ?? (() => (version.checksum?.type === "FULL_OBJECT" ? version.checksum : undefined)),
  });
  return { ...copy, source };
}
