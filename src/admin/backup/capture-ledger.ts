import { allEnded } from "../../base/all-ended.js";
import { corrupt } from "../../base/errors.js";
import { type LedgerKeys, type LedgerRoot, logPrefixOf } from "../../storage/ledger/ledger-follower.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import { endOfLog } from "../../storage/log/survey.js";
import { lastRecordedSlot } from "../../storage/log/log-state.js";
import { type Capture, Overtaken } from "./capture.js";
import { captureTail } from "./capture-log.js";
import { ledgerIn } from "./copied-store.js";
import type { CopierContext } from "./copier.js";
import { type ReadRoot, readRoot } from "./roots.js";
import { runFile } from "./wanted.js";

/** A ledger at one slot, which was its last at some time during the look. */
export interface LedgerMoment {
  readonly keys: LedgerKeys;
  readonly root: ReadRoot<LedgerRoot>;
  readonly end: number;
}

async function rootOf({ source, runtime }: CopierContext, { rootKey }: LedgerKeys): Promise<ReadRoot<LedgerRoot>> {
  const root = await readRoot<LedgerRoot>(source, runtime, rootKey);
  if (!root) throw corrupt(rootKey, "is missing");
  return root;
}

export async function lookAtLedger(context: CopierContext, keys: LedgerKeys): Promise<LedgerMoment> {
  const listed = await endOfLog(context.source, logPrefixOf(keys), (await rootOf(context, keys)).value.log);
  // What the listing missed for a trim is flushed in this one.
  const root = await rootOf(context, keys);
  return { keys, root, end: Math.max(listed, lastRecordedSlot(root.value.log)) };
}

/** Comes after the slots past `after` were read. */
export async function checkUntrimmed(context: CopierContext, keys: LedgerKeys, after: number): Promise<void> {
  if ((await rootOf(context, keys)).value.log.trimmedThrough > after)
    throw new Overtaken("its log is trimmed faster than it can be read");
}

/** Gives the ledger as it lies in the copy. */
export async function captureLedger(capture: Capture, { keys, root, end }: LedgerMoment): Promise<Ledger> {
  const { log, runs } = root.value;
  const tail = async (): Promise<void> => {
    await captureTail(capture, logPrefixOf(keys), log, end);
    if (end > log.flushedThrough) await checkUntrimmed(capture.context, keys, log.flushedThrough);
  };
  await allEnded([tail(), capture.keepRoot(root), ...runs.map((run) => capture.add(runFile(run)))]);
  return ledgerIn(capture.copy, capture.context.runtime, keys);
}
