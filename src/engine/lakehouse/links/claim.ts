import { messageOf, SeracError } from "../../../base/errors.js";
import { newId } from "../../../base/ids.js";
import type { Runtime } from "../../../base/runtime.js";
import type { LinkPointer, LinkRecord } from "./link-record.js";

/** Another round has taken the link, or the link has changed or ended. */
export class ClaimLost extends SeracError {
  constructor() {
    super("unavailable", "another node has taken over the link; try again");
  }
}

const RENEWALS_PER_LEASE = 3;

export function isClaimed({ claim }: LinkRecord, nowMs: number, leaseMs: number): boolean {
  return claim !== undefined && nowMs - claim.renewedAtMs < leaseMs;
}

/**
 * One round's right to change a link's record and its index. The lease only keeps nodes from doing the same work twice.
 * What keeps a slow one from doing harm is that each of its writes is conditional on the claim.
 */
export class Claim {
  /** The link's totals, which the round adds to. They are stored with each change. */
  readonly texts: { embedded: number; reused: number };
  private readonly controller = new AbortController();
  private cancelRenewal: () => void = () => {};

  private constructor(
    private readonly pointer: LinkPointer,
    private readonly runtime: Runtime,
    private readonly leaseMs: number,
    private readonly id: string,
    public record: LinkRecord,
  ) {
    this.texts = { ...record.texts };
    this.renewLater();
  }

  /** Undefined while another's lease lasts, and if the link has ended. */
  static async take(
    pointer: LinkPointer,
    runtime: Runtime,
    leaseMs: number,
    behindSinceMs: number,
  ): Promise<Claim | undefined> {
    const id = newId(runtime);
    const { latest } = await pointer.update((base) => {
      const [record, nowMs] = [base?.value, runtime.clock.now()];
      if (!record || record.isEnded || isClaimed(record, nowMs, leaseMs)) return undefined;
      return { behindSinceMs, ...record, round: record.round + 1, claim: { id, renewedAtMs: nowMs } };
    });
    return latest?.value.claim?.id === id ? new Claim(pointer, runtime, leaseMs, id, latest.value) : undefined;
  }

  /** Aborted once the round should stop. */
  get signal(): AbortSignal {
    return this.controller.signal;
  }

  abort(reason: Error): void {
    this.cancelRenewal();
    this.controller.abort(reason);
  }

  /** One request. */
  async check(): Promise<void> {
    this.signal.throwIfAborted();
    this.own((await this.pointer.read())?.value);
  }

  async change(next: (record: LinkRecord) => Partial<LinkRecord>): Promise<void> {
    this.record = await this.swap(next);
  }

  /** After a failure, so that the next round need not wait for the lease. An error is recorded. */
  async release(error: unknown): Promise<void> {
    const isOwnFault = !this.signal.aborted;
    this.abort(new ClaimLost());
    const lastError = { message: messageOf(error), atMs: this.runtime.clock.now() };
    // If this fails too, the lease runs out.
    await this.swap(() => ({ claim: undefined, ...(isOwnFault && { lastError }) })).catch(() => {});
  }

  private async swap(next: (record: LinkRecord) => Partial<LinkRecord>): Promise<LinkRecord> {
    let changed!: LinkRecord;
    await this.pointer.update((base) => {
      const record = this.own(base?.value);
      const claim = { id: this.id, renewedAtMs: this.runtime.clock.now() };
      return (changed = { ...record, claim, texts: { ...this.texts }, ...next(record) });
    });
    return changed;
  }

  private own(record: LinkRecord | undefined): LinkRecord {
    if (record?.claim?.id === this.id) return record;
    const lost = new ClaimLost();
    this.abort(lost);
    throw lost;
  }

  private renewLater(): void {
    if (this.signal.aborted) return;
    this.cancelRenewal = this.runtime.clock.schedule(this.leaseMs / RENEWALS_PER_LEASE, () => {
      // The round's own requests will tell what is wrong.
      void this.swap(() => ({}))
        .catch(() => {})
        .then(() => this.renewLater());
    });
  }
}
