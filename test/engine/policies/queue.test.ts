import { describe, expect, it } from "vitest";
import { refuse } from "../../../src/base/errors.js";
import { DOCS, failure } from "../test-node.js";
import { gate } from "../watched-store.js";
import { bucket, HOUR, POLICY, SECOND, outage, withPolicy } from "./test-bucket.js";

describe("the queue", () => {
  it("is taken up by the next process", async () => {
    const { engine, put, settle, small, startNode } = await withPolicy();
    small.before = () => new Promise(() => {});
    await put("a", "survives").then(() => settle());
    await engine.close();
    const next = await startNode();
    await next.engine.resume();
    await next.settle();
    await next.expectIndexOf({ a: "survives" });
  });

  it("is left to a node that makes progress, and taken over once that has died", async () => {
    const { engine, put, settle, small, startNode } = await withPolicy();
    const other = await startNode();
    other.policies.standBy();
    small.before = (texts) => texts.includes("stalls") && new Promise(() => {});
    await put("a", "stalls");
    for (let i = 0; i < 6; i++) await put("b", "goes on").then(() => settle(20 * SECOND));
    expect(other.small.calls).toEqual([]);
    await engine.close();
    await settle(65 * SECOND);
    await other.expectIndexOf({ a: "stalls", b: "goes on" });
  });

  it.each(["overwritten", "deleted"])("keeps a slow node from bringing back an object that was %s", async (what) => {
    const slow = await withPolicy();
    const fast = await slow.startNode();
    // The slow node has checked that its version is current, and its entry is on the way.
    const { open, opened } = gate();
    let held = 0;
    slow.store.before = (operation, key) => operation === "putIf" && /^vectors.*log$/.test(key) && !held++ && opened;
    await slow.put("a", "stale\nchunks").then(() => slow.settle());
    expect(held).toBe(1);
    await (what === "deleted" ? fast.objects.delete({ bucket, key: "a" }) : fast.put("a", "fresh"));
    await fast.settle();
    open();
    await slow.settle();
    await slow.expectIndexOf(what === "deleted" ? {} : { a: "fresh" });
  });

  it("backs off through an outage, and says why", async () => {
    const { put, settle, status, small, expectIndexOf, errors } = await withPolicy();
    let attempts = 0;
    small.before = () => (attempts++, outage());
    await put("a", "text").then(() => settle(60 * SECOND));
    expect(attempts).toBeGreaterThanOrEqual(6);
    expect(attempts).toBeLessThanOrEqual(7);
    expect(await status("a")).toEqual({ key: "a", state: "pending", reason: "the model is down", attempts });
    expect(await status()).toMatchObject({ state: "pending", reason: "the model is down" });
    expect(errors).toMatchObject([{ message: "the model is down" }]);
    small.before = () => {};
    await settle(120 * SECOND);
    await expectIndexOf({ a: "text" });
  });

  it("gives up after an hour, leaves no outdated chunk, and tries again when asked", async () => {
    const { policies, put, settle, status, small, texts } = await withPolicy();
    await put("a", "old").then(() => settle());
    small.before = outage;
    await put("a", "new").then(() => settle(HOUR));
    expect(await status("a")).toMatchObject({ state: "pending" });
    await settle(HOUR);
    expect(await status("a")).toEqual({ key: "a", state: "failed", reason: "the model is down", attempts: 15 });
    expect(await texts()).toEqual({});
    await put("b", "waits").then(() => settle(HOUR / 2));
    small.before = () => {};
    expect(await policies.retry({ bucket })).toEqual({ queued: 2 });
    expect(await settle().then(() => texts())).toEqual({ a: ["new"], b: ["waits"] });
  });

  it("deletes, retags and serves another model while one model stalls", async () => {
    const { engine, objects, policies, put, settle, small, texts } = await withPolicy();
    await Promise.all([put("goes", "text"), put("tagged", "text")]).then(() => settle());
    small.before = () => new Promise(() => {});
    await Promise.all(Array.from({ length: 300 }, (_, i) => put(`stalled-${i}`, `text ${i}`))).then(() => settle());
    await objects.delete({ bucket, key: "goes" });
    await objects.setTags({ bucket, key: "tagged" }, [["security-label", "secret"]]);
    await objects.buckets.create("other");
    await policies.setEmbeddingPolicy({ ...POLICY, bucket: "other", index: "other", model: "large" });
    await put("a", "elsewhere", { bucket: "other" }).then(() => settle());
    expect([await texts(), await texts({ ...DOCS, index: "other" })]).toEqual([
      { tagged: ["text"] },
      { a: ["elsewhere"] },
    ]);
    expect(await engine.count({ ...DOCS, where: "security_label = 'secret'" })).toMatchObject({ count: 1 });
  });

  it("takes a ticket again whose end it could not record, while other jobs run", async () => {
    const { store, put, settle, small, status } = await withPolicy();
    small.before = (texts) => texts.includes("stalls") && new Promise(() => {});
    await put("stalled", "stalls").then(() => settle());
    await put("a", "text");
    store.before = (operation, key) => operation === "putIf" && key.startsWith("objects/") && outage();
    await settle(SECOND);
    store.before = () => {};
    expect(await status("a")).toMatchObject({ state: "pending" });
    await settle();
    expect(await status("a")).toMatchObject({ state: "indexed" });
  });

  it("embeds no text twice for an object that changes faster than it is embedded", async () => {
    const { clock, put, settle, small, expectIndexOf } = await withPolicy();
    small.before = () => new Promise<void>((resolve) => clock.schedule(SECOND, resolve));
    const lines = Array.from({ length: 200 }, (_, i) => `line ${i}`);
    for (let round = 0; round < 4; round++) {
      lines.push(`appended ${round}`);
      await put("log", lines.join("\n")).then(() => settle(10 * SECOND));
    }
    await expectIndexOf({ log: lines.join("\n") });
    // The calls that are in flight at a change may be repeated.
    expect(small.calls.flat().length).toBeLessThan(lines.length + 4 * 8);
  });

  it("waits for a model that is defined in another way to be put right", async () => {
    const { put, settle, status, small, expectIndexOf } = await withPolicy();
    small.fingerprint = "other weights";
    await put("a", "text").then(() => settle());
    expect(await status("a")).toMatchObject({ state: "pending", reason: expect.stringContaining("not defined as") });
    small.fingerprint = "small";
    await settle(60 * SECOND);
    await expectIndexOf({ a: "text" });
  });

  it("fails at once an object whose text the model refuses", async () => {
    const { put, settle, status, small } = await withPolicy();
    small.before = (texts) => texts.includes("bad") && refuse("it will not take that");
    await Promise.all([put("a", "good"), put("b", "bad"), put("c", "fine")]).then(() => settle());
    expect(await status("b")).toMatchObject({ state: "failed", reason: "it will not take that", attempts: 1 });
    expect(await status()).toMatchObject({ counts: { indexed: 2, failed: 1 } });
  });

  it("gives an object its chunks back on a retry by key", async () => {
    const { engine, policies, put, settle, expectIndexOf } = await withPolicy();
    await put("a", "one\ntwo").then(() => settle());
    await engine.delete(DOCS, ["files/a#0"]);
    await expect(policies.retry({ bucket, keys: ["a", "typo"] })).rejects.toMatchObject(failure("not_found", "typo"));
    await policies.retry({ bucket, keys: ["a"] }).then(() => settle());
    await expectIndexOf({ a: "one\ntwo" });
  });

  it("writes many small objects in few log entries, and then rests", async () => {
    const { store, clock, put, settle, status } = await withPolicy();
    await Promise.all(Array.from({ length: 600 }, (_, i) => put(`k${i}`, `text ${i}`)));
    let entries = 0;
    store.before = (operation, key) => (entries += Number(operation === "putIf" && key.startsWith("vectors/data")));
    await settle();
    expect(await status()).toMatchObject({ state: "indexed", counts: { indexed: 600 } });
    expect(entries).toBeLessThan(200);
    await settle(72 * HOUR);
    expect(clock.pendingTimers).toBe(0);
  });
});
