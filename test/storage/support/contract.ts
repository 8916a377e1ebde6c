import { expect, it, vi } from "vitest";
import { MIB } from "../../../src/base/bytes.js";
import { systemRuntime } from "../../../src/base/runtime.js";
import { probeStore } from "../../../src/storage/probe.js";
import type { Store } from "../../../src/storage/store.js";
import { noise } from "./noise.js";
import { expectBytes, keysUnder, text, textAt } from "./samples.js";

/** Where a backend is known to differ from S3 in a way that Serac does not depend on. */
export interface Quirks {
  readonly matchesMissingKey?: boolean;
  readonly hidesKeysBelowAnObject?: boolean;
  readonly refusesAnObjectAboveKeys?: boolean;
  readonly listsFolderByFolder?: boolean;
}

type NewStore = () => Store;

/** What every store must do. `newStore` gives an empty one. */
export function storeContract(newStore: NewStore, quirks: Quirks = {}): void {
  readsAndWrites(newStore);
  streams(newStore);
  conditions(newStore, quirks);
  races(newStore);
  listings(newStore, quirks);
  names(newStore, quirks);
}

function readsAndWrites(newStore: NewStore): void {
  it("returns the last bytes put, and nothing once they are deleted", async () => {
    const store = newStore();
    expect(await store.get("a/b.bin")).toBeUndefined();
    await store.put("a/b.bin", text("a long first body"));
    await store.put("a/b.bin", text("second"));
    expect(await textAt(store, "a/b.bin")).toBe("second");
    expect(await store.get("a")).toBeUndefined();
    await store.delete("a/b.bin");
    await store.delete("a/b.bin");
    expect(await store.get("a/b.bin")).toBeUndefined();
    expect(await store.get("a/b.bin", { offset: 0, length: 1 })).toBeUndefined();
  });

  it("keeps an empty object", async () => {
    const store = newStore();
    await store.put("empty", new Uint8Array(0));
    expect(await textAt(store, "empty")).toBe("");
    expect((await store.get("empty", { offset: 0, length: 4 }))?.bytes).toHaveLength(0);
    expect((await store.list("")).objects).toEqual([{ key: "empty", size: 0 }]);
  });

  it("stores only the view it is given, and is not touched by later changes to it", async () => {
    const store = newStore();
    const buffer = Buffer.from("--body--");
    await store.put("view", buffer.subarray(2, 6));
    buffer.fill(0);
    expect(await textAt(store, "view")).toBe("body");
  });

  it("reads a range, and cuts short one that passes the end", async () => {
    const store = newStore();
    const bytes = noise(1000);
    await store.put("r", bytes);
    for (const offset of [0, 17, 999, 1000, 5000]) {
      for (const length of [0, 1, 100, 2 ** 40]) {
        expectBytes((await store.get("r", { offset, length }))?.bytes, bytes.subarray(offset, offset + length));
      }
    }
    await expect(store.get("r", { offset: -1, length: 1 })).rejects.toMatchObject({ code: "invalid" });
  });

  it("reads a range that is given a target, and touches nothing around that", async () => {
    const store = newStore();
    const bytes = noise(300_000);
    await store.put("r", bytes);
    for (const offset of [17, 200_000, 400_000]) {
      const memory = new Uint8Array(200_002);
      const object = await store.get("r", { offset, length: 200_000 }, memory.subarray(1, -1));
      expectBytes(object?.bytes, bytes.subarray(offset, offset + 200_000));
      expect([memory[0], memory.at(-1)]).toEqual([0, 0]);
    }
  });

  it("passes the start-up probe from several nodes at once, and is left empty", async () => {
    const store = newStore();
    await Promise.all([1, 2, 3].map(() => probeStore(store, systemRuntime)));
    // A remote store is tidied behind the probe.
    await vi.waitFor(async () => expect(await keysUnder(store)).toEqual([]), { timeout: 30_000 });
  });
}

