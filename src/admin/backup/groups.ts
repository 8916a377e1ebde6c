import { allEnded } from "../../base/all-ended.js";
import { quote } from "../../base/errors.js";
import { formatTableSource } from "../../engine/lakehouse/sources/table-source.js";
import { ledgerKeysOf } from "../../objects/layout.js";
import { INDEXES_PREFIX, ROOT_SUFFIX } from "../../vectors/layout.js";
import { type Capture, type Captured, inRounds } from "./capture.js";
import { captureBucket, keysWorkedOn } from "./capture-bucket.js";
import { captureIndex, type IndexMoment, lookAtIndex } from "./capture-index.js";
import { type LedgerMoment, lookAtLedger } from "./capture-ledger.js";
import type { Copier } from "./copier.js";
import { inLanes } from "./in-lanes.js";
import type { Manifest, OutsideTable } from "./manifest.js";

/** Buckets of objects and the indexes that they feed, which are captured together. Most groups have one member. */
export interface Group {
  readonly buckets: readonly string[];
  /** The keys of their roots. */
  readonly indexes: readonly string[];
}

export interface GroupFacts {
  /** The indexes that each bucket feeds. */
  readonly feeds: ReadonlyMap<string, readonly string[]>;
  readonly liveIndexes: readonly string[];
  readonly requeued: Manifest["requeued"];
  readonly notCopied: readonly OutsideTable[];
}

const PARALLEL_LOOKS = 32;
const PARALLEL_MEMBERS = 8;

export const indexNameOf = (key: string): string => key.slice(INDEXES_PREFIX.length, -ROOT_SUFFIX.length);
export const signatureOf = ({ buckets, indexes }: Group): string => [...buckets, ...indexes].sort().join(" ");

/** `feeds` has every bucket. */
export function formGroups(indexes: Iterable<string>, feeds: ReadonlyMap<string, ReadonlySet<string>>): Group[] {
  const fedBy = new Map<string, string[]>(Array.from(indexes, (index) => [index, []]));
  for (const [bucket, fed] of feeds) {
    for (const index of fed) if (!fedBy.get(index)?.push(bucket)) fedBy.set(index, [bucket]);
  }
  const taken = new Set<string>();
  const groups: Group[] = [];
  for (const first of [...feeds.keys(), ...fedBy.keys()]) {
    if (taken.has(first)) continue;
    // A set's iterator reaches what is added on the way.
    const members = new Set([first]);
    for (const member of members) for (const next of feeds.get(member) ?? fedBy.get(member)!) members.add(next);
    for (const member of members) taken.add(member);
    const all = [...members];
    groups.push({ buckets: all.filter((each) => feeds.has(each)), indexes: all.filter((each) => !feeds.has(each)) });
  }
  return groups;
}

/** `afterLook` is awaited in each round once an index that may hold chunks has been looked at. */
export function captureGroup(
  copier: Copier,
  group: Group,
  afterLook?: () => Promise<void>,
): Promise<Captured<GroupFacts>> {
  const [bucket] = group.buckets;
  const what = bucket === undefined ? `index ${quote(indexNameOf(group.indexes[0]!))}` : `bucket ${quote(bucket)}`;
  return inRounds(copier, what, (capture) => takeRound(capture, group, afterLook));
}

/**
 * The indexes are looked at between two looks at the buckets, and the second of those is copied. So an index has no chunk
 * that its bucket has not heard of, and lags only on keys that are pending or were worked on between the looks. A restore
 * queues those again.
 */
async function takeRound(
  capture: Capture,
  { buckets, indexes }: Group,
  afterLook?: () => Promise<void>,
): Promise<GroupFacts> {
  const { context } = capture;
  const lookAtBuckets = async (): Promise<Map<string, LedgerMoment>> => {
    const moments = new Map<string, LedgerMoment>();
    await inLanes(buckets, PARALLEL_LOOKS, async (bucket) =>
      moments.set(bucket, await lookAtLedger(context, ledgerKeysOf(bucket))),
    );
    return moments;
  };
  const earlier = await lookAtBuckets();
  const seen: IndexMoment[] = [];
  await inLanes(indexes, PARALLEL_LOOKS, async (key) => {
    const moment = await lookAtIndex(context, key);
    if (moment) seen.push(moment);
  });
  const later = indexes.length > 0 ? await lookAtBuckets() : earlier;
  const requeued: GroupFacts["requeued"] = [];
  await inLanes(later, PARALLEL_LOOKS, async ([bucket, moment]) => {
    const keys = await keysWorkedOn(context, earlier.get(bucket)!, moment);
    if (keys.length > 0) requeued.push({ bucket, keys });
  });

  const feeds = new Map<string, string[]>();
  await allEnded([
    seen.some(({ root: { value } }) => value.state === "live" && value.definition.model !== undefined) && afterLook?.(),
    inLanes(seen, PARALLEL_MEMBERS, (moment) => captureIndex(capture, moment)),
    inLanes(later, PARALLEL_MEMBERS, ([bucket, moment]) =>
      capture.attempt(async () => feeds.set(bucket, await captureBucket(capture, bucket, moment))),
    ),
  ]);
  const liveIndexes = seen.flatMap(({ root }) => (root.value.state === "live" ? root.key : []));
  return { feeds, liveIndexes, requeued, notCopied: seen.flatMap(outsideTableOf) };
}

function outsideTableOf({ root, link }: IndexMoment): OutsideTable[] {
  const source = link?.value.source;
  if (!source || "bucket" in source) return [];
  return [{ name: `the table that index ${indexNameOf(root.key)} follows`, location: formatTableSource(source) }];
}
