import { scanCurrent } from "../../objects/versions.js";
import {
  changeWork,
  isOldWork,
  issueTicket,
  laneOf,
  readQueue,
  readWork,
  writeQueue,
} from "../../objects/work-queue.js";
import type { Transaction } from "../../storage/ledger/records.js";

/** Few enough that the writes which wait behind the transaction hardly notice. */
const KEYS_PER_STEP = 256;

/** Queues the next few of the objects that were there when the policy was set. */
export async function backfillStep(transaction: Transaction): Promise<void> {
  const queue = await readQueue(transaction);
  if (!queue?.backfill) return;
  const { generation } = queue;
  const keys: string[] = [];
  for await (const { key } of scanCurrent(transaction, queue.backfill)) if (keys.push(key) === KEYS_PER_STEP) break;
  for (const key of keys) {
    const work = await readWork(transaction, key);
    if (work?.generation === generation && (work.state === "indexed" || work.state === "skipped")) continue;
    if (work?.ticket && !isOldWork(laneOf(work)!))
      await changeWork(transaction, key, () => ({ ...work, generation, isOwed: true }));
    else await issueTicket(transaction, key, "backfill", { exists: true, isOwed: true });
  }
  const backfill = keys.length === KEYS_PER_STEP ? { after: keys.at(-1) } : undefined;
  writeQueue(transaction, { ...(await readQueue(transaction))!, backfill });
}
