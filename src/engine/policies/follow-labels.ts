// The queue brings chunks up to date in its own time, which is too late for a new label or tenant.
import { messageOf, quote, SeracError } from "../../base/errors.js";
import { readPolicy } from "../../objects/policy-record.js";
import { currentObject } from "../../objects/versions.js";
import { readQueue, readWork } from "../../objects/work-queue.js";
import { AS_KNOWN, type BucketContext } from "./context.js";
import { type Assignment, ObjectJob } from "./object-job.js";

const MAX_ATTEMPTS = 8;

/** Returns once no chunk of the key is seen by a caller who may not see its object. The queue still does the rest. */
export async function followLabels(context: BucketContext, key: string): Promise<void> {
  try {
    let done: Assignment | undefined;
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      // A later change of the key or the policy fences off the writes, so they count only if there was none.
      const pending = await pendingWork(context, key);
      if (!pending || (pending.work.ticket === done?.work.ticket && pending.generation === done?.generation)) return;
      await new ObjectJob(context, pending, new AbortController().signal).followLabels();
      done = pending;
    }
    throw new Error("the object keeps changing");
  } catch (cause) {
    throw new SeracError(
      "unknown_outcome",
      `${quote(key)} has its new tags and metadata, but its chunks may not yet (${messageOf(cause)}); send the request again`,
      { cause },
    );
  }
}

/** This node has seen the caller's write, and every change that a fence has met. */
function pendingWork({ ledger }: BucketContext, key: string): Promise<Assignment | undefined> {
  return ledger.read(async (records) => {
    const [work, queue] = await Promise.all([readWork(records, key), readQueue(records)]);
    if (work?.ticket === undefined || !queue) return undefined;
    const [record, object] = await Promise.all([readPolicy(records), currentObject(records, key)]);
    return { key, work, generation: queue.generation, record, object };
  }, AS_KNOWN);
}