function streams(newStore: NewStore): void {
  async function* throughOneBuffer(bytes: Uint8Array): AsyncGenerator<Uint8Array> {
    const buffer = new Uint8Array(700_001);
    for (let at = 0; at < bytes.length; at += buffer.length) {
      const chunk = bytes.subarray(at, at + buffer.length);
      buffer.set(chunk);
      yield buffer.subarray(0, chunk.length);
    }
  }

  it.each([0, 10, 8 * MIB, 17 * MIB + 3])("stores %i bytes, whole or as a stream", async (size) => {
    const store = newStore();
    const bytes = noise(size);
    await store.put("whole", bytes);
    await store.put("streamed", throughOneBuffer(bytes));
    expectBytes((await store.get("whole"))?.bytes, bytes);
    expectBytes((await store.get("streamed"))?.bytes, bytes);
  });

  it("keeps the old object when a stream fails, and passes its error on", async () => {
    const store = newStore();
    await store.put("kept", text("old"));
    const failure = new Error("the source broke");
    async function* failing(): AsyncGenerator<Uint8Array> {
      yield noise(9 * MIB);
      throw failure;
    }
    await expect(store.put("kept", failing())).rejects.toBe(failure);
    expect(await textAt(store, "kept")).toBe("old");
    expect(await keysUnder(store)).toEqual(["kept"]);
  });
}

function conditions(newStore: NewStore, quirks: Quirks): void {
  it("creates an object only while its key is free", async () => {
    const store = newStore();
    expect((await store.putIf("log/1", text("first"), { ifAbsent: true })).outcome).toBe("written");
    expect((await store.putIf("log/1", text("second"), { ifAbsent: true })).outcome).toBe("refused");
    expect(await textAt(store, "log/1")).toBe("first");
    await store.delete("log/1");
    expect((await store.putIf("log/1", text("third"), { ifAbsent: true })).outcome).toBe("written");
  });

  it("replaces an object only under its current ETag", async () => {
    const store = newStore();
    await store.put("root", text("1"));
    const { etag } = (await store.get("root"))!;
    const written = await store.putIf("root", text("2"), { ifMatch: etag });
    expect(written).toEqual({ outcome: "written", etag: (await store.get("root"))!.etag });
    expect((await store.putIf("root", text("3"), { ifMatch: etag })).outcome).toBe("refused");
    expect((await store.putIf("root", text("3"), { ifMatch: "" })).outcome).toBe("refused");
    expect(await textAt(store, "root")).toBe("2");
  });

  if (quirks.matchesMissingKey) return;
  it("refuses to replace an object that is gone", async () => {
    const store = newStore();
    await store.put("gone", text("1"));
    const { etag } = (await store.get("gone"))!;
    await store.delete("gone");
    expect((await store.putIf("gone", text("2"), { ifMatch: etag })).outcome).toBe("refused");
    expect(await store.get("gone")).toBeUndefined();
  });
}

function races(newStore: NewStore): void {
  it.each(["create", "replace"])("lets exactly one of four writers %s an object", async (race) => {
    const store = newStore();
    if (race === "replace") await store.put("contested", text("start"));
    const present = await store.get("contested");
    const condition = present ? { ifMatch: present.etag } : ({ ifAbsent: true } as const);
    const writers = ["w", "x", "y", "z"];
    const results = await Promise.all(writers.map((name) => store.putIf("contested", text(name), condition)));
    const outcomes = results.map(({ outcome }) => outcome);
    expect(outcomes.toSorted()).toEqual(["refused", "refused", "refused", "written"]);
    expect(await textAt(store, "contested")).toBe(writers[outcomes.indexOf("written")]);
  });
}

