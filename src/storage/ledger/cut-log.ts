// A ledger's transactions build on each other, so none can be left out alone. To give up an entry is to go back to the
// state before it:
//
// 1. Put a blank in the next free slot. No node writes past it, and one that meets it reads the root.
// 2. Flush the state before the entry as the state at that blank.
//
// A crash in between leaves the ledger refused, with the blank as one more damaged entry.
import { NIL } from "uuid";
import { SeracError, unless } from "../../base/errors.js";
import type { LogContext } from "../log/follower.js";
import { encodeFrame } from "../log/frame.js";
import { slotKey } from "../log/log-state.js";
import { endOfLog } from "../log/survey.js";
import { compact } from "./compaction.js";
import { LedgerFollower, type LedgerKeys, logPrefixOf } from "./ledger-follower.js";

/** Gives up a slot at which the log cannot be read on, and all later ones. Returns how many entries that is. */
export async function cutLog(context: LogContext, keys: LedgerKeys, slot: number): Promise<number> {
  const prefix = logPrefixOf(keys);
  const readOn = async (): Promise<LedgerFollower> => {
    const follower = new LedgerFollower(context, keys);
    await follower.sync().catch(unless("corrupt"));
    return follower;
  };
  const stopsElsewhere = ({ appliedThrough }: LedgerFollower): SeracError =>
    new SeracError(
      "conflict",
      `the log can be read up to "${slotKey(prefix, appliedThrough + 1)}"; give up only that entry, if it is damaged`,
    );

  let follower = await readOn();
  if (follower.appliedThrough + 1 !== slot) throw stopsElsewhere(follower);
  const blank = await putBlank(context, prefix, (await endOfLog(context.store, prefix, follower.root.log)) + 1);
  // A node that has the entry in RAM may flush first. Then less is given up, or only the blank.
  for (; follower.appliedThrough < blank; follower = await readOn()) {
    const first = follower.appliedThrough + 1;
    if (first < slot) throw stopsElsewhere(follower);
    for (let each = first; each <= blank; each++) follower.apply(each, NIL, []);
    if (await compact(context, keys, follower, "newest")) return blank - first;
  }
  return 0;
}

async function putBlank({ store }: LogContext, prefix: string, from: number): Promise<number> {
  for (let slot = from; ; slot++) {
    const key = slotKey(prefix, slot);
    const { outcome } = await store.putIf(key, encodeFrame(key, { id: NIL, kind: "redacted" }), { ifAbsent: true });
    if (outcome === "written") return slot;
    if (outcome === "unknown") throw new SeracError("unknown_outcome", "the store did not confirm a write; try again");
  }
}
