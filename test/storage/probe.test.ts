import { describe, expect, it } from "vitest";
import { systemClock } from "../../src/base/clock.js";
import { newId } from "../../src/base/ids.js";
import { systemRuntime } from "../../src/base/runtime.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { probeStore } from "../../src/storage/probe.js";
import { ProbedOnWrite } from "../../src/storage/probed-on-write.js";
import type { PutCondition, PutOutcome } from "../../src/storage/store.js";
import { keysUnder, text } from "./support/samples.js";

function storeThatIgnores(ignored: string, claim: "written" | "refused" = "written"): MemoryStore {
  return new (class extends MemoryStore {
    override async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
      const result = await super.putIf(key, bytes, condition);
      if (result.outcome === "written" || !(ignored in condition)) return result;
      await this.put(key, bytes);
      return { outcome: claim, etag: "" };
    }
  })();
}

function storeThatLoses(replies: number): MemoryStore {
  return new (class extends MemoryStore {
    override async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
      const result = await super.putIf(key, bytes, condition);
      return replies-- > 0 ? { outcome: "unknown", cause: new Error("the reply was lost") } : result;
    }
  })();
}

describe("the start-up probe", () => {
  it.each([
    ["ignores If-None-Match", storeThatIgnores("ifAbsent")],
    ["ignores If-Match", storeThatIgnores("ifMatch")],
    ["did not return the last write", storeThatIgnores("ifMatch", "refused")],
  ])("refuses a store that %s, and leaves nothing in it", async (fault, store) => {
    await expect(probeStore(store, systemRuntime)).rejects.toMatchObject({
      code: "unsupported",
      message: expect.stringContaining(fault),
    });
    expect(await keysUnder(store)).toEqual([]);
  });

  it("can wait for the first write, and then lets none through to a store that fails it", async () => {
    const unfit = storeThatIgnores("ifMatch");
    await unfit.put("old", text("old"));
    const store = new ProbedOnWrite(unfit, systemRuntime);
    expect(await store.get("old")).toBeDefined();
    await expect(store.putIf("new", text(""), { ifAbsent: true })).rejects.toMatchObject({ code: "unsupported" });
    await expect(store.put("new", text(""))).rejects.toMatchObject({ code: "unsupported" });
    expect(await keysUnder(unfit)).toEqual(["old"]);
  });

  it("starts again after a lost reply", async () => {
    const store = storeThatLoses(1);
    await probeStore(store, systemRuntime);
    expect(await keysUnder(store)).toEqual([]);
  });

  it("calls a store that never answers unavailable, not unfit", async () => {
    await expect(probeStore(storeThatLoses(Infinity), systemRuntime)).rejects.toMatchObject({ code: "unavailable" });
  });

  it("removes what a dead node's probe left, and nothing else", async () => {
    const store = new MemoryStore();
    const yesterday = { ...systemRuntime, clock: { ...systemClock, now: () => Date.now() - 86_400_000 } };
    const kept = [`probe/${newId(systemRuntime)}`, "probe/notes.txt"];
    for (const key of [`probe/${newId(yesterday)}`, ...kept]) await store.put(key, text(""));
    await probeStore(store, systemRuntime);
    expect(await keysUnder(store)).toEqual(kept);
  });
});
