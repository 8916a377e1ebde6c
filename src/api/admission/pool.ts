import type { Turns } from "./turns.js";

/** A key may have this many times what stays free: three quarters if it is alone, and less as others come. */
const SHARE_OF_FREE = 3;
/** Once a request has waited in vain, its key's queue is kept to this part of the timeout, until none is refused. */
const SHEDDING_WAIT = 1 / 10;
const SHEDDING_MS = 1000;

type KeyId = string | undefined;

export interface Waiter {
  readonly amount: number;
  /** Called once, unless the wait is cancelled. */
  settle(isGranted: boolean): void;
}

interface Share {
  readonly keyId: KeyId;
  held: number;
  /** Oldest first. */
  readonly queue: Map<Waiter, { readonly sinceMs: number; readonly timer: NodeJS.Timeout }>;
  shedsUntilMs: number;
}

export interface PoolOptions {
  readonly capacity: number;
  readonly maxWaiting: number;
  readonly timeoutMs: number;
  /** Paces the grants, if each starts work on the event loop. */
  readonly turns?: Turns;
}

/** Places or bytes, shared fairly among keys. Those that wait are served key by key, in rotation. */
export class Pool {
  used = 0;
  waiting = 0;
  refused = 0;
  readonly capacity: number;
  private readonly shares = new Map<KeyId, Share>();
  /** Those with a queue, the next to be served first. */
  private readonly backlog = new Set<Share>();

  constructor(private readonly options: PoolOptions) {
    this.capacity = options.capacity;
    options.turns?.add(this);
  }

  /** The most that one request can be sure to get in the end. */
  get largestGrant(): number {
    return Math.floor((this.capacity * SHARE_OF_FREE) / (SHARE_OF_FREE + 1));
  }

  tryTake(keyId: KeyId, amount: number): boolean {
    if (!this.mayGrant(keyId, amount)) return false;
    this.add(this.shareOf(keyId), amount);
    return true;
  }

  /** For what is in use already. It may exceed the capacity, but only one such overdraft stands at a time. */
  tryOverdraw(keyId: KeyId, amount: number): boolean {
    const held = this.shares.get(keyId)?.held ?? 0;
    const isAllowed = this.used <= (keyId !== undefined && held === this.used ? this.largestGrant : this.capacity);
    if (isAllowed) this.add(this.shareOf(keyId), amount);
    else this.refused++;
    return isAllowed;
  }

  /** Queues what `tryTake` has denied, or refuses it at once. `spentMs` is how long its request has waited before. */
  wait(keyId: KeyId, waiter: Waiter, spentMs: number): void {
    const { maxWaiting, timeoutMs } = this.options;
    const share = this.shareOf(keyId);
    const nowMs = performance.now();
    const refuse = (): void => {
      this.refused++;
      share.shedsUntilMs = performance.now() + SHEDDING_MS;
      this.cancel(keyId, waiter);
      waiter.settle(false);
    };
    const [oldest] = share.queue.values();
    const isShed = oldest && nowMs < share.shedsUntilMs && nowMs - oldest.sinceMs > timeoutMs * SHEDDING_WAIT;
    if (isShed || !isFair(keyId, share.queue.size, 1, maxWaiting - this.waiting)) return refuse();
    share.queue.set(waiter, { sinceMs: nowMs, timer: setTimeout(refuse, Math.max(1, Math.ceil(timeoutMs - spentMs))) });
    this.backlog.add(share);
    this.waiting++;
  }

  cancel(keyId: KeyId, waiter: Waiter): void {
    const share = this.shares.get(keyId);
    if (!share) return;
    this.dequeue(share, waiter);
    this.forgetIfIdle(share);
    // It may have stood before smaller ones.
    if (!this.options.turns) while (this.startNext());
  }

  release(keyId: KeyId, amount: number): void {
    const share = this.shareOf(keyId);
    this.add(share, -amount);
    this.forgetIfIdle(share);
    while (this.startNext());
  }

  startNext(): boolean {
    if (this.waiting === 0) return false;
    for (const share of this.backlog) {
      const waiter = share.queue.keys().next().value!;
      if (!this.mayGrant(share.keyId, waiter.amount)) continue;
      this.dequeue(share, waiter);
      if (this.backlog.delete(share)) this.backlog.add(share);
      this.add(share, waiter.amount);
      waiter.settle(true);
      return true;
    }
    return false;
  }

  private mayGrant(keyId: KeyId, amount: number): boolean {
    const held = this.shares.get(keyId)?.held ?? 0;
    return isFair(keyId, held, amount, this.capacity - this.used) && (this.options.turns?.tryStart() ?? true);
  }

  private add(share: Share, amount: number): void {
    share.held += amount;
    this.used += amount;
  }

  private dequeue(share: Share, waiter: Waiter): void {
    clearTimeout(share.queue.get(waiter)?.timer);
    if (share.queue.delete(waiter)) this.waiting--;
    if (share.queue.size === 0) this.backlog.delete(share);
  }

  private shareOf(keyId: KeyId): Share {
    let share = this.shares.get(keyId);
    if (!share) this.shares.set(keyId, (share = { keyId, held: 0, queue: new Map(), shedsUntilMs: 0 }));
    return share;
  }

  private forgetIfIdle({ keyId, held, queue }: Share): void {
    if (held === 0 && queue.size === 0) this.shares.delete(keyId);
  }
}

/** The rule of dynamic thresholds, as in a switch's buffers. On a server without keys there is nobody to keep room for. */
function isFair(keyId: KeyId, held: number, amount: number, free: number): boolean {
  return amount <= free && (keyId === undefined || held === 0 || held + amount <= SHARE_OF_FREE * (free - amount));
}
