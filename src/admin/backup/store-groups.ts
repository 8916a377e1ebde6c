import { corrupt, unless } from "../../base/errors.js";
import { Ledgers } from "../../objects/ledgers.js";
import { listRootKeys } from "../../storage/witness.js";
import { bucketKey, INDEXES_PREFIX, ROOT_SUFFIX } from "../../vectors/layout.js";
import { DEFAULT_SETTINGS } from "../../vectors/settings.js";
import type { Capture, Captured } from "./capture.js";
import { indexesFedBy } from "./capture-bucket.js";
import type { Copier } from "./copier.js";
import { captureGroup, formGroups, type Group, type GroupFacts, indexNameOf, signatureOf } from "./groups.js";
import { inLanes } from "./in-lanes.js";

const PARALLEL_GROUPS = 8;
const PARALLEL_POLICIES = 32;

/** The groups of a store, which merge as policies are found, and the latest capture of each. */
export class StoreGroups {
  readonly ledgers: Ledgers;
  /** Since `isSettled` last looked. */
  hasRecaptured = false;
  private readonly indexes = new Set<string>();
  /** It only grows. */
  private readonly feeds = new Map<string, Set<string>>();
  private readonly captured = new Map<string, Captured<GroupFacts>>();
  /** The listings of the buckets are numbered. This has the first that showed each. */
  private readonly firstListed = new Map<string, number>();
  /** For each index, a listing that began after its moment. A bucket that it lacks has no chunk in the copy. */
  private readonly listedAfter = new Map<string, number>();
  private listing = Promise.resolve(0);
  private nextListing: Promise<number> | undefined;

  private constructor(private readonly copier: Copier) {
    const { source: store, runtime } = copier.context;
    this.ledgers = new Ledgers({ store, runtime, settings: DEFAULT_SETTINGS }, () => {});
  }

  /** With every index and bucket that there is now. */
  static async find(copier: Copier): Promise<StoreGroups> {
    const groups = new StoreGroups(copier);
    for await (const key of listRootKeys(copier.context.source, INDEXES_PREFIX))
      if (key.endsWith(ROOT_SUFFIX)) groups.indexes.add(key);
    for (const [bucket, fed] of await groups.readPolicies()) groups.learn(bucket, fed);
    return groups;
  }

  current(): Captured<GroupFacts>[] {
    return this.all().map((group) => this.captured.get(signatureOf(group))!);
  }

  /** Says whether there was any. */
  async captureNew(): Promise<boolean> {
    const groups = this.all().filter((group) => !this.captured.has(signatureOf(group)));
    await this.capture(groups);
    return groups.length > 0;
  }

  async recapture(buckets: readonly string[]): Promise<Capture[]> {
    for (const bucket of buckets) this.learn(bucket, []);
    const groups = this.all().filter((group) => group.buckets.some((bucket) => buckets.includes(bucket)));
    this.hasRecaptured ||= groups.length > 0;
    await this.capture(groups);
    return groups.map((group) => this.captured.get(signatureOf(group))!.capture);
  }

  /** False if some group must be captured again: a bucket outside it has fed one of its indexes, or an index has ended. */
  async isSettled(vectorBuckets: Captured<Set<string>>): Promise<boolean> {
    this.hasRecaptured = false;
    for (const group of this.all()) this.forgetIfHomeless(signatureOf(group), vectorBuckets);
    const policies = await this.readPolicies();
    const stale = new Set<string>();
    for (const [bucket, fed] of policies) {
      const mayHaveFed = (index: string): boolean =>
        this.firstListed.get(bucket)! <= (this.listedAfter.get(index) ?? 0);
      for (const index of fed) if (!this.feeds.get(bucket)?.has(index) && mayHaveFed(index)) stale.add(index);
    }
    // Since those are looked at again, every bucket that feeds them by now goes with them.
    for (const [bucket, fed] of policies) if (fed.some((index) => stale.has(index))) this.learn(bucket, fed);
    return this.all().every((group) => this.captured.has(signatureOf(group)));
  }

  private forgetIfHomeless(signature: string, { capture, result: existing }: Captured<Set<string>>): void {
    for (const index of this.captured.get(signature)?.result?.liveIndexes ?? []) {
      const key = bucketKey(indexNameOf(index).split("/", 1)[0]!);
      if (existing?.has(key) || capture.failures.has(key)) continue;
      // A deleted bucket leaves a root, and a bucket is made before its indexes.
      if (capture.entries.has(key)) this.captured.delete(signature);
      else capture.failures.set(key, { error: corrupt(key, "is missing"), isLeaf: false });
    }
  }

  private all(): Group[] {
    return formGroups(this.indexes, this.feeds);
  }

  private capture(groups: readonly Group[]): Promise<void> {
    return inLanes(groups, PARALLEL_GROUPS, async (group) => {
      const captured = await captureGroup(this.copier, group, async () => {
        const number = await this.listBuckets();
        for (const index of group.indexes) this.listedAfter.set(index, number);
      });
      this.captured.set(signatureOf(group), captured);
      for (const [bucket, fed] of captured.result?.feeds ?? []) this.learn(bucket, fed);
    });
  }

  /** Callers share a listing that begins after each of them came. Gives its number. */
  private listBuckets(): Promise<number> {
    const list = async (before: number): Promise<number> => {
      this.nextListing = undefined;
      for (const bucket of await this.ledgers.names("users"))
        if (!this.firstListed.has(bucket)) this.firstListed.set(bucket, before + 1);
      return before + 1;
    };
    return (this.nextListing ??= this.listing = this.listing.then(list));
  }

  /** The buckets that are made meanwhile are read too, so that few come between this and the next look at an index. */
  private async readPolicies(): Promise<Map<string, string[]>> {
    const policies = new Map<string, string[]>();
    for (let turn = 0; turn < 2; turn++) {
      await this.listBuckets();
      const unread = [...this.firstListed.keys()].filter((bucket) => !policies.has(bucket));
      await inLanes(unread, PARALLEL_POLICIES, async (bucket) =>
        // Damage is reported when the bucket is captured.
        policies.set(bucket, (await this.ledgers.make(bucket).read(indexesFedBy).catch(unless("corrupt"))) ?? []),
      );
    }
    return policies;
  }

  private learn(bucket: string, fed: readonly string[]): void {
    this.feeds.set(bucket, new Set([...(this.feeds.get(bucket) ?? []), ...fed]));
    for (const index of fed) this.indexes.add(index);
  }
}
