import type { SegmentRef } from "../../src/vectors/root.js";
import { SegmentCache, type SegmentLease } from "../../src/vectors/segment/segment-cache.js";

/** Knows which leases are out. */
export class WatchedSegments extends SegmentCache {
  /** Each lease that is out, with the cache's own, which its holders share. */
  readonly leases = new Map<SegmentLease, SegmentLease>();
  private readonly everLeased = new Map<string, SegmentRef>();

  override lease(ref: SegmentRef, watermark: number) {
    this.everLeased.set(ref.id, ref);
    const shared = super.lease(ref, watermark);
    const own = { segment: shared.segment, loaded: shared.loaded };
    this.leases.set(own, shared);
    return own;
  }

  override release(lease: SegmentLease) {
    super.release(this.leases.get(lease) ?? lease);
    this.leases.delete(lease);
  }

  /** Segments that only past states have are cached like any other, and leave only for want of room. */
  empty() {
    for (const ref of this.everLeased.values()) this.retire(ref);
  }
}
