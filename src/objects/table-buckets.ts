// On a store that other engines cannot reach, each table's files lie in a hidden bucket, which the S3 API serves. No
// user's bucket can have such a name, and no name is used twice.

import { quote } from "../base/errors.js";
import { ObjectError } from "./errors.js";

/** As in the locations that Amazon S3 Tables gives. */
export const TABLE_BUCKET_SUFFIX = "--table-s3";
const TABLE_BUCKET = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}--table-s3$/;

export const tableBucketOf = (tableId: string): string => `${tableId}${TABLE_BUCKET_SUFFIX}`;
export const isTableBucket = (name: string): boolean => TABLE_BUCKET.test(name);

export function checkNotTableBucket(name: string): void {
  if (!isTableBucket(name)) return;
  throw new ObjectError(
    "InvalidRequest",
    `bucket ${quote(name)} holds a table's files and takes no settings; it comes and goes with its table`,
  );
}
