import { hasCode, messageOf } from "../../base/errors.js";
import { checkBucketName } from "../../tables/catalog/check-names.js";
import { bucketInArn } from "../s3-tables/arns.js";
import { RestError } from "./errors.js";

/** For a client that names none. */
export const DEFAULT_WAREHOUSE = "default";

/** A warehouse is a bucket's name, or a table bucket's ARN. */
export function bucketOfWarehouse(warehouse: string): string {
  const bucket = bucketInArn(warehouse) ?? warehouse;
  try {
    checkBucketName(bucket);
  } catch (error) {
    if (!hasCode(error, "invalid")) throw error;
    throw new RestError(404, "NoSuchWarehouseException", `a warehouse is a bucket's name or ARN: ${messageOf(error)}`);
  }
  return bucket;
}
