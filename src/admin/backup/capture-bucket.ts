import { hasCode } from "../../base/errors.js";
import { PURGES } from "../../engine/policies/purge.js";
import { bodyKey, bodyName } from "../../objects/layout.js";
import { POLICY, readPolicy } from "../../objects/policy-record.js";
import { partsOf } from "../../objects/record-keys.js";
import { type Body, CURRENT, HISTORY, PARTS, UPLOADS } from "../../objects/records.js";
import { WORK } from "../../objects/work-queue.js";
import { logPrefixOf } from "../../storage/ledger/ledger-follower.js";
import { parseLines } from "../../storage/ledger/lines.js";
import type { Records } from "../../storage/ledger/records.js";
import { decodeFrame } from "../../storage/log/frame.js";
import { indexKey } from "../../vectors/layout.js";
import { type Capture, Overtaken } from "./capture.js";
import { captureLedger, checkUntrimmed, type LedgerMoment } from "./capture-ledger.js";
import { readSlots } from "./capture-log.js";
import type { CopierContext, Wanted } from "./copier.js";
import { bodyFile } from "./wanted.js";

/** The keys of the roots of the indexes that may hold the bucket's chunks. */
export async function indexesFedBy(records: Records): Promise<string[]> {
  const { serving = [], former, abandoned } = await readPolicy(records);
  return former.concat(serving, abandoned).map(({ vectorBucket, index }) => indexKey(vectorBucket, index));
}

/** Gives the indexes that it feeds at that moment. */
export async function captureBucket(capture: Capture, bucket: string, moment: LedgerMoment): Promise<string[]> {
  const ledger = await captureLedger(capture, moment);
  return ledger.read(async (records) => {
    await capture.addAll(bodiesOf(bucket, records));
    return indexesFedBy(records);
  });
}

async function* bodiesOf(bucket: string, records: Records): AsyncGenerator<Wanted> {
  const wanted = (key: string, body: Body): Wanted => bodyFile(bodyKey(bucket, bodyName(key, body.id)), body);
  for (const versions of [records.scan(CURRENT), records.scan(HISTORY)]) {
    for await (const [, version] of versions) {
      if (!version.deleteMarker)
        for (const body of version.bodies.concat(version.kept ?? [])) yield wanted(version.key, body);
    }
  }
  for await (const [, { key, uploadId }] of records.scan(UPLOADS))
    for await (const [, part] of records.scan(PARTS, { prefix: partsOf(uploadId) })) yield wanted(key, part);
}

/**
 * The keys whose work moved on between two moments. An index that was looked at in between agrees with the later moment
 * on every other key, unless the policy changed or a purge took a step.
 */
export async function keysWorkedOn(context: CopierContext, from: LedgerMoment, to: LedgerMoment): Promise<string[]> {
  if (to.end <= from.end) return [];
  const keys = new Set<string>();
  const upset = (): Overtaken => new Overtaken("its policy keeps changing, or purges follow each other with no pause");
  await readSlots(context.source, logPrefixOf(to.keys), [from.end, to.end], (key, bytes) => {
    const { kind, payload } = decodeFrame(key, bytes);
    if (kind === "redacted") throw upset();
    for (const [name] of parseLines(payload)) {
      if (name.startsWith(POLICY.prefix) || name.startsWith(PURGES.prefix)) throw upset();
      if (name.startsWith(WORK.prefix)) keys.add(name.slice(WORK.prefix.length));
    }
  }).catch(async (error: unknown) => {
    if (hasCode(error, "corrupt")) await checkUntrimmed(context, to.keys, from.end);
    throw error;
  });
  await checkUntrimmed(context, to.keys, from.end);
  return [...keys];
}
