import { describe, expect, it, vi } from "vitest";
import { KEYS_KEY } from "../../src/access/key-file.js";
import { Keyring, REVOCATION_MS } from "../../src/access/keyring.js";
import { MasterKey } from "../../src/access/master-key.js";
import { SeracError } from "../../src/base/errors.js";
import { seededRandom } from "../../src/base/random.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { witnessKey } from "../../src/storage/witness.js";
import { SteppedClock } from "../engine/stepped-clock.js";

const [OLD, NEW] = ["o".repeat(32), "n".repeat(32)];
const admin = (name: string) => ({ name, grants: [{ right: "admin" }] }) as const;

function world() {
  const [store, clock] = [new MemoryStore(), new SteppedClock()];
  const runtime = { clock, random: seededRandom(1) };
  const node = (masterKey?: string) =>
    new Keyring({ store, runtime }, masterKey ? new MasterKey(masterKey) : undefined);
  const stored = async () => Buffer.from((await store.get(KEYS_KEY))!.bytes).toString();
  return { store, clock, node, stored };
}

describe("the nodes of a store", () => {
  it("know a new key at once, and check it without the store", async () => {
    const { store, clock, node } = world();
    const [a, b] = [node(), node()];
    await b.load();
    const stop = b.watch(() => {});
    const { id, secret } = await a.create(admin("root"));
    expect(await b.identify(id)).toMatchObject({ secret });
    await clock.advance(60_000);
    const get = vi.spyOn(store, "get");
    expect(b.identify(id)).toMatchObject({ secret });
    expect(get).not.toHaveBeenCalled();
    stop();
    expect(clock.pendingTimers).toBe(0);
  });

  it.each([true, false])("refuse a revoked key and its tokens within the bound (watching: %s)", async (isWatching) => {
    const { clock, node } = world();
    const [a, b] = [node(), node()];
    const { id } = await a.create(admin("root"));
    const token = a.mint((await a.identify(id))!.caller());
    expect(await b.identify(token.accessKeyId, token.sessionToken)).toMatchObject({ secret: token.secretAccessKey });
    if (isWatching) b.watch(() => {});
    await a.revoke("root");
    expect(await a.identify(id)).toBeUndefined();
    await clock.advance(REVOCATION_MS + 1);
    expect(await b.identify(id)).toBeUndefined();
    expect(await b.identify(token.accessKeyId, token.sessionToken)).toBeUndefined();
    expect(b.isRequired).toBe(true);
  });

  it("are not taken back to a revoked key by a reading that was slow", async () => {
    const { store, node } = world();
    const keys = node();
    const { id } = await keys.create(admin("root"));
    const before = await store.get(KEYS_KEY);
    let answer!: () => void;
    vi.spyOn(store, "get").mockImplementationOnce(() => new Promise((resolve) => (answer = () => resolve(before))));
    const slow = keys.load();
    await keys.revoke(id);
    answer();
    await slow;
    expect(await keys.identify(id)).toBeUndefined();
  });

  it("judge a request by the reading that it waited for, though this node changed the keys meanwhile", async () => {
    const { store, clock, node } = world();
    const [a, b] = [node(), node()];
    const { id } = await b.create(admin("old"));
    await a.revoke(id);
    await clock.advance(REVOCATION_MS + 1);
    const revoked = await store.get(KEYS_KEY);
    let answer!: () => void;
    vi.spyOn(store, "get")
      .mockImplementationOnce(() => new Promise((resolve) => (answer = () => resolve(revoked))))
      .mockRejectedValue(new SeracError("unavailable", "away"));
    const waiting = b.identify(id);
    await expect(b.create(admin("new"))).rejects.toThrow("away");
    answer();
    expect(await waiting).toBeUndefined();
  });

  it("do not wait for ever on a store that is silent", async () => {
    const { store, clock, node } = world();
    vi.spyOn(store, "get").mockImplementation(() => new Promise(() => {}));
    const refused = expect(node().identify(`SK${"A".repeat(18)}`)).rejects.toMatchObject({ code: "unavailable" });
    await clock.advance(10_000);
    await refused;
  });

  it("share a few readings among any number of unknown ids", async () => {
    const { store, node } = world();
    const keys = node();
    await keys.create(admin("root"));
    const get = vi.spyOn(store, "get");
    const found = await Promise.all(Array.from({ length: 500 }, () => keys.identify(`SK${"A".repeat(18)}`)));
    expect(new Set(found)).toEqual(new Set([undefined]));
    expect(get).toHaveBeenCalledTimes(2);
  });

  it("begin to demand keys when the first is made elsewhere", async () => {
    const { clock, node } = world();
    const running = node();
    await running.load();
    running.watch(() => {});
    await clock.advance(60_000);
    expect(running.isRequired).toBe(false);
    await node().create(admin("root"));
    await clock.advance(REVOCATION_MS);
    expect(running.isRequired).toBe(true);
  });

  it("let nobody in once the store has been away for longer than the bound, say so once, and recover", async () => {
    const { store, clock, node } = world();
    const keys = node();
    const { id } = await keys.create(admin("root"));
    const onFailure = vi.fn();
    keys.watch(onFailure);
    const get = vi.spyOn(store, "get").mockRejectedValue(new SeracError("unavailable", "away"));
    await clock.advance(REVOCATION_MS);
    expect(await keys.identify(id)).toBeDefined();
    await clock.advance(1);
    await expect(keys.identify(id)).rejects.toThrow("away");
    expect(await keys.identify(id, undefined, true)).toBeDefined();
    expect(onFailure).toHaveBeenCalledTimes(1);
    get.mockRestore();
    expect(await keys.identify(id)).toBeDefined();
  });

  it("lose no key that they make at the same time, and give a name to one only", async () => {
    const { node } = world();
    const names = ["a", "b", "c", "d", "a"];
    const results = await Promise.allSettled(names.map((name) => node().create(admin(name))));
    expect(results.filter(({ status }) => status === "rejected")).toMatchObject([{ reason: { code: "conflict" } }]);
    expect((await node().list()).map(({ name }) => name).sort()).toEqual(["a", "b", "c", "d"]);
  });
});

