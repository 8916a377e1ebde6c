// The order of a backup: the indexes with the buckets that feed them and their links; the catalog, which is then not behind
// any link; the vector buckets, which are then not behind any index; and the keys.
import { KEYS_KEY } from "../../access/key-file.js";
import { corrupt, SeracError, unless } from "../../base/errors.js";
import { Ledgers } from "../../objects/ledgers.js";
import { listRootKeys, witnessKey } from "../../storage/witness.js";
import { LEDGER_KEYS } from "../../tables/catalog/layout.js";
import { bucketKey, BUCKETS_PREFIX, INDEXES_PREFIX, ROOT_SUFFIX } from "../../vectors/layout.js";
import { DEFAULT_SETTINGS } from "../../vectors/settings.js";
import { type Capture, type Captured, inRounds } from "./capture.js";
import { indexesFedBy } from "./capture-bucket.js";
import { captureCatalog } from "./capture-catalog.js";
import type { Copier } from "./copier.js";
import { captureGroup, formGroups, type Group, type GroupFacts, indexNameOf, signatureOf } from "./groups.js";
import { inLanes } from "./in-lanes.js";
import type { Manifest } from "./manifest.js";
import { readRoot } from "./roots.js";

const PARALLEL_GROUPS = 8;
const MAX_PASSES = 32;

export interface StoreCapture extends Pick<Manifest, "requeued" | "notCopied"> {
  readonly captures: readonly Capture[];
}

export async function captureStore(copier: Copier): Promise<StoreCapture> {
  const { source } = copier.context;
  const groups = new Groups(copier);
  await groups.find();
  const hiddenBuckets = await groups.ledgers.names("tables");
  const recapture = (buckets: readonly string[]): Promise<Capture[]> => groups.recapture(buckets);
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    await groups.captureNew();
    const hasCatalog = (await source.head(LEDGER_KEYS.rootKey)) ?? (await source.head(witnessKey(LEDGER_KEYS.rootKey)));
    const catalog = hasCatalog && (await captureCatalog(copier, { hiddenBuckets, recapture }));
    const rest = await inRounds(copier, "the vector buckets and the keys", captureSmallRoots);
    if (!(await groups.isSettled(rest))) continue;

    const parts = groups.current();
    return {
      captures: [...parts, catalog, rest].flatMap((part) => part?.capture ?? []),
      requeued: parts.flatMap(({ result }) => result?.requeued ?? []),
      notCopied: [...(catalog?.result ?? []), ...parts.flatMap(({ result }) => result?.notCopied ?? [])],
    };
  }
  throw new SeracError("unavailable", "new embedding policies keep tying buckets to indexes that were copied already");
}

/** Gives the keys of the vector buckets that exist. */
async function captureSmallRoots(capture: Capture): Promise<Set<string>> {
  const { source, runtime, parallel } = capture.context;
  const existing = new Set<string>();
  await inLanes(listRootKeys(source, BUCKETS_PREFIX), parallel, (key) =>
    capture.attempt(async () => {
      const root = key.endsWith(ROOT_SUFFIX) && (await readRoot<{ state: string }>(source, runtime, key));
      if (!root) return;
      if (root.value.state !== "deleted") existing.add(key);
      await capture.keepRoot(root);
    }),
  );
  await capture.attempt(async () => {
    const keys = await readRoot(source, runtime, KEYS_KEY);
    if (keys) await capture.keepRoot(keys);
  });
  return existing;
}

/** The groups of a store, which merge as policies are found, and the latest capture of each. */
class Groups {
  readonly ledgers: Ledgers;
  private readonly indexes = new Set<string>();
  /** It only grows. */
  private readonly feeds = new Map<string, Set<string>>();
  private readonly captured = new Map<string, Captured<GroupFacts>>();

  constructor(private readonly copier: Copier) {
    const { source: store, runtime } = copier.context;
    this.ledgers = new Ledgers({ store, runtime, settings: DEFAULT_SETTINGS }, () => {});
  }

  async find(): Promise<void> {
    for await (const key of listRootKeys(this.copier.context.source, INDEXES_PREFIX))
      if (key.endsWith(ROOT_SUFFIX)) this.indexes.add(key);
    await this.readPolicies(() => true);
  }

  current(): Captured<GroupFacts>[] {
    return this.all().map((group) => this.captured.get(signatureOf(group))!);
  }

  async captureNew(): Promise<void> {
    await this.capture(this.all().filter((group) => !this.captured.has(signatureOf(group))));
  }

  async recapture(buckets: readonly string[]): Promise<Capture[]> {
    for (const bucket of buckets) this.learn(bucket, []);
    const groups = this.all().filter((group) => group.buckets.some((bucket) => buckets.includes(bucket)));
    await this.capture(groups);
    return groups.map((group) => this.captured.get(signatureOf(group))!.capture);
  }

  /** False if some group must be captured again: a bucket has come to feed one of its indexes, or an index has ended. */
  async isSettled({ capture, result: vectorBuckets }: Captured<Set<string>>): Promise<boolean> {
    await this.readPolicies((fed) => fed.some((index) => this.indexes.has(index)));
    for (const signature of this.all().map(signatureOf)) {
      for (const index of this.captured.get(signature)?.result?.liveIndexes ?? []) {
        const key = bucketKey(indexNameOf(index).split("/", 1)[0]!);
        if (vectorBuckets?.has(key) || capture.failures.has(key)) continue;
        // A deleted bucket leaves a root, and a bucket is made before its indexes.
        if (capture.entries.has(key)) this.captured.delete(signature);
        else capture.failures.set(key, { error: corrupt(key, "is missing"), isLeaf: false });
      }
    }
    return this.all().every((group) => this.captured.has(signatureOf(group)));
  }

  private all(): Group[] {
    return formGroups(this.indexes, this.feeds);
  }

  private capture(groups: readonly Group[]): Promise<void> {
    return inLanes(groups, PARALLEL_GROUPS, async (group) => {
      const captured = await captureGroup(this.copier, group);
      this.captured.set(signatureOf(group), captured);
      for (const [bucket, fed] of captured.result?.feeds ?? []) this.learn(bucket, fed);
    });
  }

  private async readPolicies(matters: (fed: readonly string[]) => boolean): Promise<void> {
    await inLanes(await this.ledgers.names("users"), PARALLEL_GROUPS, async (bucket) => {
      // Damage is reported when the bucket is captured.
      const fed = (await this.ledgers.make(bucket).read(indexesFedBy).catch(unless("corrupt"))) ?? [];
      if (matters(fed))
        this.learn(
          bucket,
          fed.filter((index) => matters([index])),
        );
    });
  }

  private learn(bucket: string, fed: readonly string[]): void {
    this.feeds.set(bucket, new Set([...(this.feeds.get(bucket) ?? []), ...fed]));
    for (const index of fed) this.indexes.add(index);
  }
}
