import { quote, SeracError } from "../../base/errors.js";
import { type EmbeddingPolicy, readPolicy } from "../../objects/policy-record.js";
import { bucketOf, countersOf, currentObject, noSuchKey } from "../../objects/versions.js";
import { readQueue, readWork, ticketsIn, type Work, workIn } from "../../objects/work-queue.js";
import type { Records } from "../../storage/ledger/records.js";
import { AS_KNOWN, type BucketContext } from "./context.js";
import type { BucketStatus, ObjectStatus, ProblemsReply } from "./operations.js";
import { indexNameOf } from "./targets.js";

export async function policyOf(records: Records, bucket: string): Promise<EmbeddingPolicy> {
  await bucketOf(records, bucket);
  const { policy } = await readPolicy(records);
  if (policy) return policy;
  throw new SeracError(
    "not_found",
    `bucket ${quote(bucket)} has no embedding policy; set one, and its objects are indexed`,
  );
}

/** A deleted object is pending until its chunks are gone, and then not found. */
export async function objectStatus(records: Records, key: string): Promise<ObjectStatus> {
  const [work, queue] = await Promise.all([readWork(records, key), readQueue(records)]);
  if (work && (work.state === "pending" || work.generation === queue?.generation)) return statusOf(key, work);
  if (await currentObject(records, key)) return { key, state: "pending" };
  throw noSuchKey(key);
}

export async function bucketStatus(records: Records, rebuildProblem: string | undefined): Promise<BucketStatus> {
  const [{ serving, building }, queue, { objects }] = await Promise.all([
    readPolicy(records),
    readQueue(records),
    countersOf(records),
  ]);
  const { indexed, skipped, failed, deleting, retrying, owed } = queue!.counts;
  const pending = objects - indexed - skipped - failed + deleting;
  const counts = { pending, indexed, skipped, failed };
  const retryReason = retrying > 0 ? await firstRetryReason(records) : undefined;
  if (!building || !serving) {
    return { state: pending > 0 ? "pending" : failed > 0 ? "failed" : "indexed", ...because(retryReason), counts };
  }
  const isStuck = pending === 0 && owed > 0 && !queue!.backfill;
  const reason = isStuck
    ? `the rebuild waits for ${owed} failed ${owed === 1 ? "object" : "objects"}; retry or delete them`
    : (rebuildProblem ?? retryReason);
  const { model, chunkSize, chunkOverlap } = serving;
  const rebuild = { serving: { model, chunkSize, chunkOverlap } };
  return { state: isStuck ? "failed" : "pending", ...because(reason), counts, rebuild };
}

/** The queue knows nothing of an index that was deleted, until the next job meets that. */
export async function unlessIndexIsGone<Status extends ObjectStatus | BucketStatus>(
  { ledger, documents }: BucketContext,
  status: Status,
): Promise<Status> {
  if (status.state !== "indexed") return status;
  const { serving } = await ledger.read(readPolicy, AS_KNOWN);
  if (!serving || (await documents.exists(indexNameOf(serving)))) return status;
  const reason = `index ${quote(serving.index)} has been deleted; set the policy again to build it anew`;
  return { ...status, state: "failed", reason };
}

export async function listProblems(
  records: Records,
  state: "failed" | "skipped",
  after: string | undefined,
  limit: number,
): Promise<ProblemsReply> {
  const objects: ObjectStatus[] = [];
  for await (const [key, work] of workIn(records, state, after)) {
    if (objects.length === limit) return { objects, next: objects.at(-1)!.key };
    objects.push(statusOf(key, work));
  }
  return { objects };
}

function statusOf(key: string, { state, reason, attempts, chunks }: Work): ObjectStatus {
  return { key, state, ...because(reason), ...(attempts && { attempts }), ...(chunks && { chunks }) };
}

async function firstRetryReason(records: Records): Promise<string | undefined> {
  for await (const { key } of ticketsIn(records, "retry")) return (await readWork(records, key))?.reason;
  return undefined;
}

function because(reason: string | undefined): { reason?: string } {
  return reason === undefined ? {} : { reason };
}
