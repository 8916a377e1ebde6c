import { LRUCache } from "lru-cache";
import { ACTION_NAMES, type Service, serviceOf } from "../../access/actions.js";
import { parsePolicy, type PolicyHolder } from "../../access/parse-policy.js";
import type { Policy } from "../../access/policy.js";
import { type Need, NO_POLICY, type Standing } from "../../access/rights.js";
import { MIB } from "../../base/bytes.js";
import { hasCode } from "../../base/errors.js";
import type { MaybePromise } from "../../base/maybe-promise.js";
import type { Engine } from "../../engine/engine.js";
import { BUCKET, ONLY } from "../../objects/records.js";
import type { Records } from "../../storage/ledger/records.js";
import { unmetered } from "../../storage/meter.js";
import { BUCKETS } from "../../tables/catalog/layout.js";
import { findTable } from "../../tables/catalog/table-records.js";

/** No request is judged by a policy that was read longer ago. At half of this it is read again, in the background. */
export const POLICY_DELAY_MS = 10_000;
const RECENT = { maxStalenessMs: POLICY_DELAY_MS };
const MAX_VECTOR_BUCKETS = 10_000;
const CACHED_POLICY_BYTES = 4 * MIB;

/** For a stored policy that would now be refused, as when a table was registered over the one whose id it names. */
const DENIES_ALL: Policy = {
  isOpenToAllKeys: false,
  statements: [
    {
      name: "a clause that Serac cannot enforce; a server admin can replace the policy",
      effect: "Deny",
      isAbout: () => true,
      actions: new Set(ACTION_NAMES),
      resources: [],
      exceptsResources: true,
    },
  ],
};

interface Reading {
  readonly begunAtMs: number;
  standing: MaybePromise<Standing>;
  isRenewed?: boolean;
}

/** The policies that bear on a need, as this node last saw them. */
export class Standings {
  /** Other buckets are in ledgers, which the node follows anyway. */
  private readonly vectorBuckets = new LRUCache<string, Reading>({ max: MAX_VECTOR_BUCKETS });
  private readonly parsed = new Map<Service, LRUCache<string, Policy>>();

  constructor(private readonly engine: Engine) {}

  of({ action, bucket, table }: Need): MaybePromise<Standing> {
    const service = serviceOf(action);
    if (service === undefined || bucket === undefined) return NO_POLICY;
    if (service === "s3vectors") return this.ofVectorBucket(bucket);
    return (service === "s3" ? this.ofObjectBucket(bucket) : this.ofTable(bucket, table)).catch(unlessAbsent);
  }

  /** After this node has changed its policy. */
  forgetVectorBucket(bucket: string): void {
    this.vectorBuckets.delete(bucket);
  }

  private ofVectorBucket(bucket: string): MaybePromise<Standing> {
    const nowMs = this.engine.parts.vectors.runtime.clock.now();
    const known = this.vectorBuckets.get(bucket);
    const ageMs = known ? nowMs - known.begunAtMs : Infinity;
    if (!known || ageMs < 0 || ageMs >= POLICY_DELAY_MS) return this.awaitVectorBucket(bucket, nowMs);
    if (ageMs >= POLICY_DELAY_MS / 2 && !known.isRenewed) {
      known.isRenewed = true;
      // If it fails, a request soon has to wait, and hears why.
      unmetered(() => this.readVectorBucket(bucket)).then(
        (standing) =>
          this.vectorBuckets.peek(bucket) === known && this.vectorBuckets.set(bucket, { begunAtMs: nowMs, standing }),
        () => {},
      );
    }
    return known.standing;
  }

  private awaitVectorBucket(bucket: string, begunAtMs: number): Promise<Standing> {
    const pending = this.readVectorBucket(bucket);
    const reading: Reading = { begunAtMs, standing: pending };
    this.vectorBuckets.set(bucket, reading);
    pending.then(
      (standing) => (reading.standing = standing),
      () => this.vectorBuckets.peek(bucket) === reading && this.vectorBuckets.delete(bucket),
    );
    return pending;
  }

  private readVectorBucket(bucket: string): Promise<Standing> {
    return this.engine.buckets
      .get(bucket)
      .then(({ attributes }) => ({ policies: this.policiesOf(attributes.policy, { service: "s3vectors", bucket }) }))
      .catch(unlessAbsent);
  }

  private async ofObjectBucket(bucket: string): Promise<Standing> {
    const ledger = await this.engine.objects.ledgerOf(bucket);
    const record = await ledger.read((records) => records.get(BUCKET, ONLY), RECENT);
    return { policies: this.policiesOf(record?.policy, { service: "s3", bucket }) };
  }

  private async ofTable(bucket: string, table: Need["table"]): Promise<Standing> {
    const holder = { service: "s3tables", bucket } as const;
    const read = async (records: Records): Promise<Standing> => {
      const policies = this.policiesOf((await records.get(BUCKETS, bucket))?.attributes.policy, holder);
      const record = table && (await findTable(records, table));
      if (record?.name.bucket !== bucket) return { policies, tableId: table && "id" in table ? table.id : undefined };
      const tableId = record.id;
      return { policies: [...policies, ...this.policiesOf(record.attributes.policy, { ...holder, tableId })], tableId };
    };
    const { ledger } = this.engine.lakehouse.catalog;
    const standing = await ledger.read(read, RECENT);
    // Another node may just have given the name to a table with a policy.
    return table && standing.tableId === undefined ? ledger.read(read) : standing;
  }

  private policiesOf(text: string | undefined, holder: PolicyHolder): Policy[] {
    if (text === undefined) return [];
    const cache = this.parsed.get(holder.service) ?? new LRUCache<string, Policy>({ maxSize: CACHED_POLICY_BYTES });
    this.parsed.set(holder.service, cache);
    const key = holder.tableId === undefined ? text : holder.tableId + text;
    let policy = cache.get(key);
    try {
      if (!policy) cache.set(key, (policy = parsePolicy(text, holder)), { size: text.length });
    } catch (error) {
      if (!hasCode(error, "invalid")) throw error;
    }
    return [policy ?? DENIES_ALL];
  }
}

/** What does not exist, or cannot, has no policy. */
function unlessAbsent(error: unknown): Standing {
  if (hasCode(error, "not_found") || hasCode(error, "invalid")) return NO_POLICY;
  throw error;
}