describe("a list of keys that is", () => {
  const harms: [string, (store: MemoryStore, text: string) => Promise<unknown>][] = [
    ["changed", (store, text) => store.put(KEYS_KEY, Buffer.from(text.replace("read", "admin")))],
    ["cut short", (store, text) => store.put(KEYS_KEY, Buffer.from(text.slice(0, 50)))],
    ["removed", (store) => store.delete(KEYS_KEY)],
  ];

  it.each(harms)("%s opens no node, running or new", async (_, harm) => {
    const { store, clock, node, stored } = world();
    const [running, keyless] = [node(), node()];
    await keyless.load();
    const { id } = await running.create({ name: "reader", grants: [{ right: "read" }] });
    await harm(store, await stored());
    keyless.watch(() => {});
    await clock.advance(REVOCATION_MS + 1);
    const damage = { code: "corrupt", objectKey: KEYS_KEY };
    await expect(running.identify(id)).rejects.toMatchObject(damage);
    await expect(node().load()).rejects.toMatchObject(damage);
    expect([running.isRequired, keyless.isRequired]).toEqual([true, true]);
  });

  it("removed with its witness keeps a running node closed, and can be begun anew", async () => {
    const { store, clock, node } = world();
    const running = node();
    const lost = await running.create(admin("root"));
    for (const key of [KEYS_KEY, witnessKey(KEYS_KEY)]) await store.delete(key);
    await clock.advance(REVOCATION_MS + 1);
    await expect(running.identify(lost.id)).rejects.toMatchObject({ code: "corrupt" });
    const { id } = await node().create(admin("root"));
    expect([await running.identify(id), await running.identify(lost.id)]).toEqual([expect.anything(), undefined]);
  });
});

describe("a master key", () => {
  it("keeps every secret out of the store, the earlier ones too, and can be replaced", async () => {
    const { node, stored } = world();
    const plain = await node().create(admin("plain"));
    expect(await stored()).toContain(plain.secret);
    const sealed = await node(OLD).create(admin("sealed"));
    for (const { secret } of [plain, sealed]) expect(await stored()).not.toContain(secret);
    await node(`\uFEFF${NEW}\r\n${OLD}\r\n`).seal();
    for (const { id, secret } of [plain, sealed]) expect(await node(NEW).identify(id)).toMatchObject({ secret });
    await expect(node(OLD).load()).rejects.toThrow("another master key");
  });

  it("is needed to serve and to make keys, but not to list or revoke them", async () => {
    const { node, stored } = world();
    await node(OLD).create(admin("a"));
    await node(OLD).create(admin("b"));
    const before = await stored();
    await expect(node().load()).rejects.toThrow("SERAC_MASTER_KEY");
    for (const wrong of [undefined, NEW]) await expect(node(wrong).create(admin("c"))).rejects.toThrow("sealed");
    expect(await stored()).toBe(before);
    await node().revoke("a");
    await node(NEW).revoke("b");
    expect((await node().list()).map(({ revokedAtMs }) => revokedAtMs)).toEqual([
      expect.any(Number),
      expect.any(Number),
    ]);
    expect(() => new MasterKey("short")).toThrow("32 characters");
  });
});
