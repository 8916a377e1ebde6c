const SECOND_MS = 1000;

/** A token bucket for each key, which holds one second's worth. It is kept as the time at which it will be full. */
export class RateLimiter {
  private readonly fullAtMs = new Map<string | undefined, number>();
  private sweptAtMs = 0;

  /** False if the key is past its rate. A refused request costs it nothing. */
  tryTake(keyId: string | undefined, perSecond: number, nowMs: number): boolean {
    if (nowMs - this.sweptAtMs > 60 * SECOND_MS) this.forgetFull(nowMs);
    const costMs = SECOND_MS / perSecond;
    const owedMs = Math.max(0, (this.fullAtMs.get(keyId) ?? 0) - nowMs);
    // Half a request's slack absorbs the rounding of the sum.
    if (owedMs > 0 && owedMs + costMs / 2 > SECOND_MS) return false;
    this.fullAtMs.set(keyId, nowMs + owedMs + costMs);
    return true;
  }

  private forgetFull(nowMs: number): void {
    this.sweptAtMs = nowMs;
    for (const [keyId, fullAtMs] of this.fullAtMs) if (fullAtMs <= nowMs) this.fullAtMs.delete(keyId);
  }
}
