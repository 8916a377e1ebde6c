import { quote } from "../base/errors.js";
import type { Records, Transaction } from "../storage/ledger/records.js";
import { checkObjectKey, isId } from "./check-input.js";
import { releaseBodies } from "./claims.js";
import { ObjectError } from "./errors.js";
import { partKey, partsOf, uploadKey } from "./record-keys.js";
import { PARTS, type Part, UPLOADS, type Upload } from "./records.js";
import type { UploadName } from "./requests.js";

export async function namedUpload(records: Records, { key, uploadId }: UploadName): Promise<Upload> {
  checkObjectKey(key);
  const upload = isId(uploadId) && (await records.get(UPLOADS, uploadKey(key, uploadId)));
  if (upload) return upload;
  const message = `${quote(key)} has no open upload ${quote(uploadId)}; it may have been completed or aborted`;
  throw new ObjectError("NoSuchUpload", message);
}

export async function* scanParts(records: Records, uploadId: string, afterPartNumber = 0): AsyncGenerator<Part> {
  const options = { prefix: partsOf(uploadId), after: partKey(uploadId, afterPartNumber) };
  for await (const [, part] of records.scan(PARTS, options)) yield part;
}

/** Releases all parts but those that an object has taken over, and returns how many it released. */
export async function endUpload(
  txn: Transaction,
  { key, uploadId }: Upload,
  nowMs: number,
  taken: readonly Part[] = [],
): Promise<number> {
  const takenIds = new Set(taken.map(({ id }) => id));
  const unused: Part[] = [];
  for await (const part of scanParts(txn, uploadId)) {
    txn.delete(PARTS, partKey(uploadId, part.partNumber));
    if (!takenIds.has(part.id)) unused.push(part);
  }
  txn.delete(UPLOADS, uploadKey(key, uploadId));
  await releaseBodies(txn, key, unused, nowMs);
  return unused.length;
}
