import pLimit from "p-limit";
import type { Runtime } from "../../base/runtime.js";
import { type LedgerKeys, type LedgerRoot, logPrefixOf } from "../../storage/ledger/ledger-follower.js";
import { Runs } from "../../storage/ledger/run.js";
import { decodeUnflushedFrame } from "../../storage/log/frame.js";
import { type LogState, slotKey } from "../../storage/log/log-state.js";
import { endOfLog } from "../../storage/log/survey.js";
import { RootPointer } from "../../storage/root-pointer.js";
import type { Finding } from "./findings.js";
import { type Inspection, PARALLEL_CHECKS, type Pass } from "./inspection.js";

/** The entries past the watermark. Nothing needs the others. */
export async function checkLog(pass: Pass, prefix: string, log: LogState): Promise<void> {
  const { inspection } = pass;
  const last = await endOfLog(inspection.store, prefix, log);
  const keys = Array.from({ length: last - log.flushedThrough }, (_, i) => slotKey(prefix, log.flushedThrough + 1 + i));
  await pLimit(PARALLEL_CHECKS).map(keys, (key) =>
    pass.check(key, "log entry", async () => decodeUnflushedFrame(key, await inspection.read(key))),
  );
}

/** A ledger's root, log and runs. */
export function checkLedger(
  inspection: Inspection,
  runtime: Runtime,
  subject: string,
  keys: LedgerKeys,
): Promise<Finding[]> {
  const { store } = inspection;
  const pointer = new RootPointer<LedgerRoot>(store, runtime, keys.rootKey);
  return inspection.inspect(subject, async (pass) => {
    const root = (await pass.open(pointer.key, "ledger root", () => pointer.read()))?.value;
    if (!root) return;
    await checkLog(pass, logPrefixOf(keys), root.log);
    for (const run of root.runs) {
      await pass.check(run.key, "run", async () => {
        await inspection.checkSize(run.key, run.size);
        if (inspection.quick) return;
        await new Runs(store).check(run);
        inspection.count(0, run.size);
      });
    }
  });
}
