import { Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import { CountingStore } from "../../src/storage/counting-store.js";
import { LocalStore } from "../../src/storage/local-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { temporaryFolder, text } from "./support/samples.js";

describe("a counted store", () => {
  it("counts requests by kind, and the bytes that pass", async () => {
    const store = new CountingStore(new MemoryStore());
    await store.put("a", text("12345"));
    await store.put("b", Readable.from([text("12"), text("3")]));
    await store.putIf("c", text("12"), { ifAbsent: true });
    await store.get("a", { offset: 1, length: 3 });
    await store.get("absent");
    await store.list("");
    await store.delete("a");
    expect(store.counters).toEqual({
      requests: { get: 2, put: 2, putIf: 1, list: 1, delete: 1 },
      bytesRead: 3,
      bytesWritten: 10,
    });
  });

  it("is local exactly when its store is", () => {
    const local = new LocalStore(temporaryFolder());
    expect(new CountingStore(local).localPath?.("a")).toBe(local.localPath("a"));
    expect(new CountingStore(new MemoryStore()).localPath).toBeUndefined();
  });
});
