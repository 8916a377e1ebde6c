import { newId } from "../../base/ids.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import type { Records, Transaction } from "../../storage/ledger/records.js";
import { LEASES, SEPARATOR } from "./layout.js";
import type { CatalogContext } from "./requests.js";

/** A lease is written, and renewed, after this share of its time, which leaves room to try again. */
const SHARE = 1 / 3;
const MAX_TIMER_MS = 2 ** 31 - 1;

/** This node's readers of one snapshot. */
interface Claim {
  readonly tableId: string;
  readonly snapshotId: string;
  readers: number;
  /** Set once a lease may have been written. */
  key?: string;
  writing?: Promise<void>;
  cancelTimer(): void;
}

/** Readers' claims on snapshots. */
export class Leases {
  private readonly claims = new Map<string, Claim>();
  private isClosed = false;

  constructor(
    private readonly context: CatalogContext,
    private readonly ledger: Ledger,
  ) {}

  async whileReading<T>(tableId: string, snapshotId: string, read: () => Promise<T>): Promise<T> {
    const name = tableId + SEPARATOR + snapshotId;
    const claim = this.claims.get(name) ?? { tableId, snapshotId, readers: 0, cancelTimer: () => {} };
    if (claim.readers++ === 0) {
      const { readerGraceMs, leaseMs } = this.context.settings;
      this.claims.set(name, claim);
      this.renewAfter(claim, Math.min(readerGraceMs, leaseMs) * SHARE);
    }
    try {
      return await read();
    } finally {
      if (--claim.readers === 0) {
        this.claims.delete(name);
        await this.release(claim);
      }
    }
  }

  async claimedSnapshots(tableId: string): Promise<Set<string>> {
    const claimed = await this.ledger.read((records) => this.leasedSnapshots(records, tableId));
    for (const claim of this.claims.values()) if (claim.tableId === tableId) claimed.add(claim.snapshotId);
    return claimed;
  }

  /** Those of nodes that ended without releasing them. */
  async deleteExpired(txn: Transaction, tableId: string): Promise<void> {
    for await (const [key, { expiresAtMs }] of txn.scan(LEASES, { prefix: tableId + SEPARATOR })) {
      if (expiresAtMs <= this.context.runtime.clock.now()) txn.delete(LEASES, key);
    }
  }

  async close(): Promise<void> {
    this.isClosed = true;
    for (const claim of this.claims.values()) await this.release(claim);
  }

  private async leasedSnapshots(records: Records, tableId: string): Promise<Set<string>> {
    const ids = new Set<string>();
    for await (const [, lease] of records.scan(LEASES, { prefix: tableId + SEPARATOR })) {
      if (lease.expiresAtMs > this.context.runtime.clock.now()) ids.add(lease.snapshotId);
    }
    return ids;
  }

  private renewAfter(claim: Claim, delayMs: number): void {
    if (claim.readers === 0 || this.isClosed) return;
    claim.cancelTimer = this.context.runtime.clock.schedule(Math.min(delayMs, MAX_TIMER_MS), () => {
      claim.writing = this.renew(claim);
    });
  }

  private async renew(claim: Claim): Promise<void> {
    const { runtime, settings } = this.context;
    const { tableId, snapshotId } = claim;
    const key = (claim.key ??= tableId + SEPARATOR + newId(runtime));
    try {
      await this.ledger.transact(async (txn) => {
        await this.deleteExpired(txn, tableId);
        txn.put(LEASES, key, { snapshotId, expiresAtMs: runtime.clock.now() + settings.leaseMs });
      });
      this.renewAfter(claim, settings.leaseMs * SHARE);
    } catch (error) {
      this.context.onError(`renewing a reader's claim on snapshot ${snapshotId}`, error);
      this.renewAfter(claim, settings.leaseMs * SHARE ** 3);
    }
  }

  private async release(claim: Claim): Promise<void> {
    claim.cancelTimer();
    await claim.writing;
    const { key } = claim;
    claim.key = undefined;
    if (key === undefined) return;
    await this.ledger
      .transact((txn) => txn.delete(LEASES, key))
      .catch((error: unknown) => this.context.onError(`releasing a claim on snapshot ${claim.snapshotId}`, error));
  }
}
