import { setImmediate as nextTurn } from "node:timers/promises";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { ByteRange, PutCondition } from "../../src/storage/store.js";

/** A memory store whose reads and conditional writes a test can hold up or fail. */
export class WatchedStore extends MemoryStore {
  before: (operation: "get" | "putIf", key: string) => unknown = () => {};

  override async get(key: string, range?: ByteRange) {
    await this.before("get", key);
    return super.get(key, range);
  }

  override async putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
    await this.before("putIf", key);
    return super.putIf(key, bytes, condition);
  }

  /** Answers requests in waves, each once the work can go no further without it, and counts the waves. */
  async roundTripsOf(work: () => Promise<unknown>) {
    const waiting: (() => void)[] = [];
    let [waves, settled] = [0, false];
    this.before = () => new Promise<void>((resolve) => waiting.push(resolve));
    const done = Promise.allSettled([work()]).finally(() => (settled = true));
    for (await nextTurn(); !settled; await nextTurn()) {
      if (waiting.length > 0) waves++;
      for (const answer of waiting.splice(0)) answer();
    }
    this.before = () => {};
    const [outcome] = await done;
    if (outcome.status === "rejected") throw outcome.reason;
    return waves;
  }
}

/** A promise that the test resolves. */
export function gate() {
  let open!: () => void;
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}
