import { currentObject, noSuchKey } from "../../objects/versions.js";
import { issueTicket, readQueue, readWork, ticketsIn, workIn } from "../../objects/work-queue.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import type { Transaction } from "../../storage/ledger/records.js";

const KEYS_PER_STEP = 256;

/** Queues objects whatever their state, so one whose chunks were deleted by hand gets them back. */
export function retryKeys(ledger: Ledger, keys: readonly string[]): Promise<number> {
  return ledger.transact(async (transaction) => {
    for (const key of keys) {
      const exists = (await currentObject(transaction, key)) !== undefined;
      if (!exists && !(await readWork(transaction, key))) throw noSuchKey(key);
      await issueTicket(transaction, key, "changed", { exists });
    }
    return keys.length;
  });
}

/** Queues, behind new changes, the objects that wait for their next attempt and then the failed ones. */
export async function retryAll(ledger: Ledger): Promise<number> {
  const { ticketsIssued } = (await ledger.read(readQueue))!;
  const waiting = await inSteps(ledger, async function* (transaction, after) {
    for await (const { ticket, key } of ticketsIn(transaction, "retry", after)) {
      // One that has failed again meanwhile has had its turn.
      if (Number(ticket.slice(ticket.lastIndexOf("-") + 1)) < ticketsIssued) yield [ticket, key];
    }
  });
  const failed = await inSteps(ledger, async function* (transaction, after) {
    for await (const [key] of workIn(transaction, "failed", after)) yield [key, key];
  });
  return waiting + failed;
}

async function inSteps(
  ledger: Ledger,
  find: (transaction: Transaction, after: string | undefined) => AsyncIterable<[position: string, key: string]>,
): Promise<number> {
  let after: string | undefined;
  for (let queued = 0; ;) {
    const found = await ledger.transact(async (transaction) => {
      const batch: [string, string][] = [];
      for await (const each of find(transaction, after)) if (batch.push(each) === KEYS_PER_STEP) break;
      for (const [, key] of batch)
        await issueTicket(transaction, key, "backfill", { exists: (await readWork(transaction, key))!.exists });
      return batch;
    });
    queued += found.length;
    if (found.length < KEYS_PER_STEP) return queued;
    after = found.at(-1)![0];
  }
}
