import { once } from "node:events";
import { join } from "node:path";
import { BlockCache } from "../../../src/storage/cache/block-cache.js";
import { Slab } from "../../../src/storage/cache/slab.js";
import { LocalStore } from "../../../src/storage/local-store.js";
import { WORK_FOLDER } from "../../../src/storage/local/layout.js";
import { KeyLocks } from "../../../src/storage/local/locks.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { noise } from "./noise.js";

const [role = "", folder = ""] = process.argv.slice(2);
const ROUNDS = 30;

/** Tells the test that this point is reached, and waits for its word. */
async function checkpoint(): Promise<void> {
  process.send?.("ready");
  await once(process, "message");
}

const roles: Record<string, () => Promise<unknown>> = {
  /** Adds to a counter by compare-and-swap, and tries for a slot each round. Reports the slots it won. */
  async race() {
    const store = new LocalStore(folder);
    const won: number[] = [];
    await checkpoint();
    for (let round = 0; round < ROUNDS; round++) {
      const slot = await store.putIf(`log/${round}`, Buffer.from(String(process.pid)), { ifAbsent: true });
      if (slot.outcome === "written") won.push(round);
      for (let added = false; !added;) {
        const { bytes, etag } = (await store.get("counter"))!;
        const next = Buffer.from(String(Number(Buffer.from(bytes).toString()) + 1));
        added = (await store.putIf("counter", next, { ifMatch: etag })).outcome === "written";
      }
      await store.put(`scratch/deep/${process.pid}`, Buffer.from("x"));
      await store.delete(`scratch/deep/${process.pid}`);
    }
    return won;
  },

  holdLock: () => new KeyLocks(join(folder, WORK_FOLDER, "locks")).hold("root", checkpoint),

  async pauseInPut() {
    async function* halves(): AsyncGenerator<Uint8Array> {
      yield Buffer.from("first half, ");
      await checkpoint();
      yield Buffer.from("second half");
    }
    await new LocalStore(folder).put("slow", halves());
    return "written";
  },

  /** Reads an object four times the size of its cache, round and round, until it is killed. */
  async churnCache() {
    const store = new MemoryStore();
    await store.put("object", noise(256 * 1024));
    const cache = new BlockCache(store, await Slab.open(folder, 64, 1024));
    const reader = cache.reader("object", 256 * 1024);
    for (let reads = 0; ; reads++) {
      await reader.read([{ offset: (reads % 64) * 4096, length: 4096 }]);
      await cache.settled();
      if (reads === 100) process.send?.("ready");
    }
  },
};

process.once("disconnect", () => process.exit());
process.send?.((await roles[role]!()) ?? "done");