function listings(newStore: NewStore, quirks: Quirks): void {
  it("lists by prefix, which need not end at a slash", async () => {
    const store = newStore();
    for (const key of ["t/log/2", "t/log/10", "t/logs/1", "t/root", "u/log/1"]) await store.put(key, text(key));
    expect(await keysUnder(store, "t/log/")).toEqual(["t/log/10", "t/log/2"]);
    expect(await keysUnder(store, "t/log")).toEqual(["t/log/10", "t/log/2", "t/logs/1"]);
    expect((await store.list("t/root")).objects).toEqual([{ key: "t/root", size: 6 }]);
    for (const prefix of ["v", "t/root/", "../", "t//"]) expect(await keysUnder(store, prefix)).toEqual([]);
  });

  it("pages across folders, and says when more follows", async () => {
    const store = newStore();
    const keys = ["p/a/1", "p/a/2", "p/b", "p/c/d/1", "p/c/e", "p/f"];
    for (const key of [...keys, "o", "q"]) await store.put(key, text(""));
    const page = async (after: string | undefined, limit: number): Promise<unknown> => {
      const { objects, truncated } = await store.list("p/", { after, limit });
      return [objects.map(({ key }) => key), truncated];
    };
    expect(await page(undefined, 3)).toEqual([keys.slice(0, 3), true]);
    expect(await page("p/a/1", 3)).toEqual([keys.slice(1, 4), true]);
    expect(await page("p/bb", 4)).toEqual([keys.slice(3), false]);
    expect(await page("p/c/d/1", 2)).toEqual([keys.slice(4), false]);
    expect(await page("p/f", 2)).toEqual([[], false]);
    await expect(store.list("p/", { limit: 0 })).rejects.toMatchObject({ code: "invalid" });
  });

  it("reaches every key once, a page at a time, when one folder's name begins another's", async () => {
    const store = newStore();
    const keys = ["p/a-b/1", "p/a.json", "p/a/1", "p/a/2", "p/a0/1"];
    for (const key of keys) await store.put(key, text(""));
    const found: string[] = [];
    for (let more = true; more && found.length <= keys.length;) {
      const page = await store.list("p/", { after: found.at(-1), limit: 1 });
      found.push(...page.objects.map(({ key }) => key));
      more = page.truncated;
    }
    expect(found.sort()).toEqual(keys);
  });

  if (quirks.listsFolderByFolder) return;
  it("lists in the order of UTF-8 bytes", async () => {
    const store = newStore();
    const keys = ["B", "a-b/c", "a.json", "a/b", "a0", "é", "\uff5e", "😀"];
    for (const key of keys.toReversed()) await store.put(key, text(""));
    expect(await keysUnder(store)).toEqual(keys);
  });
}

function names(newStore: NewStore, quirks: Quirks): void {
  it("keeps apart keys that differ in case, escapes or punctuation", async () => {
    const store = newStore();
    const keys = ["k", "K", "%4b", "k@", "a b", "a+b", "a&<b>", "q?x#y", "日本/語", ".hidden", "..."];
    for (const key of keys) await store.put(key, text(key));
    for (const key of keys) expect(await textAt(store, key)).toBe(key);
    expect((await keysUnder(store)).sort()).toEqual(keys.toSorted());
  });

  it("refuses a key that could leave the store or name another", async () => {
    const store = newStore();
    for (const key of ["", "../x", "a/../../x", "/x", "a//b", "a/", "./a", "a\0b", "\ud800", "x/".repeat(512) + "x"]) {
      const invalid = { code: "invalid" };
      await expect(store.put(key, text("x"))).rejects.toMatchObject(invalid);
      await expect(store.putIf(key, text("x"), { ifAbsent: true })).rejects.toMatchObject(invalid);
      await expect(store.get(key)).rejects.toMatchObject(invalid);
      await expect(store.delete(key)).rejects.toMatchObject(invalid);
    }
  });

  if (quirks.refusesAnObjectAboveKeys) return;
  it.each(["a", "a.json"])("holds an object %s beside objects below it, whichever came first", async (name) => {
    const store = newStore();
    const keys = [`x/${name}`, `x/${name}/b`, `y/${name}/b`, `y/${name}`];
    for (const key of keys) await store.put(key, text(key));
    for (const key of keys) expect(await textAt(store, key)).toBe(key);
    if (!quirks.hidesKeysBelowAnObject) expect(await keysUnder(store)).toEqual(keys.toSorted());
    await store.delete(keys[0]!);
    await store.delete(keys[2]!);
    const left = await Promise.all(keys.map((key) => textAt(store, key)));
    expect(left).toEqual([undefined, keys[1], undefined, keys[3]]);
  });
}
