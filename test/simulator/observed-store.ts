import type { Clock } from "../../src/base/clock.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { PutCondition } from "../../src/storage/store.js";

/** It hears of each change as it is applied, and before any other request is. */
export interface Observer {
  written?(key: string, bytes: Uint8Array, isConditional: boolean): unknown;
  deleted?(key: string): unknown;
}

/** The store itself, behind all faults. */
export class ObservedStore extends MemoryStore {
  readonly observers: Observer[] = [];

  /** What an observer throws must reach the test, not the engine. */
  constructor(
    clock: Pick<Clock, "now">,
    private readonly onViolation: (error: unknown) => void,
  ) {
    super(clock);
    // Tables on an S3 store are plain objects of it.
    Object.assign(this, { url: "s3://simulated/store" });
  }

  override async put(key: string, bytes: Uint8Array) {
    await super.put(key, bytes);
    await this.tellOfWrite(key, false);
  }

  override async putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
    const result = await super.putIf(key, bytes, condition);
    if (result.outcome === "written") await this.tellOfWrite(key, true);
    return result;
  }

  override async delete(key: string) {
    await super.delete(key);
    await this.tell((observer) => observer.deleted?.(key));
  }

  private async tellOfWrite(key: string, isConditional: boolean) {
    const { bytes } = (await this.get(key))!;
    await this.tell((observer) => observer.written?.(key, bytes, isConditional));
  }

  private async tell(news: (observer: Observer) => unknown) {
    try {
      for (const observer of this.observers) await news(observer);
    } catch (error) {
      this.onViolation(error);
    }
  }
}
