// The transactions that record how a job ended. Each does nothing if the key has changed since the job took it up.
import { changeWork, issueTicket, readQueue, readWork, type Work } from "../../objects/work-queue.js";
import type { Transaction } from "../../storage/ledger/records.js";
import type { Assignment, Outcome } from "./object-job.js";

/** `isOwed`: the failure is not the document's own, so a rebuild must not end without it. */
export async function settle(
  transaction: Transaction,
  assignment: Assignment,
  outcome: Outcome & Pick<Work, "attempts" | "isOwed">,
): Promise<void> {
  if (!(await isStillAssigned(transaction, assignment))) return;
  const { key, generation, object, record } = assignment;
  await changeWork(transaction, key, (before) =>
    object && record.policy
      ? { ...outcome, generation, exists: true, isOwed: (outcome.isOwed && before?.isOwed) || undefined }
      : undefined,
  );
}

export async function retryLater(
  transaction: Transaction,
  assignment: Assignment,
  retry: { attempts: number; reason: string; dueAtMs: number },
): Promise<void> {
  const { key, work } = assignment;
  if (await isStillAssigned(transaction, assignment))
    await issueTicket(transaction, key, "retry", { ...retry, exists: work.exists });
}

/** Work that was done under an earlier policy is queued again. */
async function isStillAssigned(transaction: Transaction, { key, work, generation }: Assignment): Promise<boolean> {
  if ((await readWork(transaction, key))?.ticket !== work.ticket) return false;
  if ((await readQueue(transaction))?.generation === generation) return true;
  await issueTicket(transaction, key, work.exists ? "changed" : "quick", { exists: work.exists });
  return false;
}
